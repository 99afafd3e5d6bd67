"""Runs the lesson's commands in order, and checks that each answer is what they print.

An `sh` block holds commands, and a `text` block quotes lines from the output of the last `sh` block before it.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from decimal import Decimal
from pathlib import Path

from pictures import drawing_commands

ROOT = Path(__file__).resolve().parents[2]
NUMBER = re.compile(r"[-+]?\d+(?:\.\d*)?(?:e[-+]\d+)?")
SIMILARITY = re.compile(r"0\.\d{4}|1\.0000")
PERPLEXITY = re.compile(r"perplexity \S+")  # it only repeats the loss, with a larger error
FRESH, AFTER_TRAINING = 0.005, 0.1  # training amplifies rounding, which differs between CPUs
SCORE_SLACK = 0.1  # a loss or an exact match near 0 varies by more than a share of itself
TRAINS = re.compile(r"deepnet (train|sweep|demo|figures|probe runs/)")


def same_number(quoted, printed, share, slack):
    """Within one of the last digit quoted, plus a share of the size. A similarity's size is its distance from 1."""
    if quoted.isdigit():
        return quoted == printed
    value, last_digit = abs(float(quoted)), 10.0 ** Decimal(quoted).as_tuple().exponent
    size = min(value, 1 - value) if SIMILARITY.fullmatch(quoted) else value
    if 0 < value < 1e-6:  # a gradient that has vanished is partly rounding
        share = AFTER_TRAINING
    return abs(float(quoted) - float(printed)) <= 1.001 * last_digit + share * size + slack


def is_quoted_from(quote, line, share):
    """Whether `line` starts with `quote`, spacing aside. A … in the quote stands for one word.

    A ~ marks a count that differs between CPUs, by up to a fifth.
    """

    slack = SCORE_SLACK if quote.startswith("validation:") else 0

    def same_word(a, b):
        if a.startswith("~"):
            return b.isdigit() and abs(int(b) / int(a[1:]) - 1) <= 0.2
        numbers = zip(NUMBER.findall(a), NUMBER.findall(b), strict=True)
        return a == "…" or (
            NUMBER.split(a) == NUMBER.split(b) and all(same_number(*both, share, slack) for both in numbers)
        )

    quoted, printed = (PERPLEXITY.sub("", text).split() for text in (quote, line))
    return len(quoted) <= len(printed) and all(map(same_word, quoted, printed))


assert not is_quoted_from("1.0000", "0.9100", AFTER_TRAINING) and not is_quoted_from("2.46e+00", "2.55e+00", FRESH)


def run(commands, folder):
    start, output = time.monotonic(), ""
    for command in commands.replace("\\\n", "").splitlines():
        done = subprocess.run(["bash", "-c", command], cwd=folder, capture_output=True, text=True)
        if done.returncode not in (0, 3):  # 3 is a law that fails, as some are meant to
            sys.exit(f"{command}\n{done.stderr}")
        output += done.stdout
    print(f"{time.monotonic() - start:3.0f} s  {commands.splitlines()[0]}", flush=True)
    return output


def count_wrong_answers(lesson, folder):
    answers = wrong = 0
    for kind, block in re.findall(r"^```(sh|text)\n(.*?)^```", lesson, re.MULTILINE | re.DOTALL):
        if kind == "sh":
            output, share = run(block, folder), AFTER_TRAINING if TRAINS.search(block) else FRESH
            continue
        answers += 1
        lines = iter(output.splitlines())  # the quoted lines must come in order
        for quote in filter(str.strip, block.splitlines()):
            if not any(is_quoted_from(quote, line, share) for line in lines):
                print(f"The lesson has\n{quote}\nbut the program printed\n{output}")
                wrong += 1
                break
    assert lesson.count("<summary>Answer") in (0, answers), "each answer must quote the program once"
    print(f"{answers - wrong} of {answers} answers are what the program prints.")
    return wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draw", action="store_true", help="also redraw the pictures in docs/images")
    parser.add_argument("--real-models", action="store_true", help="the chapter on real models, which fetches 1.8 GB")
    parser.add_argument("--multi30k", type=Path, default="multi30k", help="that chapter's corpus")
    arguments = parser.parse_args()
    programs = ROOT / ("build/python/bin" if arguments.real_models else "build")
    os.environ["PATH"] = f"{programs}:{os.environ['PATH']}"
    wrong = 0
    for page in ["real-models.md"] if arguments.real_models else ["gradient-flow.md", "teaching.md"]:
        text = (ROOT / "docs" / page).read_text()
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "multi30k").symlink_to(arguments.multi30k.absolute())
            wrong += count_wrong_answers(text, folder)
            if arguments.draw:
                for commands in drawing_commands(text, ROOT / "docs"):
                    run(commands, folder)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
