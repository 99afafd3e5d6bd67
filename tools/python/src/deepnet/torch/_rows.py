"""Turns the sums on the device into rows of the logs."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree

from deepnet._core import Error
from deepnet.torch._figures import LAYER_SUMS, OUTPUT_SUMS, PREDICTION_SUMS, wide

Figures = dict[str, float]


def to_host(tree: Any) -> Any:
    """The same tree with numbers and lists of them for its tensors, in one transfer."""
    leaves, shape = _pytree.tree_flatten(tree)
    tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    if not tensors:
        return tree
    like = next((tensor for tensor in tensors if tensor.device.type != "cpu"), tensors[0])
    on_device = [
        tensor.reshape(-1).to(like.device, wide(like)) for tensor in tensors if like.is_cpu or not tensor.is_cpu
    ]
    numbers = iter(torch.cat(on_device).tolist())

    def read(leaf: object) -> object:
        if not isinstance(leaf, Tensor):
            return leaf
        if leaf.is_cpu and not like.is_cpu:
            return leaf.tolist()
        return [next(numbers) for _ in range(leaf.numel())] if leaf.ndim else next(numbers)

    return _pytree.tree_unflatten([read(leaf) for leaf in leaves], shape)


def _pooled(names: tuple[str, ...], vectors: list[list[float]]) -> Figures:
    return dict(zip(names, map(sum, zip(*vectors, strict=True)), strict=True))


@dataclass
class LoggedStep:
    """From what each process has measured at one step."""

    of_processes: list[dict[str, Any]]
    processes: int

    def __post_init__(self) -> None:
        self.own = self.of_processes[0]
        whole = self.own["whole_gradient"]
        # The scaler skips such an update and lowers its scale, which is its way of working.
        self.overflowed = self.own["scale"] is not None and not math.isfinite(whole)
        for other in self.of_processes[1:]:
            if math.isfinite(whole) and not math.isclose(whole, other["whole_gradient"], rel_tol=1e-3):
                raise Error(
                    "the processes have different gradients, so these are sharded or not yet averaged; call step "
                    "after the last backward pass of an update, on a whole model"
                )

    def _over_processes(self, names: tuple[str, ...], key: str, number: int) -> Figures:
        return _pooled(names, [one[key][number] for one in self.of_processes if one[key]])

    def layer(self, number: int) -> Figures:
        sums = self._over_processes(LAYER_SUMS, "outputs", number)
        row = {f"{name}_norm": math.sqrt(value) for name, value in self.own["weights"][number].items()}
        if sums["numbers"]:
            row["output_rms"] = math.sqrt(sums["squares"] / sums["numbers"])
        if sums["sentences"]:
            row["token_similarity"] = sums["cosines"] / sums["sentences"]
        if sums["backward_passes"] and len(self.of_processes) == self.processes:
            # The loss that is trained on is the mean of the processes'.
            row["output_grad_norm"] = math.sqrt(sums["gradient_squares"]) / (self.own["scale"] or 1) / self.processes
        if self.own["without_dropout"]:
            sums = self._over_processes(OUTPUT_SUMS, "without_dropout", number)
            if sums["sentences"]:
                row["similarity_without_dropout"] = sums["cosines"] / sums["sentences"]
        if self.overflowed:
            row = {name: value for name, value in row.items() if "grad" not in name}
        return row

    def metrics(self) -> Figures:
        row = {} if self.overflowed else {"grad_norm": math.sqrt(self.own["whole_gradient"])}
        if self.own["scale"] is not None:
            row["loss_scale"] = self.own["scale"]
        for number in range(len(self.own["predictions"])):
            sums = self._over_processes(PREDICTION_SUMS, "predictions", number)
            if sums["counted"] >= max(8, 0.8 * sums["labelled"]) and not self.overflowed:
                return row | {
                    "blind_loss": sums["blind_nats"] / sums["counted"],
                    "input_gain": sums["gain"] / sums["counted"],
                }
        return row
