"""The escalation budget and the three breakers. They have no state of their own: each time, the records are read."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, Self

from looop.loops.arbiter import Breaker
from looop.model.frozen import frozen
from looop.model.waiting import DAY_S
from looop.store import loop_runs
from looop.store.profile import Profile

ESCALATIONS_A_DAY = 5
REJECTIONS_IN_A_ROW = 3


@frozen
class Ruled:
    """A line of `rulings.jsonl`."""

    ts: float
    event: Literal["AUTO_APPROVED", "HUMAN_ESCALATED", "BLOCKED", "accepted", "rejected", "reset"]
    loop: str
    """Empty in a reset of them all."""
    snapshot: str
    run: str = ""
    version: str = ""
    counts: bool = False
    """Whether it spends the escalation budget."""


@dataclass
class Breakers:
    suspended: set[str] = field(default_factory=set)
    expired: dict[str, str] = field(default_factory=dict)
    """The loop of each expired version."""
    circuit_open: bool = False
    _escalations: list[float] = field(default_factory=list)
    _approvals: dict[str, dict[str, bool]] = field(default_factory=dict)
    """For each version, its approved runs in order, and whether a person rejected each."""

    @classmethod
    def of(cls, records: Iterable[Ruled]) -> Self:
        breakers = cls()
        for record in records:
            breakers.take(record)
        return breakers

    @classmethod
    def read(cls, profile: Profile) -> Self:
        """Raises BadInput if a record is damaged."""
        return cls.of(loop_runs.rows(Ruled, profile.rulings))

    def take(self, record: Ruled) -> None:
        approvals = self._approvals.setdefault(record.version, {})
        if record.event == "AUTO_APPROVED":
            approvals[record.run] = False
        elif record.event == "rejected" and record.run in approvals:
            approvals[record.run] = True
            self.suspended.add(record.loop)
            streaks = (len(list(streak)) for were_rejected, streak in groupby(approvals.values()) if were_rejected)
            if max(streaks) >= REJECTIONS_IN_A_ROW:
                self.expired[record.version] = record.loop
        elif record.event == "reset" and record.loop:
            self.suspended.discard(record.loop)
        elif record.event == "reset":
            self.suspended, self.circuit_open, self._escalations = set(), False, []
        elif record.counts:
            self._escalations = [*(ts for ts in self._escalations if record.ts - ts < DAY_S), record.ts]
            self.circuit_open |= len(self._escalations) > ESCALATIONS_A_DAY

    def holding(self, loop: str, version: str) -> Breaker:
        if version in self.expired:
            return "policy_expired"
        if loop in self.suspended:
            return "policy_suspended"
        return "circuit_open" if self.circuit_open else "none"
