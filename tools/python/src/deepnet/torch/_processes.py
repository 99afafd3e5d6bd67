"""Brings the sums of all data-parallel processes to the first.

They go through the group's store. A collective would hang a run in which one process has stopped, or does not watch.
"""

import itertools
import json
from datetime import timedelta
from typing import Any

import torch.distributed as dist

from deepnet._core import Error

_watchers = itertools.count()


class Processes:
    def __init__(self) -> None:
        in_group = dist.is_available() and dist.is_initialized()
        self.rank: int = dist.get_rank() if in_group else 0
        self.count: int = dist.get_world_size() if in_group else 1
        self._all_watch: bool | None = None
        if self.count > 1:
            self._store = dist.PrefixStore(f"deepnet/{next(_watchers)}", dist.distributed_c10d._get_default_store())
            self._store.add("watchers", 1)
            self._store.add("writers", int(self.rank == 0))

    def _send(self, step: int, own: Any, is_last: bool) -> None:
        try:
            if not self._store.add("writers", 0):
                raise Error("only the first process writes the run, so call watch there too, or there alone")
            self._store.set(f"{step}/{self.rank}", json.dumps(own))
        except dist.DistError:
            if not is_last:  # otherwise the first has ended without them
                raise

    def gather(self, step: int, own: Any, is_last: bool) -> list[Any]:
        """On the first process: its own figures, and those of the others if all watch. On the others, nothing."""
        if self.count == 1:
            return [own]
        if self.rank > 0:
            self._send(step, own, is_last)
            return []
        if self._all_watch is None:  # by now all have made a backward pass together
            self._all_watch = self._store.add("watchers", 0) == self.count
        if not self._all_watch:
            return [own]
        keys = [f"{step}/{rank}" for rank in range(1, self.count)]
        if is_last:
            try:
                self._store.wait(keys, timedelta(seconds=10))
            except RuntimeError:
                return [own]
        others = [json.loads(self._store.get(key)) for key in keys]
        for key in keys:
            self._store.delete_key(key)
        return [own, *others]
