"""Tokens, costs, and the arithmetic of the daily cap."""

import math
from collections.abc import Iterable, Mapping
from typing import Self

from looop.model.frozen import frozen

PRECISION = 8


@frozen
class Tokens:
    """`input` excludes cached tokens; `output` includes reasoning."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    def __add__(self, other: Self) -> "Tokens":
        return Tokens(*(mine + theirs for mine, theirs in zip(self.counts, other.counts, strict=True)))

    def __sub__(self, other: Self) -> "Tokens":
        return Tokens(*(max(mine - theirs, 0) for mine, theirs in zip(self.counts, other.counts, strict=True)))

    def __bool__(self) -> bool:
        return any(self.counts)

    @property
    def counts(self) -> tuple[int, int, int, int]:
        return self.input, self.output, self.cache_read, self.cache_write


@frozen
class Cost:
    usd: float = 0.0
    estimated: bool = False


@frozen
class Quota:
    """One window of a subscription."""

    used: float
    """A share, from 0 to 1."""
    resets_at: float


def held_until(windows: Iterable[Quota], keep: float, now: float) -> float | None:
    """When paid work may go on, if it has to wait so that `keep` of each window is left to the subscription's owner."""
    return max(
        (each.resets_at for each in windows if each.resets_at > now and each.used >= 1 - keep - 1e-9), default=None
    )


@frozen
class Allowance:
    """Money set aside for one call. It is on disk until the call is booked, so a crash cannot lose the spend."""

    id: str
    kind: str
    runner: str
    usd: float
    if_lost_usd: float
    """What to book if the call's end is never seen."""
    worker: str | None = None
    """The worker whose supervisor holds it; otherwise the writer itself does."""


@frozen
class Budget:
    """Today's money."""

    cap_usd: float | None
    spent_usd: float
    reserved_usd: float = 0.0

    @property
    def left_usd(self) -> float:
        if self.cap_usd is None:
            return math.inf
        return max(round(self.cap_usd - self.spent_usd - self.reserved_usd, PRECISION), 0.0)

    def allowance_usd(self, limit_usd: float) -> float:
        return min(limit_usd, self.left_usd)


def amount(value: object) -> float:
    """A reported number, or 0 for anything that cannot be an amount."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return 0.0
    return float(value) if 0 < value < math.inf else 0.0


def tokens_in(usage: Mapping[str, object], *keys: str) -> Tokens:
    """Token counts under `keys`, which are in the order input, output, cache read, cache write."""
    return Tokens(*(int(amount(usage.get(key))) for key in keys))
