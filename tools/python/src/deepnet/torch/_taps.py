"""Shows each layer's output, with its padding, to a listener."""

import inspect
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from deepnet._core import Error
from deepnet.torch._layers import Layer, unwrapped
from deepnet.torch._padding import Padding
from deepnet.torch._wrapper import Wrapper, switch

Listener = Callable[[Tensor, Tensor | None, bool], Tensor]
"""Takes an output, its real tokens [batch, length] if it has tokens, and batch_first. Gives what the layer returns."""
Arguments = tuple[Any, ...]


def is_batch_first(layer: nn.Module) -> bool:
    """PyTorch's own attention says so, and by default is not. Other layers nearly always are."""
    said = (getattr(part, "batch_first", None) for part in layer.modules())
    return next((value for value in said if isinstance(value, bool)), True)


def _argument_names(module: nn.Module) -> list[str]:
    return list(inspect.signature(type(unwrapped(module)).forward).parameters)[1:]


def _by_name(names: list[str], args: Arguments, kwargs: Mapping[str, object]) -> dict[str, object]:
    # PyTorch 2.6 cannot compile a zip of unequal lengths.
    return {**{name: args[i] for i, name in enumerate(names[: len(args)])}, **kwargs}


class _LayerTap:
    def __init__(self, layer: Layer, padding: Padding, batch_first: bool | None) -> None:
        self.stack, self.padding = layer.stack, padding
        self.names = _argument_names(layer.module)
        self.batch_first = is_batch_first(layer.module) if batch_first is None else batch_first
        self.listener: Listener

    def around(self, forward: Callable[..., Any], args: Arguments, kwargs: Mapping[str, object]) -> object:
        output = forward(*args, **kwargs)
        x = output[0] if isinstance(output, (tuple, list)) else output
        if not isinstance(x, Tensor):
            raise Error(
                f"a layer returned a {type(x).__name__}; it must return a tensor, or a tuple that starts with one"
            )
        if x.is_nested:  # as in the validation of an nn.Transformer
            return output
        real = None
        if x.ndim == 3:
            rows = x if self.batch_first else x.transpose(0, 1)
            real = self.padding.real(self.stack, _by_name(self.names, args, kwargs), rows, self.batch_first)
        heard = self.listener(x, real, self.batch_first)
        if heard is x:
            return output
        return type(output)([heard, *output[1:]]) if isinstance(output, (tuple, list)) else heard


class Taps:
    """It is on the model only between attach() and detach()."""

    def __init__(self, model: nn.Module, layers: list[Layer], batch_first: bool | None) -> None:
        self.model, self.layers = model, layers
        self.padding = Padding(model, list(dict.fromkeys(layer.stack for layer in layers)))
        self.names = _argument_names(model)
        self.taps = [_LayerTap(layer, self.padding, batch_first) for layer in layers]
        self.wrappers = [
            Wrapper(layer.module, "forward", tap.around) for layer, tap in zip(layers, self.taps, strict=True)
        ]
        self.wrappers.append(Wrapper(model, "forward", self._around_model))

    def attach(self, listeners: Sequence[Listener]) -> None:
        for tap, listener in zip(self.taps, listeners, strict=True):
            tap.listener = listener
        switch(self.wrappers, on=True)

    def detach(self) -> None:
        switch(self.wrappers, on=False)
        self.padding.of_model = {}

    def _around_model(self, forward: Callable[..., Any], args: Arguments, kwargs: Mapping[str, object]) -> object:
        self.padding.see_model_call(_by_name(self.names, args, kwargs))
        return forward(*args, **kwargs)


@contextmanager
def undisturbed(model: nn.Module) -> Iterator[None]:
    """For passes without dropout that leave no trace in the model's modes, attributes and buffers, or in the RNG."""
    attributes = [(module, dict(vars(module)), dict(module._buffers)) for module in model.modules()]
    buffers = [(buffer, buffer._version, buffer.clone()) for buffer in model.buffers()]
    generators = random.getstate(), np.random.get_state()
    devices = {weight.device for weight in model.parameters() if weight.device.type != "cpu"}
    fast_path = torch.backends.mha.get_fastpath_enabled()
    try:
        torch.backends.mha.set_fastpath_enabled(False)  # it would skip the layers' own forward
        with (
            torch.random.fork_rng(devices, device_type=next(iter(devices)).type if devices else "cuda"),
            torch.compiler.set_stance("force_eager"),
        ):
            model.eval()
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fast_path)
        for module, own, own_buffers in attributes:
            for now, before in ((vars(module), own), (module._buffers, own_buffers)):
                now.clear()
                now.update(before)
        for buffer, version, values in buffers:
            if buffer._version != version:
                buffer.data.copy_(values)
        random.setstate(generators[0])
        np.random.set_state(generators[1])
