"""The array that model.weights[name] gives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]


def _plain(value: Any) -> Any:
    return value.view(np.ndarray) if isinstance(value, TensorCopy) else value


class TensorCopy(np.ndarray[Any, np.dtype[np.float32]]):
    """A copy of a model's tensor, which later updates do not change.

    Assigning to it or to a part of it, and operators such as *=, change the model too. To all else it is read-only.
    """

    _whole: Array | None = None  # what it is a view of, unless it has memory of its own
    _read: Callable[[], Array]
    _write: Callable[[Array], None]

    @classmethod
    def of(cls, read: Callable[[], Array], write: Callable[[Array], None]) -> TensorCopy:
        whole = read()
        copy = whole.view(cls)
        copy._whole, copy._read, copy._write = whole, read, write
        copy.flags.writeable = False
        return copy

    def __array_finalize__(self, source: Any) -> None:
        whole = getattr(source, "_whole", None)
        if whole is not None and np.may_share_memory(_plain(self), whole):
            self._whole, self._read, self._write = whole, source._read, source._write

    def _change(self, change: Callable[[Array], object]) -> None:
        own = _plain(self)
        if self._whole is None:
            change(own)
            return
        self._whole[...] = self._read()  # so that the rest of the tensor is not put back as it was
        own.flags.writeable = True
        change(own)
        self._write(self._whole)

    def __setitem__(self, key: Any, values: Any) -> None:
        given = np.array(values)
        self._change(lambda own: own.__setitem__(key, given))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        call = getattr(ufunc, method)
        outputs = inputs[:1] if method == "at" else keywords.pop("out", ())
        if len(outputs) != 1 or not isinstance(outputs[0], TensorCopy):
            out = {"out": tuple(map(_plain, outputs))} if outputs and method != "at" else {}
            return call(*map(_plain, inputs), **keywords, **out)
        others = [one if one is outputs[0] or not isinstance(one, TensorCopy) else np.array(one) for one in inputs]
        outputs[0]._change(
            lambda own: call(
                *(own if one is outputs[0] else one for one in others),
                **keywords,
                **({} if method == "at" else {"out": own}),
            )
        )
        return outputs[0]

    def __repr__(self) -> str:
        return repr(_plain(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.array(self).__reduce_ex__(protocol)
