"""watch, for the Trainer of transformers."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from torch import Tensor
from transformers import TrainerCallback

from deepnet._core import Error
from deepnet._keywords import PathLike
from deepnet.torch._watch import Watcher, watch
from deepnet.torch._wrapper import MethodWrapper


class WatchCallback(TrainerCallback):
    """Logs the training to save_dir, by default output_dir/deepnet. The other keywords are those of watch."""

    watcher: Watcher | None = None

    def __init__(self, save_dir: PathLike | None = None, **options: Any) -> None:
        self._save_dir, self._options = save_dir, options
        self._losses: list[Tensor] = []
        # A callback is given neither the loss nor the gradients before they are clipped. The backward pass has both.
        self._wrapper = MethodWrapper(Accelerator, "backward", self._backward)

    def on_train_begin(self, args: Any, state: Any, control: Any, **objects: Any) -> None:
        if args.deepspeed or args.fsdp:
            raise Error("DeepSpeed and FSDP shard the gradients, so their norms cannot be measured")
        if args.n_gpu > 1:
            raise Error("on several GPUs one process runs copies of the layers, which cannot be measured; use torchrun")
        options = {"save_dir": self._save_dir or Path(args.output_dir, "deepnet"), "start_step": state.global_step}
        options |= self._options | ({"overwrite": False} if state.global_step else {})
        self.watcher = watch(objects["model"], **options)

    def on_step_begin(self, args: Any, state: Any, control: Any, **objects: Any) -> None:
        self._losses = []
        self._wrapper.put_on()

    def _backward(self, backward: Callable[..., object], args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
        backward(*args, **kwargs)
        accelerator, loss = args[0], args[1] if len(args) > 1 else kwargs["loss"]
        self._losses.append(loss.detach() / accelerator.gradient_accumulation_steps)
        if accelerator.sync_gradients:
            self._wrapper.take_off()
            if self.watcher and not self.watcher.finished:
                self.watcher.step(sum(self._losses[1:], self._losses[0]))

    def on_evaluate(self, args: Any, state: Any, control: Any, **objects: Any) -> None:
        if self.watcher and "eval_loss" in objects["metrics"]:
            self.watcher.validated(objects["metrics"]["eval_loss"])

    def on_train_end(self, args: Any, state: Any, control: Any, **objects: Any) -> None:
        self._wrapper.take_off()
        if self.watcher:
            self.watcher.finish()
