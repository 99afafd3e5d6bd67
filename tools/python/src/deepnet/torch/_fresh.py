"""Measures the quantities of the depth laws on one fresh model."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from deepnet._core import UsageError
from deepnet.torch._figures import output_sums, pieces, squares
from deepnet.torch._layers import Layer, count_in, outside
from deepnet.torch._taps import Arguments, Taps
from deepnet.torch._wrapper import Wrapper, switch

Measured = tuple[dict[str, float], list[float], list[float]]
"""The quantities by name, and each layer's fc2 gradient and token similarity."""


@dataclass(frozen=True)
class Rate:
    """Of one weight."""

    factor: float
    epsilon: float


def _rms(x: Tensor) -> float:
    return math.sqrt(float(squares(pieces([x.detach()]))) / x.numel())


def _is_norm(module: nn.Module) -> bool:
    return "Norm" in type(module).__name__


def _skip_weight(x: Tensor, z: Tensor) -> float:
    """α in z = αx + f(x): the mean of ∂z/∂x's diagonal, to which a random f adds next to nothing."""
    if x.shape != z.shape or not (x.requires_grad and z.requires_grad):
        return 1
    probe = torch.randn_like(z)
    [back] = torch.autograd.grad(z, x, probe, retain_graph=True, allow_unused=True)
    alpha = 0 if back is None else float((back * probe).sum() / probe.square().sum())
    return alpha if alpha > 0.5 else 1  # otherwise x is not on the skip path


class FreshModel:
    """`loss` must give the same batch at each call, and the model must be in evaluation mode."""

    def __init__(
        self, model: nn.Module, layers: list[Layer], loss: Callable[[], Tensor], batch_first: bool | None
    ) -> None:
        self.model, self.layers, self.loss = model, layers, loss
        self.taps = Taps(model, layers, batch_first)
        self.similarities = [math.nan] * len(layers)
        self.last_matrices: dict[int, Tensor] = {}
        self.norm_calls: list[tuple[Tensor, Tensor]] = []  # the inputs and outputs of the last layer's
        self.last_output: Tensor | None = None
        self.final_output: Tensor | None = None
        self.real: Tensor | None = None
        self.wrappers: list[Wrapper] = []
        for is_inside, modules in (True, layers[-1].module.modules()), (False, outside(model, layers)):
            self.wrappers += [
                Wrapper(m, "forward", partial(self._around_norm, is_inside)) for m in modules if _is_norm(m)
            ]
        for number, layer in enumerate(layers):
            for part in layer.module.modules():
                if isinstance(weight := getattr(part, "weight", None), Tensor) and weight.ndim == 2:
                    self.wrappers.append(Wrapper(part, "forward", partial(self._around_matrix, number, weight)))

    def _hear(self, number: int, x: Tensor, real: Tensor | None, batch_first: bool) -> Tensor:
        if real is not None and torch.is_grad_enabled():
            _, _, cosines, sentences = output_sums(x, real, batch_first)
            self.similarities[number] = float(cosines / sentences)
        if number == len(self.layers) - 1:
            self.last_output, self.real = x, real if batch_first or real is None else real.T
        return x

    def _around_matrix(
        self, number: int, weight: Tensor, forward: Callable[..., Any], args: Arguments, kwargs: Mapping[str, object]
    ) -> object:
        self.last_matrices[number] = weight
        return forward(*args, **kwargs)

    def _around_norm(
        self, is_inside: bool, forward: Callable[..., Any], args: Arguments, kwargs: Mapping[str, object]
    ) -> object:
        output = forward(*args, **kwargs)
        if not (args and isinstance(args[0], Tensor) and isinstance(output, Tensor)):
            return output
        if is_inside:
            self.norm_calls.append((args[0], output))
        elif self.last_output is not None and args[0].is_set_to(self.last_output):
            self.final_output = output
        return output

    def _run(self) -> tuple[Tensor, Tensor]:
        """The loss, and the real tokens of the last stack's output."""
        self.norm_calls, self.last_output, self.final_output = [], None, None
        self.taps.attach([partial(self._hear, number) for number in range(len(self.layers))])
        switch(self.wrappers, on=True)
        try:
            loss = self.loss()
        finally:
            switch(self.wrappers, on=False)
            self.taps.detach()
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise UsageError(f"loss(model) must return a tensor of one number, not this {type(loss).__name__}")
        if self.last_output is None:
            raise UsageError("loss(model) did not call the last layer of the model that it was given")
        return loss, self._real(self.last_output if self.final_output is None else self.final_output)

    def _real(self, x: Tensor) -> Tensor:
        return x.detach().clone() if self.real is None or x.shape[:2] != self.real.shape else x.detach()[self.real]

    def _norm_input(self) -> dict[str, float]:
        if self.final_output is not None and self.last_output is not None:
            return {"norm_input": _rms(self._real(self.last_output))}
        if len(self.norm_calls) < 2:
            return {}
        (_, x), (z, _) = self.norm_calls[-2:]
        return {"norm_input": _rms(self._real(z)) / _skip_weight(x, z)}

    @torch.no_grad()
    def _change(self, steps: list[tuple[Tensor, Tensor]], rate: float, before: Tensor) -> float:
        originals = [weight.data for weight, _ in steps]
        for weight, step in steps:
            weight.data = weight.data - rate * step
        try:
            after = self._run()[1]
        finally:
            for (weight, _), original in zip(steps, originals, strict=True):
                weight.data = original
        if after.shape != before.shape:
            raise UsageError("loss(model) must use the same batch at each call; take the batch outside it")
        return _rms(after - before) / _rms(before)

    def _update(self, steps: list[tuple[Tensor, Tensor]], before: Tensor, guess: float) -> float:
        """The output's change for a rate of 1, from a step small enough to be linear, yet not lost in rounding."""
        wanted = 1e-6 if before.dtype == torch.float64 else 4e-3
        rate = wanted / guess
        for _ in range(8):
            change = self._change(steps, rate, before)
            if wanted / 3 < change < wanted * 3:
                return change / rate
            rate *= min(wanted / change, 1e3) if change > 0 else 1e3 if change == 0 else 1e-3
        return 0 if change == 0 else math.nan

    def measure(self, rates: Mapping[int, Rate], earlier: Mapping[str, float]) -> Measured:
        """`rates` is by the weights' ids. `earlier` is of a model like this one, and only saves passes."""
        loss, output = self._run()
        if not loss.requires_grad:
            raise UsageError("the loss has no gradient; do not detach it, or compute it under no_grad")
        values = self._norm_input()
        loss.backward()
        if not earlier and self._change([], 0, output) > 1e-4:
            raise UsageError("loss(model) must use the same batch at each call; take the batch outside it")

        gradients = []
        for number, layer in enumerate(self.layers):
            matrices = [weight for weight in layer.module.parameters() if weight.ndim == 2]
            fc2 = self.last_matrices.get(number, matrices[-1] if matrices else None)
            gradients.append(math.nan if fc2 is None or fc2.grad is None else math.sqrt(squares(pieces([fc2.grad]))))
        encoder_layers = count_in(self.layers, "encoder")
        values["grad_last"] = gradients[-1]
        if encoder_layers:
            values["encoder_grad_first"] = gradients[0]
        if encoder_layers < len(self.layers):
            values["grad_first"] = gradients[encoder_layers]
        if not math.isnan(self.similarities[-1]):
            values["token_similarity"] = self.similarities[-1]

        weights = dict.fromkeys(weight for layer in self.layers for weight in layer.module.parameters())
        moving = [(w, w.grad, rates[id(w)]) for w in weights if w.grad is not None and id(w) in rates]
        steps = {
            "sgd": [(weight, rate.factor * gradient) for weight, gradient, rate in moving],
            "adam": [
                (weight, rate.factor * gradient / (gradient.abs() + rate.epsilon)) for weight, gradient, rate in moving
            ],
        }
        for kind, of_all in steps.items():
            for name, chosen in (
                (f"update_{kind}", [s for s in of_all if s[0].ndim > 1]),
                (f"update_{kind}_all", of_all),
            ):
                guess = earlier.get(name, 0)
                values[name] = self._update(list(chosen), output, guess if 0 < guess < math.inf else 100)
        return values, gradients, self.similarities
