"""The landing queue's records, and the rule by which a red batch is split."""

from collections.abc import Sequence
from dataclasses import field
from typing import Literal

from looop.model.frozen import frozen
from looop.model.seals import Seal
from looop.model.waiting import Wait
from looop.model.workers import Check, CheckResult

MAX_RETURNS = 2
TRAILER = "Looop-Task"


@frozen
class Change:
    """What one task is to put on the branch."""

    task: str
    start: str
    commit: str
    message: str
    checks: list[Check]
    after: list[str]
    """Those in its batch that it cannot land without."""
    approved: bool = False
    """Whether its `setup` may see the person's registry credentials."""


@frozen
class Finding:
    """How checks have ended on a tree."""

    tree: str
    results: list[CheckResult]


@frozen
class Batch:
    id: str
    tip: str
    changes: list[Change]
    identity: dict[str, str]
    """git's variables for the author and the committer."""
    findings: list[Finding]


@frozen
class Trial:
    """What came of one step on a batch."""

    batch: str
    outcome: Literal["green", "narrowed", "at-fault", "already-there", "red-tip", "trouble", "stopped"]
    commits: dict[str, str] = field(default_factory=dict)
    """The tasks that it is about, in order, each with its commit on the tip."""
    finding: Finding | None = None
    is_flaky: bool = False
    problem: str = ""
    evidence: str = ""
    fix: str = ""


@frozen
class Intent:
    """A move of the branch that is sealed, and may have been made."""

    branch: str
    commits: dict[str, str]
    seals: dict[str, Seal]

    @property
    def top(self) -> str:
        return list(self.commits.values())[-1]


@frozen
class Hold:
    problem: str
    fix: str
    situation: str
    wait: Wait
    """It ends sooner if the situation changes."""
    fails: int = 0


@frozen
class Attempt:
    """How far the landing of one repo's tasks has got."""

    settings: str = ""
    """A digest of those under which the findings hold."""
    findings: list[Finding] = field(default_factory=list)
    batch: Batch | None = None
    trial: Trial | None = None
    """None while the batch is being tried."""
    intent: Intent | None = None
    hold: Hold | None = None
    deaths: int = 0

    @property
    def awaits_a_trial(self) -> bool:
        return self.batch is not None and self.trial is None

    def is_about(self, tip: str, changes: list[Change]) -> bool:
        """Whether its trial still holds. Changes that have come since do not spoil one that names its own."""
        if not (self.batch and self.trial and self.batch.tip == tip):
            return False
        if not self.trial.commits:
            return self.batch.changes == changes
        return all(change in changes for change in self.batch.changes if change.task in self.trial.commits)


@frozen
class Landed:
    """One row of the index from commits to tasks."""

    commit: str
    task: str
    start_id: str
    snapshot: int | None


def next_try(is_red: Sequence[bool], tip_is_red: bool | None) -> int | Literal["blame-the-first", "seek-a-mender"]:
    """How many changes of a stack to check next; 0 is the tip alone.

    `is_red` says of each whether the stack has been seen to fail up to there. What passes lands at once, so the
    fault is always between the tip and the lowest red change.
    """
    if not any(is_red):
        return len(is_red)
    if tip_is_red is None:
        return 0
    if tip_is_red:
        return "seek-a-mender"
    suspects = is_red.index(True) + 1
    return suspects // 2 if suspects > 1 else "blame-the-first"
