"""deepnet's schemes for a PyTorch model: the residual connection, the initial weights and the optimizer's groups."""

import re
from collections.abc import Callable, Collection
from typing import Any

import torch
from torch import Tensor, nn

from deepnet import _core
from deepnet._core import UsageError
from deepnet.torch._layers import Layers, count_in, find_layers, unwrapped

NAMES = ("deepnorm", "deepnorm-adam", "prenorm-scaled", "completep", "postnorm", "prenorm")
UNSCALED = re.compile(r"(w_?|to_|linear_)?(q|k|query|key|queries|keys|gate)(_?(proj|projection|lin|linear))?")
FUSED = re.compile(r"(w_?|to_)?(qkv|c_attn|in)(_?proj)?")


class Scheme:
    """The constants of a residual scheme for a stack, whose layers each have attention and a feed-forward network."""

    def __init__(self, name: str, layers: int) -> None:
        self._plan(name, 0, layers, "decoder")

    @classmethod
    def pair(cls, name: str, encoder_layers: int, decoder_layers: int) -> tuple["Scheme", "Scheme"]:
        """For an encoder and its decoder, whose layers also have cross-attention."""
        encoder, decoder = cls(name, encoder_layers), cls(name, decoder_layers)
        encoder._plan(name, encoder_layers, decoder_layers, "encoder")
        decoder._plan(name, encoder_layers, decoder_layers, "decoder")
        return encoder, decoder

    def _plan(self, name: str, encoder_layers: int, decoder_layers: int, stack: str) -> None:
        if name not in NAMES:
            raise UsageError(f"the scheme must be one of {', '.join(NAMES)}, not {name!r}")
        plan = _core.stack_plan(name, encoder_layers, decoder_layers, stack == "encoder")
        self.name, self.layers = name, encoder_layers if stack == "encoder" else decoder_layers
        self.alpha, self.beta, self.branch_scale = plan.alpha, plan.beta, plan.branch_scale
        self.rate_factor, self.norm_rate_factor = plan.rate_factor, plan.norm_rate_factor
        self.epsilon_factor = plan.epsilon_factor
        self.norm_first = plan.final_norm

    def __repr__(self) -> str:
        return f"{self.name} for {self.layers} layers: α = {self.alpha:.4g}, β = {self.beta:.4g}"

    def residual(self, dim: int, dropout: float = 0.0) -> "Residual":
        """The connection around one sublayer, with its LayerNorm. Each sublayer needs its own."""
        return Residual(self, dim, dropout)

    def final_norm(self, dim: int) -> nn.Module:
        """What follows the last layer: a LayerNorm, or nothing if the layers end in one."""
        return nn.LayerNorm(dim) if self.norm_first else nn.Identity()

    @torch.no_grad()
    def initialize(self, layers: nn.Module, unscaled: Collection[str] | None = None) -> None:
        """Draws the matrices of a layer, or of a list of layers, by Xavier's rule, and zeroes their biases.

        All but those of the queries, the keys and a gate are β times smaller. It knows those by their usual names, or
        else by the names of their modules in `unscaled`.
        """
        found = set()
        for path, weight in layers.named_parameters():
            name = re.sub(r"[._](weight|bias)$", "", path).rpartition(".")[2].lower()
            if weight.ndim == 1 and path.endswith("bias"):
                weight.zero_()
            elif weight.ndim == 2 and FUSED.fullmatch(name) and max(weight.shape) == 3 * min(weight.shape):
                found.add(name)
                thirds = weight.chunk(3, dim=int(weight.shape[1] > weight.shape[0]))
                for part, gain in zip(thirds, (1, 1, self.beta), strict=True):
                    nn.init.xavier_normal_(part, gain)
            elif weight.ndim == 2:
                keeps_size = UNSCALED.fullmatch(name) if unscaled is None else name in map(str.lower, unscaled)
                found.update([name] if keeps_size else [])
                nn.init.xavier_normal_(weight, 1 if keeps_size else self.beta)
        if missing := [name for name in unscaled or () if name.lower() not in found]:
            raise UsageError(f"the layers have no matrix called {', '.join(missing)}")
        if unscaled is None and self.beta != 1 and not any("gate" not in name for name in found):
            raise UsageError('cannot tell the queries and keys by their names; give them, as in unscaled=["wq", "wk"]')


class Residual(nn.Module):
    """residual(x, f) joins the sublayer f to the stream x, as its scheme does."""

    def __init__(self, scheme: Scheme, dim: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.scheme = scheme
        self.norm, self.dropout = nn.LayerNorm(dim), nn.Dropout(dropout)

    def forward(self, x: Tensor, f: Callable[[Tensor], Tensor]) -> Tensor:
        if self.scheme.norm_first:
            return torch.add(x, self.dropout(f(self.norm(x))), alpha=self.scheme.branch_scale)
        return self.norm(torch.add(self.dropout(f(x)), x, alpha=self.scheme.alpha))

    def extra_repr(self) -> str:
        return repr(self.scheme)


def _residuals(module: nn.Module) -> list[Residual]:
    return [part for part in module.modules() if isinstance(part, Residual)]


def scheme_name(model: nn.Module) -> str:
    """Empty unless the model has residuals, all of one scheme."""
    names = {residual.scheme.name for residual in _residuals(model)}
    return names.pop() if len(names) == 1 else ""


def parameter_groups(
    model: nn.Module, lr: float, eps: float = 1e-8, layers: Layers | None = None
) -> list[dict[str, Any]]:
    """All of a model's parameters for an optimizer, each with the rate and the epsilon that its scheme gives it."""
    model = unwrapped(model)
    found = find_layers(model, layers)
    factors: dict[int, tuple[float, float]] = {}
    for layer in found:
        residuals = _residuals(layer.module)
        if not residuals:
            raise UsageError(f"a {type(layer.module).__name__} among the layers has no residual from a Scheme")
        scheme, count = residuals[0].scheme, count_in(found, layer.stack)
        if scheme.layers != count:
            raise UsageError(f"the scheme is for {scheme.layers} layers, but the {layer.stack} has {count}")
        factors |= {id(weight): (scheme.rate_factor, scheme.epsilon_factor) for weight in layer.module.parameters()}
        of_norms = scheme.rate_factor * scheme.norm_rate_factor, scheme.epsilon_factor
        factors |= {id(weight): of_norms for residual in residuals for weight in residual.norm.parameters()}
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for weight in model.parameters():
        groups.setdefault(factors.get(id(weight), (1, 1)), []).append(weight)
    return [{"params": weights, "lr": lr * rate, "eps": eps * epsilon} for (rate, epsilon), weights in groups.items()]
