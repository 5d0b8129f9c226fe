"""A seal is how other records name a snapshot."""

from looop.model.frozen import frozen


def snapshot_id(number: int) -> str:
    return f"{number:06}"


@frozen
class Seal:
    number: int
    digest: str

    @property
    def id(self) -> str:
        return snapshot_id(self.number)


@frozen
class Head(Seal):
    """The newest snapshot."""

    key: str
    latest: float
    """The latest time that any snapshot bears."""
