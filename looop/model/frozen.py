"""`@frozen` is `@dataclass(frozen=True)` at a fifth of the cost.

`dataclass` compiles six methods for each class, and a command loads up to 150 classes: that would be a quarter of its
time. Here only `__init__` is compiled, and the others are written once.
"""

from dataclasses import FrozenInstanceError, dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or `dataclass` would work one out from the signature.
    made: Any = dataclass(cls, eq=False, repr=False)
    made._compared = attrgetter("__class__", *(each.name for each in fields(made) if each.compare))
    made.__eq__, made.__hash__, made.__repr__ = _equals, _hash, _repr
    made.__setattr__, made.__delattr__ = _set_once, _never_delete
    return cls


def _equals(self: Any, other: Any) -> Any:
    if type(other) is not type(self):
        return NotImplemented
    return self._compared(self) == self._compared(other)


def _hash(self: Any) -> int:
    return hash(self._compared(self))


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _set_once(self: Any, name: str, value: object) -> None:
    """Only `__init__` finds a field unset."""
    values = self.__dict__
    if name in values or name not in self.__dataclass_fields__:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")
    values[name] = value


def _never_delete(self: Any, name: str) -> None:
    raise FrozenInstanceError(f"cannot delete field {name!r}")
