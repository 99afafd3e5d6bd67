"""The benchmark's workloads: one training step each, with Adam."""

from dataclasses import dataclass

LABEL_SMOOTHING = 0.1
RATE = 5e-4


@dataclass(frozen=True)
class Workload:
    """An encoder-decoder under DeepNorm, which learns to reverse its source."""

    layers: int  # in each stack
    dim: int
    ffn_dim: int
    heads: int
    token_ids: int
    pairs: int
    length: int  # with eos
    dropout: float
    steps: int  # timed in each round

    def constants(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """DeepNorm's alpha and beta for the encoder, and for the decoder."""
        root = (self.layers**5) ** (1 / 16)
        return (0.81 * root, 0.87 / root), ((3 * self.layers) ** 0.25, (12 * self.layers) ** -0.25)

    def gflop(self) -> float:
        """The matrix products of forward and backward. Recomputation is not counted."""
        a_token = 12 * self.dim**2 + 4 * self.dim * self.ffn_dim + 6 * self.length * self.dim
        return 6 * self.pairs * self.length * (self.layers * a_token + self.dim * self.token_ids) / 1e9

    def flags(self) -> list[str]:
        return (
            f"--task reverse --encoder-layers {self.layers} --decoder-layers {self.layers} --dim {self.dim} "
            f"--ffn-dim {self.ffn_dim} --heads {self.heads} --symbols {self.token_ids - 4} "
            f"--min-length {self.length - 1} --max-length {self.length - 1} --batch-size {self.pairs} "
            f"--dropout {self.dropout} --label-smoothing {LABEL_SMOOTHING} --lr {RATE} "
            f"--max-positions {max(256, self.length)}"
        ).split()


@dataclass(frozen=True)
class Llama(Workload):
    """A decoder alone, with Llama's block. It reads each source and then its target, and is scored on the target."""

    kv_heads: int = 1

    def gflop(self) -> float:
        projections = 2 * self.dim**2 * (1 + self.kv_heads / self.heads)
        a_token = projections + 3 * self.dim * self.ffn_dim + 4 * self.length * self.dim
        return 6 * self.pairs * self.length * (2 * self.layers * a_token + self.dim * self.token_ids) / 1e9

    def flags(self) -> list[str]:
        block = f"--positions rotary --activation swiglu --no-biases --kv-heads {self.kv_heads}"
        return super().flags() + f"--scheme prenorm-rms --encoder-layers 0 {block}".split()


WORKLOADS = {
    "narrow1000": Workload(500, 16, 32, 2, 64, 16, 8, 0.0, steps=6),
    "deep1000": Workload(500, 64, 128, 2, 64, 16, 16, 0.0, steps=3),
    "deep100": Workload(50, 64, 128, 2, 64, 32, 16, 0.1, steps=6),
    "llama100": Llama(100, 64, 128, 2, 64, 16, 16, 0.0, steps=6),
    "tiny": Workload(4, 128, 256, 4, 8000, 128, 16, 0.3, steps=6),
    "base": Workload(6, 512, 2048, 8, 8000, 32, 32, 0.1, steps=2),
    "long": Workload(12, 128, 512, 2, 1000, 2, 1024, 0.0, steps=2),
}
