"""deepnet's measurements, diagnosis, laws and schemes, for a model of your own in PyTorch.

watch logs a training loop to a run folder, and WatchCallback does so for the Trainer of transformers. verify predicts
a deep model from shallow ones. A Scheme and parameter_groups build a model that trains at any depth.
"""

from typing import TYPE_CHECKING

from deepnet.torch._scheme import Residual, Scheme, parameter_groups
from deepnet.torch._verify import PredictedLaws, Prediction, verify
from deepnet.torch._watch import Watcher, watch

if TYPE_CHECKING:
    from deepnet.torch._callback import WatchCallback as WatchCallback

__all__ = ["PredictedLaws", "Prediction", "Residual", "Scheme", "Watcher", "parameter_groups", "verify", "watch"]


def __getattr__(name: str) -> object:
    if name != "WatchCallback":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from deepnet.torch._callback import WatchCallback  # only this needs transformers

    return WatchCallback
