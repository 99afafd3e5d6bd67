"""Runs the lesson's commands in order, and checks that each answer is what they print.

An `sh` block holds commands, and a `text` block quotes lines from the output of the last `sh` block before it.
"""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NUMBER = re.compile(r"[-+]?\d+(?:\.\d*)?(?:e[-+]\d+)?")


def same_number(quoted, printed):
    """Training amplifies rounding, which differs between CPUs. So a real number may be off by a tenth."""
    if quoted.isdigit():
        return quoted == printed
    return math.isclose(float(quoted), float(printed), rel_tol=0.1, abs_tol=1e-30)


def is_quoted_from(quote, line):
    """Whether `line` starts with `quote`, spacing aside. A … in the quote stands for one word."""
    quoted, printed = quote.split(), line.split()
    return len(quoted) <= len(printed) and all(
        a == "…" or (NUMBER.split(a) == NUMBER.split(b) and all(map(same_number, NUMBER.findall(a), NUMBER.findall(b))))
        for a, b in zip(quoted, printed, strict=False)
    )


def run(commands, folder):
    environment = os.environ | {"PATH": f"{ROOT / 'build'}:{os.environ['PATH']}"}
    start, output = time.monotonic(), ""
    for command in commands.replace("\\\n", "").splitlines():
        done = subprocess.run(["bash", "-c", command], cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode not in (0, 3):  # 3 is a law that fails, as some are meant to
            sys.exit(f"{command}\n{done.stderr}")
        output += done.stdout
    print(f"{time.monotonic() - start:3.0f} s  {commands.splitlines()[0]}", flush=True)
    return output


def count_wrong_answers(lesson, folder):
    answers = wrong = 0
    for kind, block in re.findall(r"^```(sh|text)\n(.*?)^```", lesson, re.MULTILINE | re.DOTALL):
        if kind == "sh":
            output = run(block, folder)
            continue
        answers += 1
        lines = iter(output.splitlines())  # the quoted lines must come in order
        for quote in filter(str.strip, block.splitlines()):
            if not any(is_quoted_from(quote, line) for line in lines):
                print(f"The lesson has\n{quote}\nbut the program printed\n{output}")
                wrong += 1
                break
    assert lesson.count("<summary>Answer") in (0, answers), "each answer must quote the program once"
    print(f"{answers - wrong} of {answers} answers are what the program prints.")
    return wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draw", action="store_true", help="also redraw the pictures in docs/images")
    parser.add_argument("--real-models", action="store_true", help="the chapter on real models, which fetches 1.3 GB")
    arguments = parser.parse_args()
    page = "real-models.md" if arguments.real_models else "gradient-flow.md"
    with tempfile.TemporaryDirectory() as folder:
        wrong = count_wrong_answers((ROOT / "docs" / "tutorial" / page).read_text(), folder)
        if arguments.draw:
            from pictures import draw  # it needs selenium

            draw(page, Path(folder), ROOT / "docs" / "images")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
