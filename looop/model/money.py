"""Tokens, costs, and the arithmetic of the daily cap."""

import math
from dataclasses import dataclass
from typing import Self

PRECISION = 8


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Cost:
    usd: float = 0.0
    estimated: bool = False


@dataclass(frozen=True)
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


@dataclass(frozen=True)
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
