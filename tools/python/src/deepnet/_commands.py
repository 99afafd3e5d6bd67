"""The program's commands as functions."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from deepnet import _core
from deepnet._keywords import Document, PathLike, corpus_item, flags_of, located, with_flags, words
from deepnet._model import Model, open_model, open_run
from deepnet._report import Report
from deepnet._results import Audit, Diagnosis, Laws, Probe, Reach, Result, Sweep
from deepnet._signals import SavesFirst
from deepnet._waiting import wait_for

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from deepnet._flags import (
        AuditFlags,
        LoadFlags,
        PlaneFlags,
        ProbeFlags,
        ReachFlags,
        ReportFlags,
        SweepFlags,
        TrainFlags,
        VerifyFlags,
    )


def _run(command: str, flags: Mapping[str, object]) -> tuple[str, str]:
    keywords = words(flags)
    return wait_for(lambda call: _core.run_command(call, command, keywords))


def _run_and_save(command: str, flags: Mapping[str, object]) -> tuple[str, str]:
    signals = SavesFirst()
    try:
        return _run(command, flags)
    finally:
        signals.end()


@flags_of("probe")
def probe(run: PathLike | None = None, **flags: Unpack[ProbeFlags]) -> Probe:
    """Runs one forward and backward pass, and measures each layer.

    `run` is a Model, a trained run or a model from transformers. Without it, the weights are fresh. `batch` may be a
    dict with what its file would hold, and `corpus` a list of texts. With a list of schemes, the tables have a column
    `scheme`, and result["postnorm"] is the probe of one.
    """
    batch = flags.get("batch")
    given: dict[str, object] = {"run": located(run), **flags}
    given["corpus"] = corpus_item("corpus", flags.get("corpus"), str_is_path=True)
    given["targets"] = corpus_item("targets", flags.get("targets"), str_is_path=True)
    if isinstance(batch, Mapping):
        given["batch"] = Document("batch", json.dumps(dict(batch), default=lambda ids: np.asarray(ids, float).tolist()))
    return Probe(_run("probe", given))


@flags_of("reach")
def reach(run: PathLike, **flags: Unpack[ReachFlags]) -> Reach:
    """Plays fresh games of cups with a Model or a run, and shows how far each layer has followed the ball."""
    return Reach(_run("reach", {"run": run, **flags}))


@flags_of("verify")
def verify(**flags: Unpack[VerifyFlags]) -> Laws:
    """Measures the depth laws at initialisation, and judges each against its theory.

    A law that fails is a result, and raises nothing. `expect` may be a dict, as in {"grad_last": -0.5}.
    """
    return Laws(_run("verify", flags))


@flags_of("plane")
def plane(**flags: Unpack[PlaneFlags]) -> Result:
    """Follows the gradient through a Post-Norm layer of width 2, and through a stack of them."""
    return Result(_run("plane", flags))


@flags_of("audit")
def audit(**flags: Unpack[AuditFlags]) -> Audit:
    """Checks initial weights against their scheme."""
    return Audit(_run("audit", flags))


@flags_of("train")
def train(**flags: Unpack[TrainFlags]) -> Model:
    """Trains a model on a toy task or on text, and logs every layer to a run folder.

    A run that diverges is a result, and raises nothing: see its `summary`. An interrupt saves the run, so that
    resume=True goes on with it, and raises KeyboardInterrupt.
    """
    reply, text = _run_and_save("train", flags)
    return open_run(json.loads(reply), flags, text)


def diagnose(run: PathLike) -> Diagnosis:
    """Says how a run went and why, from its folder or from any logs in that form."""
    return Diagnosis(_run("diagnose", {"run": os.fspath(run)}))


@flags_of("sweep")
def sweep(**flags: Unpack[SweepFlags]) -> Sweep:
    """Trains a grid of schemes, depths, rates, warm-ups and seeds on the same data."""
    return Sweep(_run_and_save("sweep", flags))


@with_flags(_core.describe_load())
def load(run: PathLike | None = None, **flags: Unpack[LoadFlags]) -> Model:
    """Opens a run, a snapshot, a saved model, or a model from transformers by its folder or its name on the hub.

    Without `run`, it gives the fresh model that probe and train would start from. A run under a Python scheme needs
    that function as `scheme`.
    """
    return open_model(run, flags)


def _report_inputs(given: PathLike | Result, number: int) -> list[PathLike | Document]:
    """The report labels a result by its document's name."""
    if isinstance(given, Model):
        logs = given._own_folder()
        if logs and given._is_as_stored:
            return [logs]
        return ([logs] if logs and given._is_trained_here else []) + _report_inputs(probe(given), number)
    if not isinstance(given, Result):
        return [os.fspath(given)]
    name = given.path.name if isinstance(given, Sweep) else given.json.get("model", {}).get("scheme", "laws")
    name = given.json["laws"][0]["scheme"] if "pytorch_model" in given.json else name
    return [Document(f"result {number}/{name}.json", json.dumps(given.json))]


def _write_report(inputs: dict[str, object], output: dict[str, object]) -> None:
    _run("report", inputs | output)


@flags_of("report")
def report(*inputs: PathLike | Result, **flags: Unpack[ReportFlags]) -> Report:
    """Draws runs, sweeps, probes, reaches, laws and audits, or their files, as one page.

    A notebook shows the page inline. It is written to a file only if `output` is given. A Model is drawn from its
    logs, or if they are not of its weights, from a probe.
    """
    paths = [path for number, given in enumerate(inputs, 1) for path in _report_inputs(given, number)]
    reply = json.loads(_run("report", {"run": paths, **flags})[0])
    # The files are not read again. They are named so that saving cannot replace one.
    files = [os.path.abspath(path) for path in paths if not isinstance(path, Document)]
    shown: dict[str, object] = {"run": [Document("shown", reply["shown"]), *files], "title": flags.get("title")}
    write = partial(_write_report, shown)  # unlike a closure, it pickles
    return Report(reply["html"], write, str(flags.get("figure") or ""))
