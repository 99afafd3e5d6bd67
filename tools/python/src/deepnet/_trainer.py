"""Training, one update at a time."""

from __future__ import annotations

import json
import math
import os
import weakref
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from deepnet import _core
from deepnet._keywords import flags_of, words
from deepnet._model import Model, _run_in
from deepnet._signals import SavesFirst
from deepnet._waiting import wait_for

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from deepnet._flags import TrainFlags


def _save_if_forgotten(run: _core.SteppedRun, signals: SavesFirst, process: int) -> None:
    """For a trainer that is dropped, or is still open when Python ends."""
    try:
        if os.getpid() == process and run.is_open():
            run.save_run()
            run.close()
    finally:
        signals.end()


class Trainer(Model):
    """The run of deepnet.train, with a pause after each update in which to look at the model or change it.

        with deepnet.Trainer(max_update=100) as trainer:
            for row in trainer:
                print(row["step"], row["loss"])

    The step that ends the run saves it. So does leaving the `with` block, also at an interrupt. Its weights are always
    the latest, while deepnet.load gives those that validated best.
    """

    _is_trained_here = True

    @flags_of("train")
    def __init__(self, **flags: Unpack[TrainFlags]) -> None:
        """Reads the data and builds the model. It takes the keywords of deepnet.train."""
        keywords = words(flags)
        self._worker = ThreadPoolExecutor(1, "deepnet")  # the same thread for each step, with its working memory
        self._stepped = wait_for(lambda call: _core.SteppedRun(call, keywords), self._worker)
        scheme = flags.get("scheme") or getattr(flags.get("weights"), "_function", None)
        super().__init__(self._stepped, Path(os.fsdecode(self._stepped.folder())), scheme)
        self._is_as_stored = self._in_block = self._ran_to_end = False
        self._ending = weakref.finalize(self, _save_if_forgotten, self._stepped, SavesFirst(), os.getpid())

    def step(self) -> dict[str, float] | None:
        """Makes one update, and returns its row of `metrics`. Returns None once the run has finished or diverged."""
        if self._ran_to_end:
            return None
        try:
            row = wait_for(lambda _call: self._stepped.step(), self._worker)
        finally:
            self._run = self._run or _run_in(self.path)
            if not self._stepped.is_open():
                self._ending()
        if self._stepped.is_open() and not self._stepped.can_step():
            if self._in_block:
                self._save()  # and stay open, so that leaving the block saves later changes to the weights
            else:
                self.finish()
                self._ran_to_end = True
        if row is None:
            return None
        return {name: math.nan if value is None else value for name, value in json.loads(row).items()}

    def _save(self) -> None:
        summary, self._text = wait_for(lambda _call: self._stepped.save_run(), self._worker)
        self._is_as_stored = json.loads(summary)["snapshot"] == "last" and not json.loads(summary)["weights_set_aside"]

    def finish(self) -> None:
        """Saves the run and writes its summary. One that had updates left counts as interrupted, and can be resumed.

        If it fails, as on a full disk, nothing is lost, and it can be called again.
        """
        if self._stepped.is_open():
            self._save()
            self._stepped.close()
        self._ending()

    def __iter__(self) -> Iterator[dict[str, float]]:
        """Makes the remaining updates."""
        return iter(self.step, None)

    def __enter__(self) -> Self:
        self._in_block = True
        return self

    def __exit__(self, *_exception: object) -> None:
        self.finish()
