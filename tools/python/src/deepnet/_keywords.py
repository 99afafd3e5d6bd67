"""Turns keyword arguments into the words of flags, which the table of settings then parses."""

import inspect
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

from deepnet import _core

PathLike: TypeAlias = str | os.PathLike[str]
Scheme: TypeAlias = str | Callable[[_core.Tensor, _core.Sublayer], _core.Tensor]
Function = TypeVar("Function", bound=Callable[..., Any])


def _scheme_name(function: Callable[..., Any]) -> str:
    name = getattr(function, "__name__", "").strip("<>")
    if not name.isidentifier():  # it goes into the names of folders
        raise _core.UsageError(f"a scheme's function needs a __name__ that is an identifier, and {function!r} has none")
    return _core.add_function(name, function)


def _word(keyword: str, value: object) -> bytes:
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsencode(value)
    if callable(value) and keyword in ("scheme", "schemes"):
        return _scheme_name(value).encode()
    if isinstance(value, bool) or getattr(value, "dtype", None) == "bool":
        return b"true" if value else b"false"
    if hasattr(value, "__float__"):
        return str(value).encode()
    raise _core.UsageError(f"{keyword} cannot be a {type(value).__name__}")


def _items(value: object) -> Iterable[object]:
    if isinstance(value, Mapping):
        return [f"{key}={item}" for key, item in value.items()]
    is_one = isinstance(value, str | bytes | os.PathLike) or getattr(value, "ndim", None) == 0
    return value if isinstance(value, Iterable) and not is_one else [value]


def words(keywords: Mapping[str, object]) -> dict[str, list[bytes]]:
    """None stands for the default."""
    return {key: [_word(key, item) for item in _items(value)] for key, value in keywords.items() if value is not None}


def with_flags(settings: "list[_core.Setting]") -> Callable[[Function], Function]:
    """Lists the settings in a function's docstring and signature, for help() and for completion in a notebook."""

    def describe(function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = [one for one in signature.parameters.values() if one.kind != one.VAR_KEYWORD]
        lines = []
        for flag, keyword, _type, default, help_text, _group in settings:
            if flag.isupper():
                continue
            lines.append(keyword + (f" (default {default})" if default else ""))
            lines.append(textwrap.fill(help_text + ".", 100, initial_indent="    ", subsequent_indent="    "))
            if keyword not in signature.parameters:
                parameters.append(inspect.Parameter(keyword, inspect.Parameter.KEYWORD_ONLY, default=None))
        function.__doc__ = inspect.cleandoc(function.__doc__ or "") + "\n\nKeywords\n--------\n" + "\n".join(lines)
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return function

    return describe


def flags_of(command: str) -> Callable[[Function], Function]:
    return with_flags(_core.describe_commands()[command][2])
