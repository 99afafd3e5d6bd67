"""Stands in for a method for a while.

A forward hook would not do. torch.compile misses one that comes and goes, it turns off nn.Transformer's fast path and
so changes a validation's bits, and a copy of the model would take it along.
"""

import inspect
from collections.abc import Callable, Iterable
from types import MethodType
from typing import Any


class Wrapper:
    """While it is on, owner.name(...) calls around(original, args, kwargs). The owner is an object or a class.

    torch.compile knows it by its identity, so the same one must be put on each time.
    """

    def __init__(self, owner: object, name: str, around: Callable[..., object]) -> None:
        self.owner, self.name, self.around = owner, name, around
        self.is_on = self.is_in_chain = False

    def original(self, *args: object, **kwargs: object) -> object:
        # To keep the bound method would make torch.compile start again for each layer.
        if self.replaced is None:
            return getattr(type(self.owner), self.name)(self.owner, *args, **kwargs)
        return self.replaced(*args, **kwargs)

    def __call__(self, *args: object, **kwargs: object) -> object:
        return self.around(self.original, args, kwargs) if self.is_on else self.original(*args, **kwargs)

    def put_on(self) -> None:
        if not self.is_in_chain:
            self.replaced = vars(self.owner).get(self.name)
            setattr(self.owner, self.name, self)
        self.is_on = self.is_in_chain = True

    def take_off(self) -> None:
        """If something has wrapped this in turn, it stays in that chain and does nothing."""
        self.is_on = False
        while isinstance(top := vars(self.owner).get(self.name), Wrapper) and not top.is_on:
            top.is_in_chain = False
            if top.replaced is None:
                delattr(self.owner, self.name)
            else:
                setattr(self.owner, self.name, top.replaced)

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self.replaced or MethodType(getattr(type(self.owner), self.name), self.owner))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the owner gets what this replaced."""
        if self.replaced is None:
            return getattr, (self.owner, self.name)
        return min, ([self.replaced],)  # the identity, in a form that loads without deepnet


class MethodWrapper(Wrapper):
    """On the class that defines the method. The instance is the first of the args."""

    def __get__(self, instance: object, owner: type) -> object:
        return self if instance is None else MethodType(self, instance)


def switch(wrappers: Iterable[Wrapper], on: bool) -> None:
    for wrapper in wrappers:
        (wrapper.put_on if on else wrapper.take_off)()
