"""The workloads in PyTorch: fused QKV, SDPA and fused Adam, eager or compiled, with or without autocast."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from workloads import LABEL_SMOOTHING, RATE, Workload


def linear(inputs: int, outputs: int, gains: list[float]) -> nn.Linear:
    """One matrix of several stacked projections, each drawn by Xavier's rule times its gain."""
    layer = nn.Linear(inputs, outputs * len(gains))
    for part, gain in zip(layer.weight.data.split(outputs), gains, strict=True):
        nn.init.xavier_normal_(part, gain)
    nn.init.zeros_(layer.bias)
    return layer


class Layer(nn.Module):
    def __init__(self, work: Workload, decoder: bool) -> None:
        super().__init__()
        self.alpha, beta = work.constants()[decoder]
        self.heads, self.dropout = work.heads, work.dropout
        d = work.dim
        self.qkv, self.out = linear(d, d, [1, 1, beta]), linear(d, d, [beta])
        if decoder:
            self.q, self.kv, self.cross_out = linear(d, d, [1]), linear(d, d, [1, beta]), linear(d, d, [beta])
        self.fc1, self.fc2 = linear(d, work.ffn_dim, [beta]), linear(work.ffn_dim, d, [beta])
        self.norms = nn.ModuleList(nn.LayerNorm(d) for _ in range(2 + decoder))

    def attend(self, q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
        q, k, v = (x.view(*x.shape[:2], self.heads, -1).transpose(1, 2) for x in (q, k, v))
        return functional.scaled_dot_product_attention(q, k, v, is_causal=causal).transpose(1, 2).flatten(2)

    def join(self, index: int, x: Tensor, branch: Tensor) -> Tensor:
        if self.dropout:
            branch = functional.dropout(branch, self.dropout)
        normed: Tensor = self.norms[index](torch.add(branch, x, alpha=self.alpha))
        return normed

    def forward(self, x: Tensor, memory: Tensor | None) -> Tensor:
        q, k, v = self.qkv(x).chunk(3, -1)
        x = self.join(0, x, self.out(self.attend(q, k, v, memory is not None)))
        if memory is not None:
            k, v = self.kv(memory).chunk(2, -1)
            x = self.join(1, x, self.cross_out(self.attend(self.q(x), k, v, False)))
        return self.join(-1, x, self.fc2(functional.relu(self.fc1(x))))


def make_step(work: Workload, sinusoids: np.ndarray, compiled: bool, bf16: bool) -> Callable[[np.ndarray], float]:
    torch.set_flush_denormal(True)
    stacks = [nn.ModuleList(Layer(work, decoder) for _ in range(work.layers)) for decoder in (False, True)]
    tables = [nn.Parameter(torch.randn(work.token_ids, work.dim) * work.dim**-0.5) for _ in range(3)]
    parameters = [*tables, *stacks[0].parameters(), *stacks[1].parameters()]
    optimizer = torch.optim.Adam(parameters, RATE, betas=(0.9, 0.98), fused=True)
    positions = torch.from_numpy(sinusoids)

    def score(x: Tensor, table: Tensor, labels: Tensor) -> Tensor:
        logits = functional.linear(x, table).flatten(0, 1)
        return functional.cross_entropy(logits, labels.flatten(), label_smoothing=LABEL_SMOOTHING)

    # Compiling a layer at a time makes two graphs, where the whole model would make one of 1000 layers.
    loss_of = torch.compile(score) if compiled else score
    if compiled:
        for layer in [*stacks[0], *stacks[1]]:
            layer.compile()

    def run(side: int, tokens: Tensor, memory: Tensor | None) -> Tensor:
        x = functional.embedding(tokens, tables[side]) * work.dim**0.5 + positions
        x = functional.dropout(x, work.dropout)
        for layer in stacks[side]:
            x = layer(x, memory)
        return x

    def step(batch: np.ndarray) -> float:
        source, shifted, target = torch.from_numpy(batch)
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            loss = loss_of(run(1, shifted, run(0, source, None)), tables[2], target)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        return loss.item()

    return step
