"""A model with its weights in memory, and the logs of its run."""

from __future__ import annotations

import io
import json
import operator
import os
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from deepnet import _core
from deepnet._inspection import Inspection, tokenizer_in
from deepnet._keywords import PathLike, Texts, corpus_item, ids_or_words, located, texts_as_json, with_flags, words
from deepnet._results import Evaluation, table
from deepnet._tensor_copy import TensorCopy
from deepnet._waiting import wait_for

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from deepnet._flags import EvaluateFlags, GenerateFlags, SearchFlags


class _Weights(MutableMapping[str, NDArray[np.float32]]):
    def __init__(self, model: Model) -> None:
        self._model = model

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        return TensorCopy.of(lambda: self._model._engine.get_tensor(name), lambda new: self.__setitem__(name, new))

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        self._model._engine.set_tensor(name, values)
        self._model._is_as_stored = False

    def __delitem__(self, name: str) -> None:
        raise TypeError("a model's tensors cannot be removed")

    def __iter__(self) -> Iterator[str]:
        return iter(self._model._engine.tensor_names())

    def __len__(self) -> int:
        return len(self._model._engine.tensor_names())

    def __repr__(self) -> str:
        return f"<{len(self)} tensors by name, such as {next(iter(self))!r}>"


def _whole_lines(path: Path) -> list[str]:
    """A log may still be growing, or end where its run was killed."""
    return path.read_text("utf-8").split("\n")[:-1]


def _run_in(folder: Path | None) -> bytes | None:
    """Tells one run from another that has taken its folder: the first row of its log has timings."""
    try:
        with open(Path(folder or "", "metrics.jsonl"), "rb") as log:
            return log.readline().rpartition(b'"seconds"')[2] if folder else None
    except OSError:
        return None


class Model:
    """A transformer and its weights in memory, from deepnet.train or deepnet.load. It can be copied and pickled."""

    path: Path | None
    """The folder or the file that it came from. A fresh model has none."""

    _is_trained_here = False

    def __init__(self, loaded: _core.Model | _core.Error, path: Path | None, scheme: object, text: str = "") -> None:
        self._loaded, self.path, self._text = loaded, path, text
        self._function = scheme if callable(scheme) else None
        self._is_as_stored = True
        self._run = _run_in(path)

    def __reduce__(self) -> tuple[object, ...]:
        loaded = self._loaded if isinstance(self._loaded, _core.Error) else self._loaded.to_bytes()
        state = {name: getattr(self, name) for name in ("path", "_text", "_is_as_stored", "_run")}
        return _restore, (loaded, self._function), state

    def _own_folder(self) -> Path | None:
        """Its run's folder, unless another run has replaced that."""
        return self.path if self._run is not None and _run_in(self.path) == self._run else None

    @property
    def _engine(self) -> _core.Model:
        if isinstance(self._loaded, _core.Error):  # a run may have logs but no weights
            raise type(self._loaded)(*self._loaded.args)
        return self._loaded

    def __repr__(self) -> str:
        if self._text or isinstance(self._loaded, _core.Error):
            return self._text.rstrip("\n") or f"<the logs of {self.path}>"
        return self._loaded.text().rstrip("\n")

    def __fspath__(self) -> str:
        if self.path is None or not self._is_as_stored or (self._run and not self._own_folder()):
            raise _core.UsageError("these weights are only in memory; save() them, and give that file")
        return str(self.path)

    def _log(self, name: str) -> Path:
        if self.path is None or not (self.path / name).is_file():
            raise _core.Error(f"{self.path or 'a fresh model'} has no {name}")
        if self._run and not self._own_folder():
            raise _core.Error(f"{self.path} now holds another run than this model's")
        return self.path / name

    @property
    def summary(self) -> dict[str, Any]:
        """The run's summary.json: its status, its validation and its diagnosis."""
        return dict(json.loads(self._log("summary.json").read_bytes()))

    @property
    def metrics(self) -> pd.DataFrame:
        """The run's log of each update."""
        return table(map(json.loads, _whole_lines(self._log("metrics.jsonl"))), "step")

    @property
    def layers(self) -> pd.DataFrame:
        """The run's log of each layer, at each logged update."""
        return pd.read_csv(io.StringIO("\n".join(_whole_lines(self._log("layers.csv")))))

    @property
    def sublayers(self) -> pd.DataFrame:
        """The same for each attention and each feed-forward network."""
        return pd.read_csv(io.StringIO("\n".join(_whole_lines(self._log("sublayers.csv")))))

    @property
    def weights(self) -> _Weights:
        """The tensors by name, like a dict. Assigning to one, or to a part of one, changes the model."""
        return _Weights(self)

    def save(self, path: PathLike, *, overwrite: bool | None = None) -> None:
        """Writes the model as it is now to a safetensors file, which load opens with no keywords.

        By default it replaces an earlier saved model. With overwrite=False it replaces nothing, and with True also a
        file of another kind.
        """
        wait_for(lambda call: self._engine.save(call, os.fsencode(path), overwrite))

    def export(self, folder: PathLike, *, overwrite: bool | None = None) -> None:
        """Writes the model as it is now to a folder for transformers, with its tokenizer."""
        keywords = words({"run": self, "file": folder, "format": "transformers", "overwrite": overwrite})
        wait_for(lambda call: _core.run_command(call, "export", keywords))

    @with_flags(_core.describe_evaluate())
    def evaluate(self, texts: Texts | os.PathLike[str], **flags: Unpack[EvaluateFlags]) -> Evaluation:
        """Scores a corpus, forward only. Each text is a string or a list of token ids; a Path is a file of them.

        For a translation model these are the sources, and `targets` are their translations.
        """
        targets = corpus_item("targets", flags.get("targets"), str_is_path=isinstance(texts, os.PathLike))
        keywords = words({**flags, "corpus": corpus_item("texts", texts), "targets": targets})
        return Evaluation(wait_for(lambda call: self._engine.evaluate(call, keywords)))

    @with_flags(_core.describe_generate())
    def generate(self, prompts: Texts, **flags: Unpack[GenerateFlags]) -> list[Any]:
        """Returns what follows each prompt: a string for a string, and for ids the ids, with any that ended them."""
        listed, keywords = texts_as_json("prompts", prompts), words(flags)
        return wait_for(lambda call: self._engine.generate(call, listed, keywords))

    @overload
    def translate(self, lines: Iterable[str], *, nbest: None = None, **flags: Unpack[SearchFlags]) -> list[str]: ...
    @overload
    def translate(self, lines: Iterable[str], *, nbest: int, **flags: Unpack[SearchFlags]) -> pd.DataFrame: ...
    @with_flags(_core.describe_search())
    def translate(
        self, lines: Iterable[str], *, nbest: int | None = None, **flags: Unpack[SearchFlags]
    ) -> list[str] | pd.DataFrame:
        """Returns a translation of each line. A language model continues each line.

        With nbest, it returns a table of `line` (from 0), `score` and `text`.
        """
        is_no_list = isinstance(lines, str | Mapping) or getattr(lines, "ndim", 1) != 1  # as a DataFrame
        texts = [] if is_no_list else list(lines)
        if is_no_list or not all(isinstance(text, str) for text in texts):
            raise TypeError('translate takes a list of strings, as in translate(["3 0 17"])')
        keywords = words({"nbest": nbest, **flags})
        found = wait_for(lambda call: self._engine.translate(call, texts, keywords))
        if nbest is None:
            return [outputs[0][0] for outputs in found]
        rows = [(line, score, text) for line, outputs in enumerate(found) for text, score in outputs]
        return pd.DataFrame(rows, columns=["line", "score", "text"])

    def inspect(
        self,
        source: str | Sequence[int],
        target: str | Sequence[int] | None = None,
        *,
        layers: Iterable[int | str] | int | str | None = None,
        to: str = "",
    ) -> Inspection:
        """Runs one sentence forward and backward, and returns the layers' activations and their gradients.

        source, target
            Text, or token ids as in a batch file of probe. A language model takes no target, and a translation
            model's is by default its own translation.
        layers
            Numbers, which count the encoder's layers first and may be negative; or names such as
            "decoder.layers.3" and "decoder.layers.3.self_attn". They are the result's keys. By default, all names.
        to
            The target language of a multilingual model.
        """
        spellings: dict[int, str] = {}
        if isinstance(source, str) and (files := self._engine.tokenizer_files()):
            tokenizer = tokenizer_in(files, self.path)
            source = tokenizer.encode([source])[0]
            spellings = {token: tokenizer.spelling(token) for token in source}
        wanted = None
        if layers is not None:
            several = [layers] if isinstance(layers, str) or not isinstance(layers, Iterable) else layers
            wanted = [layer if isinstance(layer, str) else operator.index(layer) for layer in several]
        sides = ids_or_words(source), None if target is None else ids_or_words(target)
        seen = wait_for(lambda call: self._engine.inspect(call, *sides, wanted, to))
        loss, chosen, activations, gradients, tokens = seen
        return Inspection(
            loss,
            dict(zip(chosen, activations, strict=True)),
            dict(zip(chosen, gradients, strict=True)),
            {stack: [piece or spellings.get(n, str(n)) for n, piece in row] for stack, row in tokens.items()},
        )


def _load(flags: Mapping[str, object], pickled: bytes | None = None) -> _core.Model:
    keywords = words(flags)
    return wait_for(lambda call: _core.LoadedModel(call, keywords, pickled))


def _restore(loaded: bytes | _core.Error, function: object) -> Model:
    return Model(loaded if isinstance(loaded, _core.Error) else _load({"scheme": function}, loaded), None, function)


def open_model(run: PathLike | None, flags: Mapping[str, object]) -> Model:
    """A run that kept no weights still gives its logs."""
    given = {name: value for name, value in flags.items() if value is not None}
    run = cast("PathLike | None", located(run))
    source = run if run is not None else given.get("weights")
    scheme = given.get("scheme", source._function if isinstance(source, Model) else None)
    path = run.path if isinstance(run, Model) else None if run is None else Path(os.fsdecode(run)).absolute()
    try:
        model = Model(_load({"run": run, **given}), path, scheme)
    except _core.Error as error:
        if _run_in(path) is None or given or (path and any(path.glob("*.safetensors"))):
            raise
        return Model(error, path, None)
    # With any other keyword, its path stands for another model.
    model._is_as_stored = all(name == "scheme" and callable(value) for name, value in given.items())
    if isinstance(run, Model):
        model._is_as_stored, model._run = model._is_as_stored and run._is_as_stored, run._run
    return model


def open_run(summary: Mapping[str, Any], flags: Mapping[str, Any], text: str) -> Model:
    """The model of a run that has just ended, and never that of one which was in its folder before."""
    path = Path(os.fsdecode(flags.get("save_dir") or summary["save_dir"])).absolute()
    scheme = flags.get("scheme")
    if not callable(scheme) and summary["model"]["scheme"].startswith("py-"):
        scheme = getattr(flags.get("weights"), "_function", None)
    loaded: _core.Model | _core.Error = _core.Error(f"the run in {path} kept no weights")
    if summary["snapshot"] or summary["weights_set_aside"]:
        run = path if summary["snapshot"] else path / "diverged.safetensors"
        loaded = _load({"run": run, "scheme": scheme if callable(scheme) else None})
    return Model(loaded, path, scheme, text)
