"""Logs a PyTorch training loop to a run folder."""

import atexit
import os
import time
import warnings
import weakref
from pathlib import Path
from types import TracebackType
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_post_hook

from deepnet import _core
from deepnet._core import Error, UsageError
from deepnet._keywords import PathLike
from deepnet._results import Diagnosis
from deepnet.torch._layers import Layers, count_in, find_layers, has_dropout, require_whole, unwrapped
from deepnet.torch._passes import Passes
from deepnet.torch._processes import Processes
from deepnet.torch._rows import LoggedStep, to_host
from deepnet.torch._scheme import scheme_name
from deepnet.torch._taps import Taps
from deepnet.torch._weights import LossScale, Weights

ORDER = "call step once for each update, after its last backward pass and before the optimizer's step"
_open: "weakref.WeakSet[Watcher]" = weakref.WeakSet()


def _number(name: str, value: Tensor | float) -> Tensor | float:
    if not isinstance(value, Tensor):
        return float(value)
    if value.numel() != 1:
        raise UsageError(f"{name} must be one number, not a tensor of shape {tuple(value.shape)}")
    return value.detach().reshape(()).clone()


class Watcher:
    """What watch() returns. It finishes on leaving a `with` block, when it is dropped, and when Python ends."""

    path: Path | None = None
    """The run folder. Only the first process of a group has one."""
    diagnosis: Diagnosis | None = None
    """Of the whole run, once it has finished."""
    finished = True

    def __init__(
        self,
        model: nn.Module,
        layers: Layers | None,
        save_dir: PathLike | None,
        log_interval: int,
        batch_first: bool | None,
        overwrite: bool,
        start_step: int,
    ) -> None:
        if not isinstance(log_interval, int) or log_interval < 1:
            raise UsageError(f"log_interval must be a whole number from 1, not {log_interval!r}")
        if not isinstance(start_step, int) or start_step < 0:
            raise UsageError(f"start_step must be a whole number from 0, not {start_step!r}")
        self._model = unwrapped(model)
        require_whole(self._model)
        self._layers = find_layers(self._model, layers)
        if not any(True for layer in self._layers for _ in layer.module.parameters()):
            raise UsageError("the layers have no weights")
        self._taps = Taps(self._model, self._layers, batch_first)
        self._dropout = has_dropout(self._model)
        self._interval, self._first, self._step = log_interval, start_step + 1, start_step

        # As when a notebook's cell is run again.
        for other in list(_open):
            if other._model is self._model or (save_dir is not None and other.path == Path(save_dir).absolute()):
                other._close(interrupted=True)
        self._processes = Processes()
        self._run = None
        if self._processes.rank == 0:
            counts = count_in(self._layers, "encoder"), count_in(self._layers, "decoder")
            name, scheme = type(self._model).__name__, scheme_name(self._model)
            folder = os.fsencode(save_dir or "")
            self._run = _core.WatchedRun(folder, name, *counts, scheme, self._dropout, overwrite, start_step)
            self.path = Path(os.fsdecode(self._run.path()))

        self._rows: list[dict[str, Tensor | float]] = []  # not yet written
        self._logged: tuple[Weights, dict[str, Any]] | None = None  # the last of those, if its layers are logged
        self._passes, self._scale, self._listening = Passes(self._taps), LossScale(), False
        self._groups: weakref.WeakKeyDictionary[torch.optim.Optimizer, list[int]] = weakref.WeakKeyDictionary()
        self._optimizer = ""
        self._updates = 0  # by an optimizer, since the last step
        self._began = self._last_time = time.perf_counter()
        self._pid = os.getpid()
        hear = weakref.WeakMethod(self._after_update)
        self._hook = register_optimizer_step_post_hook(
            torch.compiler.disable(lambda optimizer, *_: (method := hear()) and method(optimizer))
        )
        self.finished = False
        _open.add(self)
        self._listen_if_due()

    def step(self, loss: Tensor | float) -> None:
        """Call it once for each update: after the last backward pass, and before clipping and the optimizer's step."""
        if self.finished:
            raise Error("this watcher has finished")
        loss = _number("the loss", loss)
        try:
            if self._logged:
                self._write(is_last=False)
            if self._listening:
                self._logged = self._measure(self._passes, self._scale)
        except BaseException:
            self._close(interrupted=True)
            raise
        now = time.perf_counter()
        self._rows.append({"loss": loss, "seconds": now - self._last_time, "elapsed": now - self._began})
        self._step, self._last_time, self._updates = self._step + 1, now, 0
        self._listen_if_due()

    def padding(self, *masks: Tensor) -> None:
        """Before a forward pass whose masks do not show it: [batch, length] for each stack, True at padding."""
        stacks = self._taps.padding.stacks
        if len(masks) != len(stacks) or any(mask.dtype != torch.bool for mask in masks):
            raise UsageError(f"padding takes a tensor of bools for each stack: {', '.join(stacks)}")
        self._taps.padding.told = dict(zip(stacks, masks, strict=True))

    def validated(self, loss: Tensor | float) -> None:
        """Logs a validation loss, of the weights after the last update."""
        if self._rows:
            self._rows[-1]["valid_loss"] = _number("the validation loss", loss)

    def finish(self) -> Diagnosis | None:
        """Writes what is left and the summary, and leaves the model as it was. Returns the diagnosis."""
        self._close(interrupted=False)
        return self.diagnosis

    def __enter__(self) -> "Watcher":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._close(interrupted=kind is not None)

    def __del__(self) -> None:
        self._close(interrupted=True)

    def _listen_if_due(self) -> None:
        """The first updates tell most, so updates 1, 2, 4, 8 and so on are logged until the interval."""
        step = self._step + 1
        if step == self._first or step % self._interval == 0 or (step < self._interval and step.bit_count() == 1):
            self._passes.listen()
            self._scale.listen()
            self._listening = True

    def _stop_listening(self) -> None:
        self._passes.stop()
        self._scale.stop()
        self._listening = False

    def _measure(self, passes: Passes, scaler: LossScale) -> tuple[Weights, dict[str, Any]]:
        self._stop_listening()
        require_whole(self._model)
        if self._updates and self._step + 1 == self._first:
            raise Error(f"the optimizer has stepped already; {ORDER}")
        scale = scaler.factor(next(self._model.parameters()).device)
        weights = Weights(self._model, self._layers, scale, scaler.unscaled)
        if weights.whole_gradient is None:
            raise Error(f"no weight has a gradient; {ORDER}")
        step = self._step + 1
        replays = self._dropout and (step == self._first or step % self._interval == 0)
        without_dropout = passes.replay_without_dropout() if replays else None
        passes.call = None  # it holds the batch
        return weights, {
            "outputs": [sums.values for sums in passes.layers],
            "predictions": [sums.values for sums in passes.predictions],
            "without_dropout": None if without_dropout is None else list(without_dropout),
            "scale": scale,
            "whole_gradient": weights.whole_gradient,
            "weights": weights.sums,
        }

    def _after_update(self, optimizer: torch.optim.Optimizer) -> None:
        """Any optimizer in the process calls this."""
        if optimizer not in self._groups or self._logged:
            ours = {id(weight) for layer in self._layers for weight in layer.module.parameters()}
            groups = enumerate(optimizer.param_groups)
            self._groups[optimizer] = [i for i, group in groups if not ours.isdisjoint(map(id, group["params"]))]
        if not self._groups[optimizer]:
            return
        self._updates += 1
        self._optimizer = type(optimizer).__name__
        rates = [rate for i in self._groups[optimizer] if (rate := optimizer.param_groups[i].get("lr")) is not None]
        if self._rows and rates:  # to compare tensors would wait for the device
            on_host = not any(isinstance(rate, Tensor) for rate in rates)
            self._rows[-1]["lr"] = _number("the rate", max(rates) if on_host else rates[0])
        if self._logged:
            self._logged[0].moved(optimizer)

    def _write(self, is_last: bool) -> None:
        rows, logged, self._rows, self._logged = self._rows, self._logged, [], None
        if logged:
            logged[0].moved()
        own = to_host({"rows": rows, "sums": logged and logged[1]})
        gathered = self._processes.gather(self._step, own, is_last)
        if self._run is None:
            return
        for row, *others in zip(*(one["rows"] for one in gathered), strict=True):
            row["loss"] = (row["loss"] + sum(other["loss"] for other in others)) / len(gathered)
        if logged:
            step = LoggedStep([one["sums"] for one in gathered], self._processes.count)
            layers = [step.layer(number) for number in range(len(self._layers))]
            if self._step == self._first:  # later, a loop may skip an update on purpose
                self._check(layers, step.overflowed or is_last or self._updates > 0)
            self._run.write_layers(self._step, layers)
            own["rows"][-1] |= step.metrics()
        self._run.note_optimizer(self._optimizer)
        self._run.write_metrics(self._step - len(rows) + 1, own["rows"])

    def _check(self, layers: list[dict[str, float]], may_stand_still: bool) -> None:
        learning = [layer for layer in layers if layer.get("grad_norm", 0) > 0]
        if learning and not may_stand_still and not any(layer["update_norm"] for layer in learning):
            raise Error(f"the weights did not change between two steps; {ORDER}")
        if learning and not any("output_rms" in layer for layer in layers):
            message = (
                "the layers' outputs were not seen, since the model never calls them; only their weights are logged"
            )
            warnings.warn(message, stacklevel=4)

    def _close(self, interrupted: bool) -> None:
        if self.finished or os.getpid() != self._pid:
            return
        self.finished = True
        _open.discard(self)
        self._hook.remove()
        self._stop_listening()
        try:
            if self._rows:
                self._write(is_last=True)
            reply = self._run and self._run.finish(interrupted)
            self.diagnosis = Diagnosis(reply) if reply else None
        finally:
            self._run = None  # which frees the folder


def watch(
    model: nn.Module,
    layers: Layers | None = None,
    save_dir: PathLike | None = None,
    *,
    log_interval: int = 50,
    batch_first: bool | None = None,
    overwrite: bool = False,
    start_step: int = 0,
) -> Watcher:
    """Logs a model's training to a run folder, for report and diagnose. Call the watcher's step at each update.

    layers: a list of modules, or a dict of two for "encoder" and "decoder". By default it finds them.
    save_dir: the run folder; a new one under runs/ by default.
    log_interval: updates between logs of every layer. Before the first of those, it logs updates 1, 2, 4 and so on.
    batch_first: whether a layer's output is [batch, length, width]. By default it asks the layer's attention.
    overwrite: whether to replace a watched run that is in the folder.
    start_step: the updates made so far, to go on with the run that is in the folder.
    """
    return Watcher(model, layers, save_dir, log_interval, batch_first, overwrite, start_step)


@atexit.register
def _close_all() -> None:
    for watcher in list(_open):
        watcher._close(interrupted=True)
