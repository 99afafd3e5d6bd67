"""Measures the layers' weights at one update: their gradients, and how far they move."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from deepnet.torch._figures import pieces, squares, total
from deepnet.torch._layers import Layer
from deepnet.torch._wrapper import MethodWrapper, switch


def weights_of(optimizer: torch.optim.Optimizer) -> set[int]:
    return {id(weight) for group in optimizer.param_groups for weight in group["params"]}


class LossScale:
    """Sees whether a GradScaler scales the loss, and which gradients it has divided again."""

    def __init__(self) -> None:
        self.scaler: torch.amp.GradScaler | None = None
        self.unscaled: set[int] = set()
        self.wrappers = [
            MethodWrapper(torch.amp.GradScaler, "scale", self._scale),
            MethodWrapper(torch.amp.GradScaler, "unscale_", self._unscale),
        ]

    def _scale(self, scale: Callable[..., object], args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> object:
        if args[0].is_enabled() and getattr(args[1] if len(args) > 1 else None, "requires_grad", True):
            self.scaler, self.unscaled = args[0], set()  # what it divided before this loss was the last update's
        return scale(*args, **kwargs)

    def _unscale(self, unscale: Callable[..., object], args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> object:
        self.unscaled |= weights_of(args[1] if len(args) > 1 else kwargs["optimizer"])
        return unscale(*args, **kwargs)

    def listen(self) -> None:
        self.scaler = None
        switch(self.wrappers, on=True)

    def stop(self) -> None:
        switch(self.wrappers, on=False)

    def factor(self, device: torch.device) -> Tensor | None:
        """Unlike get_scale(), it does not wait for the device."""
        return None if self.scaler is None else self.scaler.scale(torch.ones((), device=device))


class Weights:
    """The sums of squares of each layer, by name. Those of the update come with moved()."""

    @torch.no_grad()
    def __init__(self, model: nn.Module, layers: list[Layer], scale: Tensor | None, unscaled: set[int]) -> None:
        self.scale, self.unscaled = scale, unscaled
        self.sums: list[dict[str, Tensor]] = [{} for _ in layers]
        self.before: dict[int, tuple[list[nn.Parameter], list[Tensor]]] = {}
        self.stepped: set[int] = set()
        counted: set[int] = set()
        parts = []
        for number, (layer, sums) in enumerate(zip(layers, self.sums, strict=True)):
            weights = list(layer.module.parameters())
            if not weights or not all(weight.is_floating_point() or weight.is_complex() for weight in weights):
                weights = [weight for weight in weights if weight.requires_grad]  # quantised ones have no plain norm
            else:
                sums["weight"] = squares(pieces(weights))
            learning = [weight for weight in weights if weight.grad is not None]
            if not learning:
                continue
            sums["grad"] = self._gradient_squares(learning)
            self.before[number] = learning, [piece.clone() for piece in pieces(learning)]
            if counted.isdisjoint(map(id, learning)):  # a tied weight counts once in the model's norm
                counted.update(map(id, learning))
                parts.append(sums["grad"])
        rest = (weight for weight in model.parameters() if weight.grad is not None and id(weight) not in counted)
        parts += [self._gradient_squares([weight]) for weight in rest]
        self.whole_gradient = total(parts) if parts else None

    def _gradient_squares(self, weights: Iterable[nn.Parameter]) -> Tensor:
        by_state: dict[bool, list[Tensor]] = {}
        for weight in weights:
            assert weight.grad is not None
            by_state.setdefault(id(weight) in self.unscaled, []).append(weight.grad)
        parts = {is_unscaled: squares(pieces(gradients)) for is_unscaled, gradients in by_state.items()}
        if self.scale is not None and False in parts:
            parts[False] = parts[False] / self.scale.to(parts[False]).square()
        return total(list(parts.values()))

    @torch.no_grad()
    def moved(self, optimizer: torch.optim.Optimizer | None = None) -> None:
        """Measures the layers whose optimizers have all stepped, or else all. Their copies go before the next batch."""
        if optimizer is not None:
            self.stepped |= weights_of(optimizer)
        for number, (weights, before) in list(self.before.items()):
            if optimizer is None or self.stepped.issuperset(map(id, weights)):
                changes = (old.sub_(new.to(old)) for old, new in zip(before, pieces(weights), strict=True))
                self.sums[number]["update"] = squares(changes)
                del self.before[number]
