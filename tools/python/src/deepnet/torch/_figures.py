"""What is measured of a tensor, as sums that add up over micro-batches and processes. All stay on its device."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

PIECE = 1 << 23
"""The most numbers that a measurement copies at once."""


def wide(tensor: Tensor) -> torch.dtype:
    """The square of a vanishing gradient underflows float32. Apple's GPUs have nothing wider."""
    return torch.float32 if tensor.device.type == "mps" else torch.float64


def pieces(tensors: Iterable[Tensor]) -> list[Tensor]:
    """Their numbers in a few flat tensors. Small ones are joined, since each costs a call."""
    small: list[Tensor] = []
    large: list[Tensor] = []
    for tensor in tensors:
        tensor = tensor.coalesce().values() if tensor.is_sparse else tensor
        flat = (torch.view_as_real(tensor) if tensor.is_complex() else tensor).reshape(-1)
        if flat.numel() < PIECE // 8:
            small.append(flat)
        else:
            large.extend(flat.split(PIECE))
    return [torch.cat(small), *large] if small else large


def total(parts: Sequence[Tensor]) -> Tensor:
    return sum((part.to(parts[0].device) for part in parts[1:]), parts[0])


def squares(flats: Iterable[Tensor]) -> Tensor:
    return total([torch.linalg.vector_norm(flat, dtype=wide(flat)).square() for flat in flats])


OUTPUT_SUMS = ("squares", "numbers", "cosines", "sentences")
LAYER_SUMS = (*OUTPUT_SUMS, "gradient_squares", "backward_passes")


def output_sums(x: Tensor, real: Tensor | None, batch_first: bool) -> Tensor:
    """OUTPUT_SUMS of a layer's output, with `real` [batch, length]; or of any shape, with none and so no tokens."""
    x = x.detach().to(wide(x))
    if real is None:
        zero = x.new_zeros(())
        return torch.stack([x.square().sum(), zero + x.numel(), zero, zero])
    x = torch.where(real[..., None], x if batch_first else x.transpose(0, 1), 0)
    norms = torch.linalg.vector_norm(x, dim=-1)
    counted = (norms != 0).to(x.dtype)
    # For n unit vectors, the cosines of all pairs sum to ‖their sum‖² − n.
    summed = (x / torch.where(norms != 0, norms, 1)[..., None]).sum(1)
    tokens = real.sum(1)
    cosines = (summed.square().sum(1) - counted.sum(1)) / (tokens * (tokens - 1)).clamp(min=1)
    has_pair = tokens > 1
    sums = [norms.square().sum(), tokens.sum() * x.shape[-1], (cosines * has_pair).sum(), has_pair.sum()]
    return torch.stack([one.to(x.dtype) for one in sums])


def layer_sums(gradient: Tensor, of_output: Tensor, real: Tensor | None = None) -> Tensor:
    """LAYER_SUMS. `real` is laid out as the gradient's first two axes are."""
    norms = torch.linalg.vector_norm(gradient, dim=-1, dtype=wide(gradient)).square()
    summed = (norms if real is None else torch.where(real, norms, 0)).sum()
    return torch.cat([of_output, torch.stack([summed, torch.ones_like(summed)])])


PREDICTION_SUMS = ("blind_nats", "gain", "counted", "labelled")


def sample_of(logits: Tensor) -> Tensor:
    """[rows, positions, classes] from logits with a row for each sentence, of at most about PIECE numbers."""
    logits = logits[:, None] if logits.ndim == 2 else logits
    logits = logits[: max(2, PIECE // logits.shape[2])]
    return logits[:, :: -(-logits.shape[0] * logits.shape[1] * logits.shape[2] // PIECE)]


def prediction_sums(gradient: Tensor, logits: Tensor) -> Tensor:
    """PREDICTION_SUMS of two such samples: how much better a prediction is than those made for the other sentences.

    Cross-entropy's gradient is a multiple of softmax − onehot, so it shows the label. A row without that form is not
    counted, and so another loss gives nothing.
    """
    gradient = gradient.float()
    largest = gradient.abs().amax(-1, keepdim=True)
    labels = gradient.argmin(-1, keepdim=True)
    p = logits.float().softmax(-1)
    own = p.gather(-1, labels)
    fit = torch.cosine_similarity(gradient / largest, p.scatter(-1, labels, own - 1), -1, eps=1e-30)
    counted = fit > 0.9

    # The others at the same position know all that the position tells. The mean of all rows stands in if they are few.
    at_position = torch.where(counted[..., None], p, 0).sum(0)
    peers = counted.sum(0)
    rows = peers.sum()
    peers_sum = at_position.expand_as(p).gather(-1, labels) - own
    others_mean = (at_position.sum(0)[labels] - own) / (rows - 1).clamp(min=1)
    floor = 1e-7  # under which the differences above are rounding
    blind = ((peers_sum + others_mean)[..., 0] / peers.clamp(min=1)).clamp(min=floor)
    nats = torch.where(counted, torch.stack([-blind.log(), (own[..., 0].clamp(min=floor) / blind).log()]), 0)
    sums = torch.cat([nats.sum((1, 2)), torch.stack([rows, (largest > 0).sum()])])
    return sums.to(wide(sums)) * (rows > 1)
