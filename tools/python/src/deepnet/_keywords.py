"""Turns keyword arguments into the words of flags, which the table of settings then parses."""

import inspect
import json
import operator
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from deepnet import _core

PathLike: TypeAlias = str | os.PathLike[str]
Scheme: TypeAlias = str | Callable[[_core.Tensor, _core.Sublayer], _core.Tensor]
Texts: TypeAlias = Iterable[str | Iterable[int]]
Function = TypeVar("Function", bound=Callable[..., Any])


class Document(NamedTuple):
    """JSON in place of a file of this name."""

    name: str
    text: str


def ids_or_words(text: str | Iterable[int]) -> str | list[int]:
    return text if isinstance(text, str) else [operator.index(token) for token in text]


def texts_as_json(name: str, texts: Texts) -> str:
    try:
        if isinstance(texts, str | bytes | Mapping) or hasattr(texts, "columns"):  # as a DataFrame
            raise TypeError
        return json.dumps([ids_or_words(text) for text in texts])
    except TypeError:
        raise TypeError(f'{name} must be a list of strings or of lists of ids, as in ["A cat"] or [[32, 5]]') from None


def corpus_item(name: str, texts: Texts | PathLike | None, *, str_is_path: bool = False) -> object:
    """A file stays one, and texts become a document."""
    if texts is None or isinstance(texts, os.PathLike) or (str_is_path and isinstance(texts, str)):
        return texts
    return Document(f"the {name}", texts_as_json(name, texts))


def located(model: object) -> object:
    """Fetches a name on the hub. Here an interrupt can end that, and within a call it cannot."""
    return os.fsdecode(_core.located(os.fsencode(model))) if isinstance(model, str) else model


def _scheme_items(schemes: Iterable[object]) -> list[object]:
    """A function comes with its name, which goes into the names of folders. A second of one name is NAME-2."""
    items: list[object] = []
    functions: dict[str, list[object]] = {}
    for scheme in schemes:
        if not callable(scheme):
            items.append(_word("scheme", scheme))
            continue
        named = getattr(scheme, "func", scheme)  # of a functools.partial
        name = getattr(named, "__name__", type(named).__name__).strip("<>")
        if not name.isidentifier():
            raise _core.UsageError(f"a scheme's function needs a __name__ that is an identifier, and {name!r} is none")
        same_name = functions.setdefault(name, [])
        if scheme not in same_name:
            same_name.append(scheme)
        number = same_name.index(scheme) + 1
        items.append((name if number == 1 else f"{name}-{number}", scheme))
    return items


def _word(keyword: str, value: object) -> bytes:
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsencode(value)
    if isinstance(value, bool) or getattr(value, "dtype", None) == "bool":
        return b"true" if value else b"false"
    if isinstance(value, _core.Tensor):
        value = value.item()
    if hasattr(value, "__float__"):
        return str(value).removesuffix(".0").encode()  # pandas makes floats of whole numbers
    raise _core.UsageError(f"{keyword} cannot be a {type(value).__name__}")


def _items(value: object) -> Iterable[object]:
    if isinstance(value, Mapping):
        return [f"{key}={item}" for key, item in value.items()]
    is_one = isinstance(value, str | bytes | os.PathLike | Document) or getattr(value, "ndim", None) == 0
    return value if isinstance(value, Iterable) and not is_one else [value]


def _keyword_items(keyword: str, value: object) -> list[object]:
    if keyword in ("run", "weights") and hasattr(type(value), "_engine"):  # a Model stands for itself, not its files
        return [cast(Any, value)._engine]
    if keyword == "weights":
        value = located(value)
    if keyword in ("scheme", "schemes"):
        return _scheme_items(_items(value))
    return [item if isinstance(item, Document) else _word(keyword, item) for item in _items(value)]


def words(keywords: Mapping[str, object]) -> dict[str, list[object]]:
    """None stands for the default."""
    return {key: _keyword_items(key, value) for key, value in keywords.items() if value is not None}


def with_flags(settings: Iterable[tuple[str, ...]]) -> Callable[[Function], Function]:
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
