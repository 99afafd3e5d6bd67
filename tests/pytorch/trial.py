"""How often the diagnosis is right about models that are not deepnet's. `tools/dev torch-diagnosis PART` runs it.

A run's truth comes from held-out data, which the diagnosis never reads. Its lead is the share by which its loss there
is below that of the best guess from the position alone, and for a translator also below that with the wrong sources.
"""

import argparse
import json
import math
import multiprocessing
import random
import sys
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers

import deepnet
import others

TASKS = [
    *((family, kind) for family in ("transformer", "transformer-prenorm") for kind in ("zipf", "english")),
    *((family, kind) for family in ("gpt2", "llama") for kind in ("english", "topics")),
    ("bert", "topics"),
    ("bert-classifier", "topics"),
]
TUNING, HELD_BACK = 150, 75
HEALTHY_LEAD = 0.1
LEAST_LEAD = 0.02  # as for the verdict `trained`. A run between the two has only begun to learn


@dataclass(frozen=True)
class Run:
    number: int
    family: str
    kind: str
    layers: int
    dim: int
    dropout: float
    optimizer: str
    lr: float
    warmup: int
    updates: int

    @property
    def name(self):
        return "-".join(str(value) for value in vars(self).values())


def all_runs():
    rng = random.Random(36)
    for number in range(TUNING + HELD_BACK):
        family, kind = TASKS[number * len(TASKS) // TUNING if number < TUNING else number % len(TASKS)]
        layers = rng.choice([2, 4, 8, 16, 32]) // (2 if family.startswith("transformer") else 1)
        optimizer = rng.choice(["AdamW"] * 5 + ["SGD"])
        lr = rng.choice([1e-5, 3e-4, 1e-3, 3e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3]) * (100 if optimizer == "SGD" else 1)
        shape = layers, rng.choice([32, 32, 64]), rng.choice([0.0, 0.1])
        yield Run(
            number,
            family,
            kind,
            *shape,
            optimizer,
            float(f"{lr:g}"),
            rng.choice([0, 20, 100]),
            rng.choice([160, 240, 330]),
        )


def blind_loss(run, held_out):
    """Of counts at each position, smoothed toward those of all positions."""
    skipped = 1 if run.family in ("gpt2", "llama") else 0  # they do not predict their first token

    def labels_in(batch):
        rows = batch["labels"].reshape(len(batch["labels"]), -1)[:, skipped:].tolist()
        return [(at, label) for row in rows for at, label in enumerate(row) if label != others.IGNORED]

    seen = labels_in(next(others.batches(run.family, run.kind, rows=4000)))
    pairs, positions, labels = Counter(seen), Counter(at for at, _ in seen), Counter(label for _, label in seen)
    nats = [
        -math.log((pairs[at, label] + 200 * (labels[label] + 0.1) / len(seen)) / (positions[at] + 200))
        for at, label in labels_in(held_out)
    ]
    return sum(nats) / len(nats)


def train(run, folder):
    torch.set_num_threads(1)
    torch.manual_seed(run.number)
    warnings.filterwarnings("ignore", "enable_nested_tensor")
    transformers.logging.set_verbosity_error()
    model = others.build(run.family, run.layers, run.dim, run.dropout).train()
    optimizer = getattr(torch.optim, run.optimizer)(model.parameters(), lr=run.lr, foreach=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda done: min(1, (done + 1) / max(run.warmup, 1)))
    with deepnet.torch.watch(model, save_dir=folder, overwrite=True) as watcher:
        for _, batch in zip(range(run.updates), others.batches(run.family, run.kind, run.number), strict=False):
            loss = others.loss_of(model, batch)
            loss.backward()
            watcher.step(loss)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()

    held_out = next(others.batches(run.family, run.kind, -1, held_out=True, rows=500))
    with torch.no_grad():
        truth = {"loss": others.loss_of(model.eval(), held_out).item(), "blind": blind_loss(run, held_out)}
        if "source" in held_out:
            truth["shuffled"] = others.loss_of(model, held_out | {"source": held_out["source"].roll(1, 0)}).item()
    (folder / "truth.json").write_text(json.dumps(truth))


def truth_of(folder):
    losses = json.loads((folder / "truth.json").read_text())
    lead = (min(losses["blind"], losses.get("shuffled", math.inf)) - losses["loss"]) / losses["blind"]
    return "healthy" if lead >= HEALTHY_LEAD else "begun" if lead >= LEAST_LEAD else "failed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["tuning", "held-back"])
    parser.add_argument("--folder", type=Path, default=Path("build-torch/trial"), help="runs in it are not made again")
    arguments = parser.parse_args()
    runs = [run for run in all_runs() if (run.number >= TUNING) == (arguments.part == "held-back")]
    missing = [run for run in runs if not (arguments.folder / run.name / "truth.json").exists()]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        list(pool.map(train, missing, [arguments.folder / run.name for run in missing]))

    verdicts = {truth: Counter() for truth in ("healthy", "begun", "failed")}
    for run in runs:
        folder = arguments.folder / run.name
        (folder / "summary.json").unlink(missing_ok=True)  # so that today's rules judge it
        truth, found = truth_of(folder), deepnet.diagnose(folder)
        verdict = "a cause" if found.verdict == "undecided" and found.causes else found.verdict
        verdicts[truth][verdict] += 1
        if truth != "begun" and (truth == "healthy") != (verdict == "undecided"):
            print(f"wrong: {run.name} is {truth}, and was called {verdict}")
    for truth, counts in verdicts.items():
        print(f"{truth:8} {counts.total():3}: " + ", ".join(f"{count} {name}" for name, count in counts.most_common()))
    healthy, failed = verdicts["healthy"], verdicts["failed"]
    missed = failed["undecided"] + failed["a cause"]
    return int(healthy["undecided"] < healthy.total() or missed > 0.1 * failed.total())


if __name__ == "__main__":
    sys.exit(main())
