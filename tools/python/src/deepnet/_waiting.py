"""Runs a long call on another thread, so that this one can show its messages and take an interrupt."""

import concurrent.futures
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from deepnet import _core

Result = TypeVar("Result")
POLL_SECONDS = 0.05


def _warn_at_caller(message: str) -> None:
    """Attributes the warning to the first frame outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


class _Screen:
    def __init__(self) -> None:
        self._drawn = 0  # the length of the line of progress
        in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
        _core.let_redraw(in_notebook or (sys.stderr is not None and sys.stderr.isatty()))

    def show_messages(self) -> None:
        for kind, text in _core.take_messages():
            if kind == "warning":
                _warn_at_caller(text)
            elif sys.stderr is not None:
                sys.stderr.write(text.rstrip("\n") + "\n" if kind == "note" else self._redrawn(text))
                sys.stderr.flush()

    def _redrawn(self, line: str) -> str:
        blanked, self._drawn = line.ljust(self._drawn), len(line)
        return f"\r{blanked}" + ("" if line else "\r")


def _has_ended(future: Future[Result]) -> bool:
    try:
        future.exception(POLL_SECONDS)
    except concurrent.futures.TimeoutError:
        return False
    return True


def _let_it_save(future: Future[Result], screen: _Screen) -> None:
    """A thread cannot be killed, so further interrupts change nothing."""
    while True:
        try:
            ended = _has_ended(future)
            screen.show_messages()
            if ended:
                return
        except (KeyboardInterrupt, SystemExit, Warning, OSError):
            continue


def wait_for(work: Callable[[_core.Call], Result], worker: ThreadPoolExecutor | None = None) -> Result:
    """Returns work(call). An interrupt stops the call, waits for it to save, and is then raised."""
    if worker is None:
        with ThreadPoolExecutor(1, "deepnet") as worker:
            return wait_for(work, worker)
    screen, call = _Screen(), _core.Call()
    future = worker.submit(work, call)
    try:
        while not _has_ended(future):
            screen.show_messages()
        screen.show_messages()
    except BaseException as interrupt:
        call.stop()
        _let_it_save(future, screen)
        if isinstance(future.exception(), Exception):
            raise interrupt from future.exception()
        raise
    return future.result()
