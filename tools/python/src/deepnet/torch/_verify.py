"""The depth laws of a PyTorch model, and what they predict for a deeper one."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from deepnet import _core
from deepnet._core import UsageError
from deepnet._results import Laws
from deepnet.torch._fresh import FreshModel, Measured, Rate
from deepnet.torch._layers import Layer, Layers, count_in, find_layers, require_whole, unwrapped
from deepnet.torch._scheme import parameter_groups, scheme_name
from deepnet.torch._taps import undisturbed

ARCHITECTURES = {(True, True): "encoder-decoder", (True, False): "encoder-only", (False, True): "decoder-only"}


@dataclass(frozen=True)
class Prediction:
    """For a fresh model of `depth` layers a stack. What cannot be predicted is NaN."""

    depth: int
    first_update: float
    """How far one update of the layers at the full rate moves the output, as a share of its size. About 0.3 is good."""
    good_lr: float
    """The rate that gives 0.3."""
    token_similarity: float
    collapses: bool
    """Whether a stack's tokens are one vector before the first update."""
    collapse_depth: int | None
    """The depth from which they are."""


class PredictedLaws(Laws):
    """The laws of a PyTorch model."""

    @property
    def prediction(self) -> Prediction | None:
        """At the depth that was named."""
        found = self.json.get("prediction")
        if found is None:
            return None
        numbers = (
            math.nan if found[key] is None else found[key] for key in ("first_update", "good_lr", "token_similarity")
        )
        first_update, good_lr, similarity = numbers
        return Prediction(
            found["depth"], first_update, good_lr, similarity, found["collapses"], found["collapse_depth"]
        )


def _usual_optimizer(model: nn.Module, layers: Layers | None, lr: float) -> torch.optim.Optimizer:
    return torch.optim.Adam(
        parameter_groups(model, lr, layers=layers) if scheme_name(model) else model.parameters(), lr
    )


def _rates(optimizer: torch.optim.Optimizer) -> tuple[float, dict[int, Rate]]:
    """The highest rate, and each weight's share of it."""
    if not isinstance(optimizer, torch.optim.Adam | torch.optim.AdamW | torch.optim.SGD):
        raise UsageError(f"the laws are measured for Adam, AdamW and SGD, not {type(optimizer).__name__}")
    groups = optimizer.param_groups
    highest = max(float(group["lr"]) for group in groups)
    if not 0 < highest < math.inf:
        raise UsageError(f"the rate must be above 0, not {highest}; give the rate that the warm-up ends at")
    shares = [Rate(float(group["lr"]) / highest, group.get("eps", 1e-8)) for group in groups]
    return highest, {
        id(weight): share for group, share in zip(groups, shares, strict=True) for weight in group["params"]
    }


def _stacks(layers: list[Layer], depth: int) -> tuple[bool, bool]:
    counts = count_in(layers, "encoder"), count_in(layers, "decoder")
    if not set(counts) <= {0, depth}:
        raise UsageError(f"build({depth}) must give {depth} layers in each stack, not {counts[0]}+{counts[1]}")
    return counts[0] > 0, counts[1] > 0


def verify(
    build: Callable[[int], nn.Module],
    loss: Callable[[nn.Module], Tensor],
    *,
    predict: int | None = None,
    lr: float = 1e-3,
    depths: Iterable[int] = (4, 8, 16, 32),
    seeds: int = 4,
    optimizer: Callable[[nn.Module], torch.optim.Optimizer] | None = None,
    scheme: str | None = None,
    expect: Mapping[str, float] | None = None,
    layers: Callable[[nn.Module], Layers] | None = None,
    batch_first: bool | None = None,
) -> PredictedLaws:
    """Measures the depth laws on fresh models, without dropout, and predicts a deeper one.

    build: gives a new model with so many layers in each stack.
    loss: gives a model's loss on one batch, which must be the same at each call.
    predict: the depth at which to predict the first update and the collapse of the tokens.
    lr: the rate of that update, under Adam.
    depths, seeds: it measures so many fresh models at each of these depths.
    optimizer: gives a model's Adam, AdamW or SGD, whose rates then count in place of lr.
    scheme: one of deepnet's, whose predicted slopes are to be checked. A model made with a Scheme names its own.
    expect: predicted slopes of your own, as in {"grad_last": -0.5}.
    layers: gives a model's layers. It and batch_first are as in watch.
    """
    depths = sorted(set(depths))
    if len(depths) < 2 or depths[0] < 1:
        raise UsageError(f"a slope needs at least two depths, from 1 on, not {depths}")
    if seeds < 1:
        raise UsageError(f"seeds must be at least 1, not {seeds}")
    if isinstance(build, nn.Module):
        raise UsageError("build must be a function from a depth to a new model, not a model")
    _core.check_study(scheme or "", dict(expect or {}), predict)

    by_depth: dict[int, list[Measured]] = {depth: [] for depth in depths}
    values: Mapping[str, float] = {}
    with (
        torch.random.fork_rng(range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []),
        torch.enable_grad(),
    ):
        for depth, seed in ((depth, seed) for depth in depths for seed in range(seeds)):
            torch.manual_seed(seed << 20 | depth)
            model = unwrapped(build(depth))
            require_whole(model)
            if any(weight.dtype in (torch.float16, torch.bfloat16) for weight in model.parameters()):
                model.float()  # a small step would be lost in the rounding
            given = layers(model) if layers else None
            found = find_layers(model, given)
            stacks = _stacks(found, depth)
            stepper = optimizer(model) if optimizer else _usual_optimizer(model, given, lr)
            rate, rates = _rates(stepper)

            def seeded_loss(model: nn.Module = model, seed: int = seed) -> Tensor:
                torch.manual_seed(seed)
                return loss(model)

            with undisturbed(model):
                fresh = FreshModel(model, found, seeded_loss, batch_first)
                by_depth[depth].append(fresh.measure(rates, values))
            values = by_depth[depth][-1][0]

    assert fresh.last_output is not None
    update = "update_sgd_all" if isinstance(stepper, torch.optim.SGD) else "update_adam_all"
    name, width, architecture = type(model).__name__, fresh.last_output.shape[-1], ARCHITECTURES[stacks]
    theory = scheme or scheme_name(model)
    return PredictedLaws(
        _core.judge_laws(name, width, theory, architecture, by_depth, dict(expect or {}), predict, rate, update)
    )
