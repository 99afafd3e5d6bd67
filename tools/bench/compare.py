"""Times a training step of deepnet against PyTorch and JAX, in turns, on the same cores."""

import argparse
import statistics
import subprocess
from importlib.metadata import version
from pathlib import Path

from contenders import BUILD, OWN_PRECISIONS, Contender, Deepnet, Peer, fma_peak
from workloads import WORKLOADS, Llama

PEERS = ["torch", "torch-compile", "jax", "jax-remat"]
PRECISIONS = ["f32", "bf16"]  # the peers train in no integers


def race(name: str, contenders: dict[str, Contender], rounds: int) -> dict[str, float]:
    """Prints a table, and returns each contender's seconds: the median step of its best round."""
    work = WORKLOADS[name]
    medians: dict[str, list[float]] = {label: [] for label in contenders}
    peak = 0.0
    for _ in range(rounds):
        peak = max(peak, fma_peak())
        for label, contender in contenders.items():
            before = len(contender.times)
            contender.take_turn(work.steps)
            medians[label].append(statistics.median(contender.times[before:]))

    print(f"\n{name}: {work.gflop():.0f} GFLOP a step; the float32 FMA peak is {peak:.0f} GFLOP/s")
    print(f"{'':20} best s  worst s  GFLOP/s  of peak  peak MiB  first step s")
    for label, contender in contenders.items():
        best, worst = min(medians[label]), max(medians[label])
        print(
            f"{label:18} {best:8.3f} {worst:8.3f} {work.gflop() / best:8.0f} "
            f"{work.gflop() / best / peak:8.0%} {contender.peak_mib():9.0f} {contender.first_step_seconds:13.1f}",
            flush=True,
        )
    return {label: min(seconds) for label, seconds in medians.items()}


def compare(name: str, peers: list[str], precisions: list[str], rounds: int, against: Path | None) -> None:
    """The peers race in one precision at a time, since all at once would take twice the memory."""
    flags = WORKLOADS[name].flags()
    if isinstance(WORKLOADS[name], Llama):
        peers = [peer for peer in peers if peer.startswith("torch")]
    ours: dict[str, Contender] = {}
    leads: dict[str, list[tuple[float, str]]] = {}
    try:
        for precision in OWN_PRECISIONS:
            ours[f"deepnet {precision}"] = Deepnet([*flags, "--precision", precision])
        for precision in precisions:
            others: dict[str, Contender] = {}
            try:
                for peer in peers:
                    others[f"{peer} {precision}"] = Peer(peer, precision, name)
                    others[f"{peer} {precision}"].take_turn(1)  # a second warm-up step, which is not counted
                if against and precision == "f32":
                    others["other deepnet"] = Deepnet(flags, [str(against)])
                seconds = race(name, ours | others, rounds)
            finally:
                for other in others.values():
                    other.close()
            for own in ours:
                for label in others:
                    kind = "the other deepnet" if label == "other deepnet" else f"the fastest peer in {precision}"
                    leads.setdefault(f"{own} against {kind}", []).append((seconds[label] / seconds[own], label))
    finally:
        for contender in ours.values():
            contender.close()
    print()
    for match, ratios in leads.items():
        print(f"{name}, {match}: {min(ratios)[0]:.2f}x ({min(ratios)[1]})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS, help="of the peers")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--against", type=Path, help="another build of deepnet, which races in float32")
    arguments = parser.parse_args()
    print(subprocess.check_output([BUILD / "deepnet", "--version"], text=True), end="")
    print(f"torch {version('torch')}, jax {version('jax')}", flush=True)
    for name in arguments.workloads:
        compare(name, arguments.peers, arguments.precisions, arguments.rounds, arguments.against)


if __name__ == "__main__":
    main()
