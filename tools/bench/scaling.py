"""Measures deepnet against itself: logging, threads, recomputation, schemes, depth, length and a huge probe."""

import argparse
import json
import subprocess
import time
from dataclasses import replace

from contenders import BUILD, Deepnet
from workloads import WORKLOADS, Workload


def race_programs(title: str, variants: dict[str, tuple[list[str], list[str]]], rounds: int, steps: int) -> None:
    """Runs each variant's flags and program in turns, and prints its step time as a ratio to the first's."""
    runs: dict[str, Deepnet] = {}
    try:
        for label, (flags, program) in variants.items():
            runs[label] = Deepnet(flags, program)
        for _ in range(rounds):
            for run in runs.values():
                run.take_turn(steps)
        print(f"\n{title:34} median s   ratio  peak MiB  estimate  first step s")
        first = next(iter(runs.values())).seconds()
        for label, run in runs.items():
            print(
                f"  {label:32} {run.seconds():8.4f} {run.seconds() / first:7.3f} {run.peak_mib():9.0f} "
                f"{run.estimate_mib():9.0f} {run.first_step_seconds:13.2f}",
                flush=True,
            )
    finally:
        for run in runs.values():
            run.close()


def race(title: str, variants: dict[str, tuple[Workload, str]], rounds: int, steps: int = 1) -> None:
    starts = {
        label: (work.flags() + flags.split(), [str(BUILD / "deepnet")]) for label, (work, flags) in variants.items()
    }
    race_programs(title, starts, rounds, steps)


def probe_the_papers_model() -> None:
    start = time.perf_counter()
    flags = "--encoder-layers 500 --decoder-layers 500 --dim 512 --ffn-dim 2048 --heads 8 --json"
    result = json.loads(subprocess.check_output([BUILD / "deepnet", "probe", *flags.split()]))
    print(
        f"\nprobe of {result['model']['parameters']:,} parameters: {result['peak_memory_bytes'] / 2**30:.1f} GiB, "
        f"{time.perf_counter() - start:.0f} s"
    )


def main() -> None:
    parts = ["logging", "threads", "recompute", "vanishing", "schemes", "depth", "length", "probe"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    chosen = parser.parse_args().parts
    deep, shallow = WORKLOADS["deep1000"], WORKLOADS["deep100"]

    for name, work in (("deep1000", deep), ("deep100", shallow)):
        if "logging" in chosen:
            logs = {"none": "--log-first 0 --log-interval 0", "as in the first 50 updates": "--log-first 100000"}
            race(f"logging, {name}", {label: (work, flags) for label, flags in logs.items()}, 12, 3)
        if "threads" in chosen:
            race(
                f"threads, {name}",
                {f"--threads {n}": (work, f"--threads {n} --shards 2") for n in (2, 1)},
                6,
                3 * work.steps,
            )
    if "threads" in chosen:
        race("shards, deep1000", {f"--shards {n}": (deep, f"--shards {n}") for n in (2, 8, 16)}, 3)
    if "recompute" in chosen:
        race("recompute, deep1000", {k: (deep, f"--recompute {k}") for k in ("auto", "off", "1", "25")}, 4)
    if "vanishing" in chosen:
        race("vanishing gradients, deep1000", {s: (deep, f"--scheme {s}") for s in ("deepnorm", "postnorm")}, 5, 2)
    if "schemes" in chosen:
        listed = json.loads(subprocess.check_output([BUILD / "deepnet", "schemes", "--json"]))["schemes"]
        names = ["deepnorm", *(scheme["name"] for scheme in listed)]
        race("schemes, deep100", {name: (shallow, f"--scheme {name}") for name in names}, 10, 3)
    if "depth" in chosen:
        race("layers", {str(2 * n): (replace(deep, layers=n), "--recompute 1") for n in (50, 500, 5000)}, 2)
    if "length" in chosen:
        lengths = {str(n): (replace(shallow, layers=6, pairs=2, length=n), "") for n in (256, 512, 1024, 2048)}
        race("tokens in a sentence", lengths, 2)
    if "probe" in chosen:
        probe_the_papers_model()


if __name__ == "__main__":
    main()
