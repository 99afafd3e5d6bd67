"""Tests the diagnosis as a classifier, and its advice as a cure. docs/results/diagnosis.md has the method."""

import argparse
import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sentences import draw_pairs

PROGRAM = os.environ.get("DEEPNET", Path(__file__).resolve().parents[2] / "build" / "deepnet")
RUNS = 180
INTERVAL = 10  # updates between the points at which a run translates
SENTENCES = 200
CLEARLY = 5  # points of chrF by which the right references must beat the shuffled ones
PARTS = {
    "tuning": [number for number in range(RUNS) if number % 3 != 2],
    "held-back": [number for number in range(RUNS) if number % 3 == 2],  # never choose a threshold by these
    "quick": [3, 25, 37, 48, 51, 67, 82],  # short runs from the tuning part, of every truth and verdict
}
VERDICTS = ["trained", "collapsed", "stalled", "ignores_source", "diverged"]
RIGHT = {
    "trained": ["trained"],
    "collapsed": ["collapsed", "diverged"],
    "dead": ["stalled", "ignores_source", "diverged"],
}

SCHEMES = "postnorm postnorm postnorm prenorm deepnorm deepnorm prenorm-scaled deepnorm-adam".split()
SCHEMES += "completep rezero b2t olmo2 admin subln keel postnorm-init prenorm-rms".split()
# The ranges of a run's settings. The families see to it that every truth is common.
FAMILIES = {
    "usual": {"rates": [3e-4, 1e-3, 3e-3], "warmups": [0, 20, 50], "depths": [2, 6, 12, 18, 30, 50]},
    "timid": {"rates": [1e-5, 3e-5, 1e-4], "warmups": [50, 200, 1000], "depths": [2, 6, 18, 50]},
    "rash": {"rates": [0.01, 0.03, 0.1, 1], "warmups": [0, 20, 50], "depths": [2, 6, 12, 30]},
    "ramp": {"rates": [0.02, 0.03, 0.05, 0.1], "warmups": [200, 300], "depths": [3, 6, 9], "updates": [300]},
    "sgd": {"rates": [0.003, 0.1, 0.5, 3, 30], "warmups": [0, 50, 200], "depths": [2, 6, 18]},
    "deep": {"rates": [1e-4, 3e-4, 1e-3], "warmups": [50, 200], "depths": [9, 12, 18, 30, 50], "schemes": ["postnorm"]},
}


def draw_run(number):
    """The task, and the flags of `train`."""
    rng = random.Random(number)
    name = ["usual", "ramp", "rash", "timid", "usual", "ramp", "sgd"][number % 7] if number < 150 else "deep"
    family = FAMILIES[name]
    task = rng.choice(["reverse", "reverse", "copy", "sort", "numbers", "grammar", "text"])
    depth = rng.choice(family["depths"])
    one_to_one = task in ("reverse", "copy", "sort")
    layers = rng.choice([(depth, depth)] * 3 + [(0, depth)] + [(depth, 0)] * one_to_one)
    data = "--train-tsv train.tsv --valid-tsv valid.tsv --vocab-size 300 --batch-size 16"
    scheme = rng.choice(family.get("schemes", SCHEMES))
    flags = (
        f"--scheme {scheme} --encoder-layers {layers[0]} --decoder-layers {layers[1]} "
        f"{data if task == 'text' else '--task ' + task} --optimizer {'sgd' if name == 'sgd' else 'adam'} "
        f"--lr {rng.choice(family['rates']):g} --warmup-updates {rng.choice(family['warmups'])} "
        f"--max-update {rng.choice(family.get('updates', [60, 150, 200, 300]))} --seed {number}"
    )
    return ("grammar" if task == "text" else task), flags.split()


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


def train_and_judge(task, flags, only_at_end=False):
    """The run's diagnosis, and the truth about it."""
    rng = random.Random(task)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, count in (("train.tsv", 5000), ("valid.tsv", 200)):
            (folder / file).write_text("".join(f"{a}\t{b}\n" for a, b in draw_pairs(rng, "grammar", count)))
        sources, references = (
            [line + "\n" for line in side] for side in zip(*draw_pairs(rng, task, SENTENCES), strict=True)
        )
        (folder / "right").write_text("".join(references))
        (folder / "shuffled").write_text("".join(references[1:] + references[:1]))

        updates = int(flags[flags.index("--max-update") + 1])
        points = 1 if only_at_end else updates // INTERVAL
        keep = ["--valid-interval", updates // points, "--average-last", points]  # keeps the weights of each point
        summary = json.loads(
            deepnet(folder, "train", *flags, *keep, "--save-dir", "run", "--threads", 1, "--shards", 1, "--json")
        )
        kept = sorted((folder / "run").glob("update-*"), key=lambda path: int(path.stem.split("-")[1]))
        margins = [margin_of(folder, snapshot, "".join(sources)) for snapshot in kept]
    learned = [margin >= CLEARLY for margin in margins]
    truth = "trained" if len(learned) == points and learned[-1] else "collapsed" if any(learned) else "dead"
    return {"flags": " ".join(flags), "truth": truth, "margins": margins, "diagnosis": summary["diagnosis"]}


def try_run(number):
    task, flags = draw_run(number)
    result = train_and_judge(task, flags) | {"number": number}
    if command := result["diagnosis"].get("command"):
        result["retry"] = train_and_judge(task, shlex.split(command)[2:], only_at_end=True)
    print(f"run {number} is done", file=sys.stderr)
    return result


def show(results):
    """Prints the errors, the confusion table and the cures. Returns whether they are as good as wanted."""
    wrong = [run for run in results if run["diagnosis"]["verdict"] not in RIGHT[run["truth"]]]
    advised = [run for run in results if "retry" in run]
    uncured = [run for run in advised if run["retry"]["truth"] != "trained"]
    for run in wrong:
        print(f"run {run['number']} is {run['truth']}, but called {run['diagnosis']['verdict']}: {run['flags']}")
    for run in uncured:
        print(f"run {run['number']} is not cured by: {run['diagnosis']['command']}")

    counts = Counter((run["truth"], run["diagnosis"]["verdict"]) for run in results)
    print(f"\n{'truth':10}" + "".join(f"{verdict:>16}" for verdict in VERDICTS))
    for truth in RIGHT:
        print(f"{truth:10}" + "".join(f"{counts[truth, verdict]:16}" for verdict in VERDICTS))
    right, cured = len(results) - len(wrong), len(advised) - len(uncured)
    print(f"\n{right} of {len(results)} verdicts are right. The advice cures {cured} of {len(advised)} failed runs.")
    return counts["dead", "trained"] == 0 and right >= 0.95 * len(results) and cured >= 0.8 * len(advised)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--output", type=Path, help="keep each run's scores and diagnosis in this JSON file")
    arguments = parser.parse_args()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(try_run, PARTS[arguments.part]))
    if arguments.output:
        arguments.output.write_text(json.dumps(results))
    return 0 if show(results) else 1


if __name__ == "__main__":
    sys.exit(main())
