"""Reads which tokens are padding from the masks that a model and its layers are given.

Nothing here branches on a tensor's values, so it never waits for the device, and torch.compile can trace it.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from deepnet._core import UsageError

OF_THE_SOURCE = ("memory", "encoder", "cross", "src", "source")


def _real_in(name: str, mask: Tensor, batch: int, length: int) -> Tensor | None:
    """[batch, length], True at the real tokens; None if the mask's shape tells nothing of them."""
    if mask.ndim not in (2, 3, 4) or mask.shape[0] != batch or mask.shape[-1] != length:
        return None
    keys = mask[:, 0] if mask.ndim == 4 else mask
    if keys.ndim == 3:
        if keys.shape[1] not in (1, length):
            return None
        keys = keys[:, 0] if keys.shape[1] == 1 else keys.diagonal(0, 1, 2)  # a real token sees itself
    marked = keys != 0
    if "key_padding" in name:
        return ~marked
    if "attention_mask" in name:  # 1 at a real token, or a large negative number at padding
        real = torch.where((keys > 0).any(), marked, ~marked)
    else:  # a mask of either sense: all rows start with a real token, or else all end with one
        real = marked == torch.where((marked[:, 0] == marked[0, 0]).all(), marked[0, 0], marked[0, -1])
        if mask.ndim == 2 and batch == length and "pad" not in name:
            real = real | (marked.diagonal() == marked[0, 0]).all()  # then it is a causal mask
    return real


class Padding:
    def __init__(self, model: nn.Module, stacks: list[str]) -> None:
        self.stacks = stacks
        self.told: dict[str, Tensor] = {}
        """By the user, for each stack: True at padding."""
        self.of_model: dict[str, list[tuple[str, Tensor]]] = {}
        # transformers sets padding_idx to a token that may be real too, and goes by its masks alone.
        tables = [] if hasattr(model, "config_class") else [m for m in model.modules() if isinstance(m, nn.Embedding)]
        ids = {table.padding_idx for table in tables if table.padding_idx is not None}
        self.pad_id = ids.pop() if len(ids) == 1 else None

    def see_model_call(self, arguments: Mapping[str, object]) -> None:
        tensors = {name: value for name, value in arguments.items() if isinstance(value, Tensor)}
        first, last = self.stacks[0], self.stacks[-1]
        found: dict[str, list[tuple[str, Tensor]]] = {stack: [] for stack in self.stacks}
        if "attention_mask" in tensors:
            found[first].append(("attention_mask", tensors["attention_mask"]))
        if "decoder_attention_mask" in tensors:
            found[last].append(("attention_mask", tensors["decoder_attention_mask"]))
        elif "labels" in tensors and first != last:
            found[last].append(("key_padding", tensors["labels"] == -100))
        if self.pad_id is not None:
            ids = [value for value in tensors.values() if value.dtype in (torch.int32, torch.int64)]
            for i, stack in enumerate(self.stacks[: len(ids)]):
                found[stack].append(("ids", ids[i] == self.pad_id))
        self.of_model = found

    def real(self, stack: str, arguments: Mapping[str, object], x: Tensor, batch_first: bool) -> Tensor:
        """[batch, length] for a layer's output x, which is [batch, length, width] here."""
        batch, length = x.shape[:2]
        if (told := self.told.get(stack)) is not None:
            if told.shape == (batch, length):
                return ~told.to(x.device)
            if torch.is_grad_enabled():  # otherwise this is a validation
                raise UsageError(f"the padding is {tuple(told.shape)}, for {batch} rows of {length} tokens")
        masks = list(self.of_model.get(stack, []))
        reads_source = stack != self.stacks[0]
        for name, value in arguments.items():
            is_mask = ("mask" in name or "pad" in name) and "head" not in name
            if is_mask and isinstance(value, Tensor) and not (reads_source and any(w in name for w in OF_THE_SOURCE)):
                masks.append((name, value))
        real = torch.ones(batch, length, dtype=torch.bool, device=x.device)
        for name, mask in masks:
            if name == "ids":
                fits = batch_first or mask.ndim != 2 or mask.shape != (length, batch)
                name, mask = "key_padding", mask if fits else mask.T
            found = _real_in(name, mask, batch, length)
            if found is not None:
                real = real & found.to(x.device)
        return real
