"""A peer's process: `peer.py PEER PRECISION WORKLOAD`. For each line read, it takes a step and prints the seconds."""

import math
import sys
import time
from collections.abc import Callable

import numpy as np

from workloads import WORKLOADS, Llama, Workload


def sinusoids(length: int, dim: int) -> np.ndarray:
    angles = np.arange(length)[:, None] / 10000 ** (np.arange(0, dim, 2) / dim)
    return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(length, -1).astype(np.float32)


def build(peer: str, bf16: bool, work: Workload) -> Callable[[np.ndarray], float]:
    if isinstance(work, Llama):
        import peer_llama

        return peer_llama.make_step(work, compiled=peer == "torch-compile", bf16=bf16)
    positions = sinusoids(work.length, work.dim)
    if peer.startswith("jax"):  # each process loads one framework, so that its memory is its own
        import peer_jax

        return peer_jax.make_step(work, positions, remat=peer == "jax-remat", bf16=bf16)
    import peer_torch

    return peer_torch.make_step(work, positions, compiled=peer == "torch-compile", bf16=bf16)


def reversal_batch(work: Workload, rng: np.random.Generator) -> np.ndarray:
    """The source, the decoder's input and the target."""
    words = rng.integers(4, work.token_ids, (work.pairs, work.length - 1))
    bos, eos = np.full((work.pairs, 1), 1), np.full((work.pairs, 1), 2)
    return np.stack([np.hstack(parts) for parts in ([words, eos], [bos, words[:, ::-1]], [words[:, ::-1], eos])])


def main() -> None:
    work = WORKLOADS[sys.argv[3]]
    step, rng = build(sys.argv[1], sys.argv[2] == "bf16", work), np.random.default_rng(0)
    for _ in sys.stdin:
        batch = reversal_batch(work, rng)
        start = time.perf_counter()
        if not math.isfinite(step(batch)):
            sys.exit("the peer's loss is not finite")
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main()
