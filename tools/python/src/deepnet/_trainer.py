"""Training, one update at a time."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from deepnet import _core
from deepnet._keywords import flags_of, words
from deepnet._model import Model, open_model
from deepnet._waiting import wait_for

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from deepnet._flags import TrainFlags


class Trainer(Model):
    """The run of deepnet.train, with a pause after each update in which to look at the model or change it.

        with deepnet.Trainer(max_update=100) as trainer:
            for row in trainer:
                print(row["step"], row["loss"])

    Leaving the `with` block saves the run, also at an interrupt. After that, the weights are the saved ones.
    """

    @flags_of("train")
    def __init__(self, **flags: Unpack[TrainFlags]) -> None:
        """Reads the data and builds the model. It takes the keywords of deepnet.train."""
        keywords = words(flags)
        self._worker = ThreadPoolExecutor(1, "deepnet")  # the same thread for each step, with its working memory
        self._run = wait_for(lambda call: _core.SteppedRun(call, keywords), self._worker)
        self._folder = Path(os.fsdecode(self._run.folder()))
        super().__init__(self._run, self._folder)
        self._is_as_stored = False

    def step(self) -> dict[str, float] | None:
        """Makes one update, and returns its row of `metrics`. Returns None once the run has finished or diverged."""
        row = wait_for(lambda _call: self._run.step(), self._worker)
        if row is None:
            return None
        return {name: math.nan if value is None else value for name, value in json.loads(row).items()}

    def finish(self) -> None:
        """Saves the run and writes its summary. One that had updates left counts as interrupted, and can be resumed."""
        if not self._run.is_open():
            return
        _summary, self._text = wait_for(lambda _call: self._run.finish(), self._worker)
        self._loaded, self._is_as_stored = open_model(self._folder, {}, self._text)._loaded, True

    def __iter__(self) -> Iterator[dict[str, float]]:
        """Makes the remaining updates."""
        return iter(self.step, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.finish()
