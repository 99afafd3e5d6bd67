"""Trains very deep transformers on a CPU, and shows how the gradient flows through them.

probe, reach, verify, audit, train, diagnose, sweep, plane and report are the program's commands, with its flags as
keywords. load opens a model to evaluate, to write with or to look into, a Trainer trains one update at a time, and a
Tape is the autograd. deepnet.torch is for a PyTorch model of your own.
"""

import importlib

from deepnet._commands import audit, diagnose, load, plane, probe, reach, report, sweep, train, verify
from deepnet._core import Error, Sublayer, Tape, Tensor, UsageError
from deepnet._core import version as __version__
from deepnet._inspection import Inspection
from deepnet._model import Model
from deepnet._report import Report
from deepnet._results import Audit, Diagnosis, Evaluation, Laws, Probe, Reach, Sweep
from deepnet._trainer import Trainer

__all__ = [
    "Audit",
    "Diagnosis",
    "Error",
    "Evaluation",
    "Inspection",
    "Laws",
    "Model",
    "Probe",
    "Reach",
    "Report",
    "Sublayer",
    "Sweep",
    "Tape",
    "Tensor",
    "Trainer",
    "UsageError",
    "__version__",
    "audit",
    "diagnose",
    "load",
    "plane",
    "probe",
    "reach",
    "report",
    "sweep",
    "train",
    "verify",
]


def __getattr__(name: str) -> object:
    """deepnet.torch loads PyTorch, so it waits until it is asked for."""
    if name != "torch":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module("deepnet.torch")
