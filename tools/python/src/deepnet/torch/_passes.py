"""Measures the forward and backward passes of one update."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _pytree

from deepnet.torch import _figures
from deepnet.torch._layers import outside
from deepnet.torch._taps import Arguments, Taps, undisturbed
from deepnet.torch._wrapper import Wrapper, switch


class _AddInBackward(torch.autograd.Function):
    """The identity, which gives a sink read(gradient, *kept) as its gradient. Unlike a hook, it can be compiled."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, sink: Tensor, read: Callable[..., Tensor], *kept: Tensor) -> Tensor:
        ctx.save_for_backward(*kept)
        ctx.read = read
        return x.clone()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        kept = ctx.saved_tensors
        return gradients[0], ctx.read(gradients[0], *kept), None, *(None for _ in kept)


class _Sums:
    """They grow in the backward pass. So a recomputed layer counts once, and a validation not at all."""

    names: tuple[str, ...]

    def reset(self, like: Tensor) -> None:
        self.sink = torch.zeros(len(self.names), dtype=_figures.wide(like), device=like.device, requires_grad=True)
        self.sink.grad = torch.zeros_like(self.sink)

    @property
    def values(self) -> Tensor:
        assert self.sink.grad is not None
        return self.sink.grad

    def add(self, sums: Tensor) -> None:
        self.values[: len(sums)] += sums.to(self.sink.device)

    def add_in_backward(self, x: Tensor, read: Callable[..., Tensor], *kept: Tensor) -> Tensor:
        if torch.compiler.is_compiling():
            return _AddInBackward.apply(x, self.sink.to(x.device), read, *kept)
        x.register_hook(lambda gradient: None if gradient is None else self.add(read(gradient.detach(), *kept)))
        return x


def _is_frozen(layer: nn.Module) -> bool:
    return not any(weight.requires_grad for weight in layer.parameters())


class _LayerSums(_Sums):
    names = _figures.LAYER_SUMS

    def __init__(self, model: nn.Module, layer: nn.Module) -> None:
        self.model, self.layer = model, layer

    def hear(self, x: Tensor, real: Tensor | None, batch_first: bool) -> Tensor:
        if torch.is_grad_enabled() and (x.requires_grad or torch.compiler.is_compiling()):
            laid_out = [] if real is None else [real if batch_first else real.T]
            return self.add_in_backward(x, _figures.layer_sums, _figures.output_sums(x, real, batch_first), *laid_out)
        # No gradient comes back to a frozen layer that has only frozen ones below it.
        if not torch.compiler.is_compiling() and self.model.training and _is_frozen(self.layer):
            self.add(_figures.output_sums(x, real, batch_first))
        return x


def _read_batch_first(gradient: Tensor, logits: Tensor) -> Tensor:
    return _figures.prediction_sums(_figures.sample_of(gradient), logits)


def _read_length_first(gradient: Tensor, logits: Tensor) -> Tensor:
    return _read_batch_first(gradient.transpose(0, 1), logits)


class _PredictionSums(_Sums):
    """Of a module whose output may be the logits."""

    names = _figures.PREDICTION_SUMS

    def __init__(self, batch_first: bool) -> None:
        self.batch_first = batch_first

    def around(self, forward: Callable[..., Any], args: Arguments, kwargs: Mapping[str, object]) -> object:
        x = forward(*args, **kwargs)
        if not (isinstance(x, Tensor) and x.requires_grad and x.ndim in (2, 3) and x.shape[-1] > 1 and x.numel()):
            return x
        if self.batch_first or x.ndim == 2:
            return self.add_in_backward(x, _read_batch_first, _figures.sample_of(x.detach()).clone())
        return self.add_in_backward(x, _read_length_first, _figures.sample_of(x.detach().transpose(0, 1)).clone())


class Passes:
    def __init__(self, taps: Taps) -> None:
        self.taps, model = taps, taps.model
        self.layers = [_LayerSums(model, layer.module) for layer in taps.layers]
        # The logits come from the last Linear, or, as when that is the embedding's matrix, from the model itself.
        heads = [*[module for module in outside(model, taps.layers) if isinstance(module, nn.Linear)][-1:], model]
        self.predictions = [_PredictionSums(taps.taps[-1].batch_first) for _ in heads]
        self.wrappers = [
            Wrapper(head, "forward", sums.around) for head, sums in zip(heads, self.predictions, strict=True)
        ]
        self.wrappers.append(Wrapper(model, "forward", self._keep_call))
        self.call: tuple[Arguments, Mapping[str, object], bool, torch.dtype] | None = None

    def listen(self) -> None:
        like = next(self.taps.model.parameters())
        self.device_type = like.device.type
        for sums in (*self.layers, *self.predictions):
            sums.reset(like)
        self.taps.attach([sums.hear for sums in self.layers])
        switch(self.wrappers, on=True)

    def stop(self) -> None:
        switch(self.wrappers, on=False)
        self.taps.detach()

    def _keep_call(self, forward: Callable[..., Any], args: Arguments, kwargs: Mapping[str, object]) -> object:
        if torch.is_grad_enabled():
            autocast = torch.is_autocast_enabled(self.device_type)
            self.call = args, kwargs, autocast, torch.get_autocast_dtype(self.device_type)
        return forward(*args, **kwargs)

    def replay_without_dropout(self) -> Tensor | None:
        """OUTPUT_SUMS of each layer on the last batch. Dropout's noise tells tokens apart, however alike they are."""
        if self.call is None:
            return None
        args, kwargs, autocast, dtype = self.call
        plain = Tensor | int | float | str | None
        if not all(isinstance(leaf, plain) for leaf in _pytree.tree_leaves((args, kwargs))):
            return None  # such as a cache, which a second pass would change
        sums = torch.zeros_like(self.layers[0].values[: len(_figures.OUTPUT_SUMS)]).repeat(len(self.layers), 1)

        def listener(row: Tensor) -> Callable[[Tensor, Tensor | None, bool], Tensor]:
            def hear(x: Tensor, real: Tensor | None, batch_first: bool) -> Tensor:
                row.add_(_figures.output_sums(x, real, batch_first).to(row.device))
                return x

            return hear

        self.taps.attach([listener(row) for row in sums])
        try:
            with undisturbed(self.taps.model), torch.no_grad(), torch.autocast(self.device_type, dtype, autocast):
                self.taps.model.forward(*args, **kwargs)
        except Exception as error:  # the user's run matters more than this figure
            warnings.warn(f"deepnet could not run the model without dropout: {error}", stacklevel=4)
            return None
        finally:
            self.taps.detach()
        return sums
