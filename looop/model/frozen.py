"""`@frozen` is `@dataclass(frozen=True)` at a tenth of the cost.

`dataclass` compiles six methods for each class, and a command loads up to 150 classes: that would be a quarter of its
time. Here they are written once.
"""

from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or `dataclass` would work one out from the signature.
    made: Any = dataclass(cls, init=False, eq=False, repr=False)
    its_fields = fields(made)
    for each in its_fields:
        if each.default_factory is list:
            each.default_factory = _new_list
    made._defaults = {each.name: each.default for each in its_fields}
    made._factories = {each.name: each.default_factory for each in its_fields if each.default is MISSING}
    made._compared = attrgetter("__class__", *(each.name for each in its_fields if each.compare))
    made.__init__, made.__eq__, made.__hash__, made.__repr__ = _init, _equals, _hash, _repr
    made.__setattr__, made.__delattr__ = _never_set, _never_delete
    return cls


def _new_list() -> list[Any]:
    """pydantic asks for the signature of each factory, and that of `list` has to be parsed from a text."""
    return []


def _init(self: Any, /, *in_order: object, **by_name: object) -> None:
    given = dict(zip(self.__match_args__, in_order, strict=False), **by_name) if in_order else by_name
    values = self._defaults | given
    if len(given) < len(in_order) + len(by_name) or len(values) > len(self._defaults):
        raise TypeError(f"{type(self).__name__} takes only {', '.join(self._defaults)}, and each once")
    for name, factory in self._factories.items():
        if name not in given:
            if factory is MISSING:
                raise TypeError(f"{type(self).__name__} needs {name!r}")
            values[name] = factory()
    object.__setattr__(self, "__dict__", values)
    if hasattr(self, "__post_init__"):
        self.__post_init__()


def _equals(self: Any, other: Any) -> Any:
    if type(other) is not type(self):
        return NotImplemented
    return self._compared(self) == self._compared(other)


def _hash(self: Any) -> int:
    return hash(self._compared(self))


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _never_set(self: Any, name: str, value: object) -> None:
    raise FrozenInstanceError(f"cannot assign to field {name!r}")


def _never_delete(self: Any, name: str) -> None:
    raise FrozenInstanceError(f"cannot delete field {name!r}")
