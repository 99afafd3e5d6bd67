"""Finds a model's layers, and refuses those that cannot be measured."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import nn

from deepnet._core import Error, UsageError

Layers: TypeAlias = Iterable[nn.Module] | Mapping[str, Iterable[nn.Module]] | nn.Module
STACKS = ("encoder", "decoder")


@dataclass(frozen=True)
class Layer:
    module: nn.Module
    stack: str


def unwrapped(model: nn.Module) -> nn.Module:
    """The model inside torch.compile and DistributedDataParallel."""
    if not isinstance(model, nn.Module):
        raise UsageError(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    if isinstance(model, nn.DataParallel) and len(model.device_ids) > 1:
        raise Error("DataParallel runs copies of the layers, which cannot be measured; use DistributedDataParallel")
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(model.module)
    inner = model._modules.get("_orig_mod")
    return model if inner is None else unwrapped(inner)


def require_whole(model: nn.Module) -> None:
    """A part of a tensor has a norm too, and nothing would show that it is the wrong one."""
    for name, weight in model.named_parameters():
        # The marks of FSDP2 and tensor parallelism, of the first FSDP, and of DeepSpeed.
        if any(hasattr(weight, mark) for mark in ("placements", "_is_flat_param", "_fsdp_flattened", "ds_id")):
            raise Error(f"{name} is sharded, so its norms cannot be measured; use a whole model on each process")
        if weight.is_meta:
            raise Error(f"{name} is on the meta device, so it has no values to measure")


def _size(modules: Iterable[nn.Module]) -> int:
    return sum(1 for module in modules for _ in module.parameters())


def _lists(module: nn.Module, path: str = "") -> Iterator[tuple[str, list[nn.Module]]]:
    """The outermost lists of modules that have weights."""
    members = [child for child in module.children() if _size([child])]
    if isinstance(module, nn.Sequential) and members:  # it may also hold the embedding and the head
        [(commonest, count)] = Counter(map(type, members)).most_common(1)
        members = [member for member in members if type(member) is commonest and count > 1]
    if isinstance(module, nn.ModuleList | nn.Sequential) and members:
        yield path, members
        return
    for name, child in module.named_children():
        yield from _lists(child, f"{path}.{name}".lstrip("."))


def _stack_named_in(path: str) -> str | None:
    words = re.findall(r"(?<![a-z])(enc|dec)(?:oders?)?(?![a-z])", path.lower())
    return {"enc": "encoder", "dec": "decoder"}[words[0]] if words else None


def _found(model: nn.Module) -> Mapping[str, Iterable[nn.Module]] | list[nn.Module]:
    lists = dict(_lists(model))
    # A layer has parts of its own, which a list of embeddings or the Linears of a head have not.
    lists = {path: found for path, found in lists.items() if _size(found[0].children())} or lists
    stacks = [_stack_named_in(path) for path in lists]
    if len(lists) == 1:
        return next(iter(lists.values()))
    if len(lists) == 2 and stacks[0] != stacks[1]:
        first_is_encoder = stacks[0] == "encoder" or stacks[1] == "decoder"
        return dict(zip(STACKS if first_is_encoder else STACKS[::-1], lists.values(), strict=True))
    seen = f"it has the lists {', '.join(lists)}" if lists else "it has no list of them"
    raise UsageError(
        f"cannot tell the layers of {type(model).__name__}: {seen}. Give layers=[...], or "
        'layers={"encoder": [...], "decoder": [...]}'
    )


def _members(given: object) -> list[nn.Module]:
    members = getattr(given, "layers", given)  # as of an nn.TransformerEncoder
    members = list(members) if isinstance(members, Iterable) else []
    if not members or not all(isinstance(member, nn.Module) for member in members):
        raise UsageError(f"layers must be a list of one or more modules, not this {type(given).__name__}")
    return list(dict.fromkeys(members))  # a module that is repeated is one layer


def find_layers(model: nn.Module, given: Layers | None = None) -> list[Layer]:
    """The encoder's layers, then the decoder's. A single stack is a decoder, unless its name says otherwise."""
    given = _found(model) if given is None else given
    paths = {module: path for path, module in model.named_modules()}
    if isinstance(given, Mapping):
        if not given or not set(given) <= set(STACKS):
            raise UsageError(f'the keys of layers must be "encoder" and "decoder", not {list(given)}')
        layers = [Layer(module, stack) for stack in STACKS if stack in given for module in _members(given[stack])]
    else:
        layers = [Layer(module, _stack_named_in(paths.get(module, "")) or "decoder") for module in _members(given)]
    for layer in layers:
        if layer.module not in paths:
            raise UsageError(f"a {type(layer.module).__name__} among the layers is not part of the model")
        if isinstance(layer.module, torch.jit.ScriptModule):
            raise Error("TorchScript hides the layers' outputs; give the model from before torch.jit")
    return sorted(layers, key=lambda layer: STACKS.index(layer.stack))


def count_in(layers: list[Layer], stack: str) -> int:
    return sum(layer.stack == stack for layer in layers)


def outside(model: nn.Module, layers: list[Layer]) -> list[nn.Module]:
    inside = {part for layer in layers for part in layer.module.modules()}
    return [module for module in model.modules() if module not in inside]


def has_dropout(model: nn.Module) -> bool:
    for module in model.modules():
        own = vars(module)
        names = ["p"] if "Dropout" in type(module).__name__ else [name for name in own if "drop" in name]
        if any(isinstance(own.get(name), float) and own[name] > 0 for name in names):
            return True
    return False
