"""Times a training step of deepnet against PyTorch and JAX, in turns, on the same cores."""

import argparse
import subprocess
from importlib.metadata import version

from contenders import BUILD, Contender, Deepnet, Peer, fma_peak
from workloads import WORKLOADS

PEERS = ["torch", "torch-compile", "jax", "jax-remat"]


def compare(name: str, peers: list[str], rounds: int) -> None:
    work = WORKLOADS[name]
    contenders: dict[str, Contender] = {}
    try:
        contenders["deepnet"] = Deepnet(work.flags())
        for peer in peers:
            contenders[peer] = Peer(peer, name)
            contenders[peer].take_turn(1)  # a second warm-up step, which is not counted
            contenders[peer].times.clear()
        peak = 0.0
        for _ in range(rounds):
            peak = max(peak, fma_peak())
            for contender in contenders.values():
                contender.take_turn(work.steps)

        ratio = min(contenders[peer].seconds() for peer in peers) / contenders["deepnet"].seconds()
        print(f"\n{name}: {work.gflop():.0f} GFLOP a step; FMA peak {peak:.0f} GFLOP/s; {ratio:.2f}x the fastest peer")
        print(f"{'':14} median s  GFLOP/s  of peak  peak MiB  first step s")
        for label, contender in contenders.items():
            rate = work.gflop() / contender.seconds()
            print(
                f"{label:14} {contender.seconds():8.3f} {rate:8.0f} {rate / peak:8.0%} "
                f"{contender.peak_mib():9.0f} {contender.first_step_seconds:13.1f}",
                flush=True,
            )
    finally:
        for contender in contenders.values():
            contender.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    print(subprocess.check_output([BUILD / "deepnet", "--version"], text=True), end="")
    print(f"torch {version('torch')}, jax {version('jax')}", flush=True)
    for name in arguments.workloads:
        compare(name, arguments.peers, arguments.rounds)


if __name__ == "__main__":
    main()
