"""A small model, and its figures measured in the slow and obvious way."""

import copy
import itertools
import json
from pathlib import Path

import pandas as pd
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
COLUMNS = ["grad_norm", "weight_norm", "update_norm", "output_rms", "output_grad_norm", "token_similarity"]


class Block(nn.TransformerEncoderLayer):
    """torch.compile passes over a forward that is PyTorch's own."""

    def forward(self, x, src_mask=None, src_key_padding_mask=None):
        return super().forward(x, src_mask, src_key_padding_mask)


class Model(nn.Module):
    def __init__(self, layers=3, dropout=0.0, reentrant=None):
        super().__init__()
        self.embed = nn.Embedding(20, 16)
        self.blocks = nn.ModuleList(Block(16, 2, 32, dropout, batch_first=True) for _ in range(layers))
        self.head = nn.Linear(16, 20)
        self.reentrant = reentrant
        self.to(DEVICE)

    def forward(self, tokens):
        x, padding = self.embed(tokens), tokens == 0
        for block in self.blocks:
            if self.reentrant is None:
                x = block(x, src_key_padding_mask=padding)
            else:
                x = checkpoint(block, x, None, padding, use_reentrant=self.reentrant)
        return self.head(x)


def tokens_of(step, rows=8):
    """Each half of the rows has as many real tokens, and 0 is padding."""
    tokens = torch.randint(1, 20, (rows, 7), generator=torch.Generator().manual_seed(step))
    lengths = torch.tensor([7, 1, 4, 6]).repeat(rows // 4)
    return (tokens * (torch.arange(7) < lengths[:, None])).to(DEVICE)


def loss_of(model, tokens):
    return nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten(), ignore_index=0)


def train(model, watcher, updates=3, first=1, lr=1e-2):
    optimizer, losses = torch.optim.SGD(model.parameters(), lr), []
    for step in range(first, first + updates):
        loss = loss_of(model, tokens_of(step))
        loss.backward()
        if watcher:
            watcher.step(loss)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses


def norm(tensors):
    return torch.cat([tensor.detach().double().flatten() for tensor in tensors]).norm().item()


def similarity(x, real):
    means = []
    for row, kept in zip(x.detach().double().cpu(), real.cpu(), strict=True):
        pairs = [torch.cosine_similarity(a, b, 0) for a, b in itertools.combinations(row[kept], 2)]
        means += [sum(pairs) / len(pairs)] if pairs else []
    return float(sum(means) / len(means))


def outputs_of(layers, run):
    """Each layer's output, with its gradient, and the loss."""
    outputs = []

    def keep(_module, _arguments, output):
        outputs.append(output[0] if isinstance(output, tuple) else output)
        if outputs[-1].requires_grad:
            outputs[-1].retain_grad()

    hooks = [layer.register_forward_hook(keep) for layer in layers]
    loss = run()
    loss.backward()
    for hook in hooks:
        hook.remove()
    return outputs, loss


def output_figures(x, real, batch_first=True):
    gradient = x.grad
    if not batch_first:
        x, gradient = x.transpose(0, 1), gradient.transpose(0, 1)
    figures = {"output_rms": norm([x[real]]) / x[real].numel() ** 0.5, "token_similarity": similarity(x, real)}
    return figures | ({} if gradient is None else {"output_grad_norm": norm([gradient[real]])})


def expected_logs(model, updates=3, lr=1e-2):
    """The layers' and the model's figures under `train`, from a copy."""
    model, layers, metrics = copy.deepcopy(model), [], []
    model.reentrant = None
    for step in range(1, updates + 1):
        tokens = tokens_of(step)
        outputs, loss = outputs_of(model.blocks, lambda tokens=tokens: loss_of(model, tokens))
        learning = [weight for weight in model.parameters() if weight.grad is not None]
        metrics.append({"loss": loss.item(), "grad_norm": norm(weight.grad for weight in learning)})
        for block, x in zip(model.blocks, outputs, strict=True):
            layers.append({"weight_norm": norm(block.parameters()), **output_figures(x, tokens != 0)})
            if gradients := [weight.grad for weight in block.parameters() if weight.grad is not None]:
                layers[-1] |= {"grad_norm": norm(gradients), "update_norm": lr * norm(gradients)}
        for weight in learning:
            weight.data -= lr * weight.grad
        model.zero_grad()
    return pd.DataFrame(layers), pd.DataFrame(metrics)


def logs_in(folder):
    rows = [json.loads(line) for line in Path(folder, "metrics.jsonl").read_text().splitlines()]
    return pd.read_csv(Path(folder, "layers.csv")), pd.DataFrame(rows)


def check_logs(folder, expected, tolerance=1e-4):
    for logged, wanted in zip(logs_in(folder), expected, strict=True):
        for column in wanted:
            bound = {"abs": tolerance} if column == "token_similarity" else {"rel": tolerance}
            assert list(logged[column]) == pytest.approx(list(wanted[column]), nan_ok=True, **bound), column
