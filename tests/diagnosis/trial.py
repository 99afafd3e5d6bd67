"""Tests the diagnosis as a classifier, and its advice as a cure. docs/diagnosis.md has the method."""

import argparse
import json
import math
import os
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from runs import PARTS, draw_run, write_data

PROGRAM = os.environ.get("DEEPNET", Path(__file__).resolve().parents[2] / "build" / "deepnet")
INTERVAL = 10  # updates between the points at which a run translates
MOST_POINTS = 30
CLEARLY = 5  # points of chrF by which the right references must beat the shuffled ones
NOISE = 1  # points of BLEU
VERDICTS = ["trained", "collapsed", "stalled", "ignores_source", "diverged"]
RIGHT = {
    "trained": ["trained"],
    "collapsed": ["collapsed", "diverged"],
    "dead": ["stalled", "ignores_source", "diverged"],
}


def deepnet(folder, *arguments, text=""):
    command = [PROGRAM, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, input=text, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 3), (command, done.stderr)
    return done.stdout


def margin_of(folder, snapshot, sources):
    """By how much the right references score higher than the shuffled ones."""
    outputs = deepnet(folder, "translate", snapshot, "--beam", 1, "--threads", 1, text=sources)
    right, shuffled = (
        json.loads(deepnet(folder, "score", "--ref", name, "--json", text=outputs))["chrf"]
        for name in ("right", "shuffled")
    )
    return right - shuffled


def train_and_judge(data, flags, multi30k, only_at_end=False):
    """The run's diagnosis, and the truth about it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sources, references = write_data(data, folder, multi30k)
        (folder / "right").write_text("".join(references))
        (folder / "shuffled").write_text("".join(references[1:] + references[:1]))

        updates = int(flags[flags.index("--max-update") + 1])
        points = 1 if only_at_end else min(updates // INTERVAL, MOST_POINTS)
        keep = ["--valid-interval", updates // points, "--average-last", points]  # keeps the weights of each point
        summary = json.loads(
            deepnet(folder, "train", *flags, *keep, "--save-dir", "run", "--threads", 1, "--shards", 1, "--json")
        )
        kept = sorted((folder / "run").glob("update-*"), key=lambda path: int(path.stem.split("-")[1]))
        margins = [margin_of(folder, snapshot, "".join(sources)) for snapshot in kept]
    learned = [margin >= CLEARLY for margin in margins]
    truth = "trained" if len(learned) == points and learned[-1] else "collapsed" if any(learned) else "dead"
    valid = summary.get("valid", {})  # a diverged run has none
    return {
        "flags": " ".join(flags),
        "truth": truth,
        "margins": margins,
        "loss": math.inf if valid.get("loss") is None else valid["loss"],
        "bleu": valid.get("bleu") or 0,
        "diagnosis": summary["diagnosis"],
    }


def try_run(number, multi30k):
    data, flags = draw_run(number)
    result = train_and_judge(data, flags, multi30k) | {"number": number}
    if command := result["diagnosis"].get("command"):
        result["retry"] = train_and_judge(data, shlex.split(command)[2:], multi30k, only_at_end=True)
    print(f"run {number} is done", file=sys.stderr)
    return result


def show_verdicts(results):
    """Prints the errors and the confusion table. Returns whether they are as good as wanted."""
    wrong = [run for run in results if run["diagnosis"]["verdict"] not in RIGHT[run["truth"]]]
    for run in wrong:
        print(f"run {run['number']} is {run['truth']}, but called {run['diagnosis']['verdict']}: {run['flags']}")
    counts = Counter((run["truth"], run["diagnosis"]["verdict"]) for run in results)
    print(f"\n{'truth':10}" + "".join(f"{verdict:>16}" for verdict in VERDICTS))
    for truth in RIGHT:
        print(f"{truth:10}" + "".join(f"{counts[truth, verdict]:16}" for verdict in VERDICTS))
    right = len(results) - len(wrong)
    print(f"\n{right} of {len(results)} verdicts are right.\n")
    return counts["dead", "trained"] == 0 and right >= 0.95 * len(results)


def show_advice(results):
    """The same for the advised commands. A failed run that got none counts against them."""
    failed = [run for run in results if run["diagnosis"]["verdict"] != "trained"]
    cured = lower = harmed = 0
    for run in failed:
        retry = run.get("retry", run)
        is_cured, is_lower = retry is not run and retry["truth"] == "trained", retry["loss"] < run["loss"]
        is_harmed = retry["bleu"] < run["bleu"] - NOISE
        cured, lower, harmed = cured + is_cured, lower + is_lower, harmed + is_harmed
        if is_harmed or not (is_cured and is_lower):
            print(
                f"run {run['number']}: loss {run['loss']:.3f} to {retry['loss']:.3f}, "
                f"BLEU {run['bleu']:.1f} to {retry['bleu']:.1f}, {retry['truth']}: {run['diagnosis'].get('command')}"
            )
    print(
        f"Of {len(failed)} failed runs, the advice cures {cured}, lowers the held-out loss of {lower}, "
        f"and lowers the BLEU of {harmed} by more than {NOISE}."
    )
    return cured >= 0.8 * len(failed) and lower >= 0.9 * len(failed) and harmed == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--multi30k", type=Path, default=Path("multi30k"), help="the folder of the text parts' data")
    parser.add_argument("--output", type=Path, help="keep each run's scores and diagnosis in this JSON file")
    arguments = parser.parse_args()
    if arguments.part.startswith("text") and not (arguments.multi30k / "raw").is_dir():
        parser.error(f"{arguments.multi30k} has no folder raw; docs/translation.md says what to put there")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda number: try_run(number, arguments.multi30k), PARTS[arguments.part]))
    if arguments.output:
        arguments.output.write_text(json.dumps(results))
    verdicts_are_good, advice_is_good = show_verdicts(results), show_advice(results)
    return 0 if verdicts_are_good and advice_is_good else 1


if __name__ == "__main__":
    sys.exit(main())
