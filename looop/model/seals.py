"""A seal is how other records name a snapshot."""

from dataclasses import dataclass


def snapshot_id(number: int) -> str:
    return f"{number:06}"


@dataclass(frozen=True)
class Seal:
    number: int
    digest: str

    @property
    def id(self) -> str:
        return snapshot_id(self.number)


@dataclass(frozen=True)
class Head(Seal):
    """The newest snapshot."""

    key: str
    latest: float
    """The latest time that any snapshot bears."""
