"""What the commands return. Each prints as its command does."""

import json
import math
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd


def _number(value: float | None) -> float:
    """JSON has null for a figure that is not finite."""
    return math.nan if value is None else value


def table(rows: Iterable[dict[str, Any]], *first_columns: str) -> pd.DataFrame:
    frame = pd.DataFrame(list(rows))
    frame = frame.astype({name: float for name in frame.columns if frame[name].isna().all()})
    return frame.reindex(columns=[*first_columns, *(name for name in frame.columns if name not in first_columns)])


class Result:
    json: dict[str, Any]
    """All that the command prints with --json."""

    def __init__(self, reply: tuple[str, str]) -> None:
        self.json, self._text = json.loads(reply[0]), reply[1]

    def __repr__(self) -> str:
        return self._text.rstrip("\n")


class Probe(Result):
    """One forward and backward pass, measured layer by layer; or one for each of several schemes."""

    def __getitem__(self, scheme: str) -> "Probe":
        one = {probe["model"]["scheme"]: probe for probe in self.json.get("probes", [self.json])}[scheme]
        return Probe((json.dumps(one), f"<deepnet probe of {scheme}: loss {_number(one['loss']):.4f}>"))

    def _one(self, key: str) -> float:
        if "probes" in self.json:
            raise ValueError(f'each scheme has a {key} of its own, as in probe["postnorm"].{key}')
        return _number(self.json[key])

    def _table(self, key: str, *first_columns: str) -> pd.DataFrame:
        if "probes" not in self.json:
            return table(self.json.get(key, []), *first_columns)
        rows = ({"scheme": one["model"]["scheme"], **row} for one in self.json["probes"] for row in one.get(key, []))
        return table(rows, "scheme", *first_columns)

    @property
    def loss(self) -> float:
        """In nats a token."""
        return self._one("loss")

    @property
    def grad_norm(self) -> float:
        """Of all the parameters."""
        return self._one("grad_norm")

    @cached_property
    def layers(self) -> pd.DataFrame:
        """A row for each layer, the encoder's first."""
        return self._table("layers", "stack", "layer")

    @cached_property
    def sublayers(self) -> pd.DataFrame:
        """A row for each attention and each feed-forward network."""
        return self._table("sublayers", "stack", "layer", "sublayer")

    @cached_property
    def skipped(self) -> pd.DataFrame:
        """The loss without each block of layers that skip_blocks asked for."""
        return self._table("skipped", "stack", "first_layer", "last_layer", "loss", "loss_increase")


class Evaluation(Result):
    """How well a model predicts a corpus."""

    @property
    def loss(self) -> float:
        """In nats a token."""
        return _number(self.json["loss"])

    @property
    def perplexity(self) -> float:
        return _number(self.json["perplexity"])

    @property
    def bits_per_byte(self) -> float | None:
        """None if any text was given as ids."""
        return None if self.json["bytes"] is None else _number(self.json["bits_per_byte"])

    @property
    def tokens(self) -> int:
        """How many were predicted."""
        return int(self.json["tokens"])


class Diagnosis(Result):
    """How a run went, and why."""

    @property
    def verdict(self) -> str:
        """Such as "trained" or "diverged"; "undecided" if the logs cannot tell."""
        return str(self.json["verdict"])

    @property
    def causes(self) -> list[str]:
        """Such as "collapsed_tokens"."""
        return list(self.json["causes"])


class Laws(Result):
    """How each quantity of each scheme changes with depth."""

    @property
    def holds(self) -> bool:
        """Whether no prediction fails."""
        return bool(self.json["holds"])

    @cached_property
    def laws(self) -> pd.DataFrame:
        """A row for each scheme and quantity, with the measured slope and the expected one."""
        return table(self.json["laws"], "scheme", "quantity").drop(columns="points")

    @cached_property
    def points(self) -> pd.DataFrame:
        """A row for each scheme, quantity and depth, with the mean and each seed's value."""
        laws = self.json["laws"]
        rows = ({"scheme": law["scheme"], "quantity": law["quantity"], **at} for law in laws for at in law["points"])
        return table(rows, "scheme", "quantity", "depth")


class Reach(Result):
    """How far a model follows the ball in games of cups."""

    @property
    def last_tenth(self) -> float:
        """The share of right answers among the last tenth of the swaps."""
        return float(self.json["last_tenth"])

    @cached_property
    def layers(self) -> pd.DataFrame:
        """A row for each of up to 200 depths, with the swaps followed, the stream's size and the right answers."""
        return table(self.json["layers"], "depth")


class Audit(Result):
    """Initial weights against their scheme."""

    @property
    def ok(self) -> bool:
        """Whether the weights are as the scheme draws them."""
        return bool(self.json["ok"])

    @cached_property
    def kinds(self) -> pd.DataFrame:
        """A row for each kind of tensor, with its expected and its measured deviation."""
        return table(self.json["kinds"], "kind")


class Sweep(Result):
    """A grid of runs."""

    def __init__(self, reply: tuple[str, str]) -> None:
        super().__init__(reply)
        self.path = Path(self.json["save_dir"]).absolute()
        """Its folder."""

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row for each run."""
        return table(self.json["cells"], "scheme", "variant", "depth", "lr", "warmup", "seed")

    @cached_property
    def settings(self) -> pd.DataFrame:
        """The means over the seeds."""
        return table(self.json["settings"], "scheme", "variant", "depth", "lr", "warmup")

    @cached_property
    def best(self) -> pd.DataFrame:
        """Each scheme at each depth, at its best rate and warm-up. Widen the grid where `edge` is set."""
        return table(self.json["best"], "scheme", "variant", "depth", "lr", "warmup")
