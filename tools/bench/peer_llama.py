"""Llama's block in PyTorch: fused projections, SDPA and fused Adam, eager or compiled, with or without autocast."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from workloads import LABEL_SMOOTHING, RATE, Llama


def linear(inputs: int, outputs: list[int]) -> nn.Linear:
    """One matrix of several stacked projections, each drawn by Xavier's rule."""
    layer = nn.Linear(inputs, sum(outputs), bias=False)
    for part in layer.weight.data.split_with_sizes(outputs):
        nn.init.xavier_normal_(part)
    return layer


class Layer(nn.Module):
    def __init__(self, work: Llama) -> None:
        super().__init__()
        d = work.dim
        self.heads, self.kv_heads, self.size = work.heads, work.kv_heads, d // work.heads
        self.qkv, self.out = linear(d, [d, *2 * [work.kv_heads * self.size]]), linear(d, [d])
        self.up, self.down = linear(d, 2 * [work.ffn_dim]), linear(work.ffn_dim, [d])
        self.norms = nn.ModuleList(nn.RMSNorm(d, 1e-5) for _ in range(2))

    def forward(self, x: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
        heads = self.qkv(self.norms[0](x)).unflatten(-1, (-1, self.size)).transpose(1, 2)
        qk, v = heads.split([self.heads + self.kv_heads, self.kv_heads], 1)
        qk = torch.addcmul(qk * cosines, qk.roll(self.size // 2, -1), sines).to(v.dtype)
        q, k = qk.split_with_sizes([self.heads, self.kv_heads], 1)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        gate, value = self.up(self.norms[1](x)).chunk(2, -1)
        output: Tensor = x + self.down(functional.silu(gate) * value)
        return output


def make_step(work: Llama, compiled: bool, bf16: bool) -> Callable[[np.ndarray], float]:
    torch.set_flush_denormal(True)
    layers = nn.ModuleList(Layer(work) for _ in range(work.layers))
    norm = nn.RMSNorm(work.dim, 1e-5)
    table, head = (nn.Parameter(torch.randn(work.token_ids, work.dim) * work.dim**-0.5) for _ in range(2))
    parameters = [table, head, *layers.parameters(), *norm.parameters()]
    optimizer = torch.optim.Adam(parameters, RATE, betas=(0.9, 0.98), fused=True)
    size = work.dim // work.heads
    angles = torch.arange(2 * work.length)[:, None] / 10000 ** (torch.arange(0, size, 2) / size)
    cosines, sines = angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], 1)
    if compiled:
        for layer in layers:
            layer.compile()

    def step(batch: np.ndarray) -> float:
        source, shifted, target = torch.from_numpy(batch)
        tokens = torch.cat([shifted[:, :1], source, shifted[:, 1:]], 1)
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            x = functional.embedding(tokens, table) * work.dim**0.5
            for layer in layers:
                x = layer(x, cosines, sines)
            logits = functional.linear(norm(x[:, work.length :]), head).flatten(0, 1)
            loss = functional.cross_entropy(logits, target.flatten(), label_smoothing=LABEL_SMOOTHING)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        return loss.item()

    return step
