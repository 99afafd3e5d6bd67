"""Lets a run save when the process is told to end. Python itself does that only for Ctrl-C."""

import os
import signal
import threading
from types import FrameType

SIGNALS = (signal.SIGTERM, signal.SIGHUP)
_holders: set["SavesFirst"] = set()


def _exit(number: int, _frame: FrameType | None) -> None:
    if not _holders:  # the last one ended on another thread, which cannot set a handler
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    raise SystemExit(128 + number)


def _replace_handlers(old: object, new: object) -> None:
    if threading.current_thread() is threading.main_thread():
        for number in SIGNALS:
            if signal.getsignal(number) is old:
                signal.signal(number, new)  # type: ignore[arg-type]


class SavesFirst:
    """Until end(), SIGTERM and SIGHUP raise SystemExit, unless they are ignored or have a handler of the user's."""

    def __init__(self) -> None:
        _holders.add(self)
        _replace_handlers(signal.SIG_DFL, _exit)

    def end(self) -> None:
        _holders.discard(self)
        if not _holders:
            _replace_handlers(_exit, signal.SIG_DFL)


os.register_at_fork(after_in_child=_holders.clear)
