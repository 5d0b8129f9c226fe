"""What the loop remembers between ticks."""

from dataclasses import field, replace
from typing import Literal, Self

from looop.model.faults import Fault
from looop.model.frozen import frozen
from looop.model.money import Quota, held_until
from looop.model.seals import Head
from looop.model.spin import Streak
from looop.model.waiting import HOUR_S, Backoff, Wait

MAX_REMARKS = 10
MAX_RESULTS = 100

PERSON, FOLLOW_UP = "person", "follow-up"


@frozen
class Promotion:
    """A worker's own words and reports, which looop has let become material."""

    text: str
    generation: int


@frozen
class Note:
    """Something for the next decision to see. It stays until a usable decision has seen it."""

    id: str
    kind: Literal["person", "result", "worker", "schedule", "remark"]
    """A remark waits for something else to wake the decider; every other kind wakes it."""
    title: str
    body: str = ""
    """Shown as material."""
    words: str = ""
    """A person's own words."""
    promotion: Promotion | None = None

    @property
    def source(self) -> str:
        return f"{self.kind}:{self.id}"

    @property
    def cause(self) -> str:
        return self.id if self.kind == "schedule" else self.kind


@frozen
class Timer:
    setting: str
    armed: float
    due: float


@frozen
class RuleFailure:
    backoff: Backoff
    detail: str


@frozen
class RunnerFault:
    backoff: Backoff
    fault: Fault


@frozen
class Mender:
    """The one task that gets repair rounds for a repo whose branch is red."""

    base: str
    task: str


@frozen
class State:
    hash: str | None = None
    """The hash of `seen`. Kept in `.last-tick-hash`."""
    backoff: Backoff | None = None
    """Kept in `.tick-backoff`."""
    fault: Fault | None = None
    fresh_attempt: bool = False
    """A person acted since the last failure, which earns an attempt whatever the backoff."""

    seen: dict[str, str] = field(default_factory=dict)
    """The world that the last usable decision saw, plus the loop's own writes since."""
    signals: dict[str, str] = field(default_factory=dict)
    policy_hash: str = ""
    authored: dict[str, str] = field(default_factory=dict)
    """The digest of each file as the loop wrote it. A file that differs has been edited by a person."""
    attended: dict[str, float] = field(default_factory=dict)

    notes: tuple[Note, ...] = ()
    follow_up: Wait | None = None
    timers: dict[str, Timer] = field(default_factory=dict)
    calls: tuple[float, ...] = ()
    usage_limits: dict[str, Wait] = field(default_factory=dict)
    quotas: dict[str, list[Quota]] = field(default_factory=dict)
    """For each runner on a subscription, its windows as last seen."""
    runner_faults: dict[str, RunnerFault] = field(default_factory=dict)
    """Of runners whose workers could not reach their model. Their tasks wait."""
    menders: dict[str, Mender] = field(default_factory=dict)
    backlogs: dict[str, list[str]] = field(default_factory=dict)
    """For each repo, its files that tasks are read from. They are human-owned."""
    tips: dict[str, str] = field(default_factory=dict)
    """For each repo on which a task has landed, where its branch was last seen."""
    streaks: dict[str, Streak] = field(default_factory=dict)
    approved: tuple[str, ...] = ()
    """The ids of asks that a person approved and that have not run yet."""
    denied: tuple[str, ...] = ()
    in_doubt: tuple[str, ...] = ()
    """Fingerprints of actions whose outcome is unknown."""

    tried: dict[str, str] = field(default_factory=dict)
    """For each version of a rule, the last signal that it was tried against."""
    rule_failures: dict[str, RuleFailure] = field(default_factory=dict)
    alerted: dict[str, str] = field(default_factory=dict)
    loop_timers: dict[str, Timer] = field(default_factory=dict)
    breakers: dict[str, str] = field(default_factory=dict)
    """What `status` says of each open one. The arbiter goes by the records, not by this."""
    head: Head | None = None

    def noticing(self, policy_hash: str) -> Self:
        """The loop's own writes are already in `policy_hash`, so any other hash is a person's edit."""
        if policy_hash == self.policy_hash:
            return self
        retry = {name: replace(f, backoff=replace(f.backoff, ts=0)) for name, f in self.rule_failures.items()}
        edited = replace(self, fresh_attempt=True, streaks={}, denied=(), rule_failures=retry)
        return replace(edited if self.policy_hash else self, policy_hash=policy_hash)

    def noting(self, note: Note) -> Self:
        """A note replaces an earlier one of its id. Unread ones are bounded, but a person's are all kept."""
        notes = (*(each for each in self.notes if each.id != note.id), note)
        old = [each for each in notes if each.kind == "remark"][:-MAX_REMARKS]
        old += [each for each in notes if each.kind not in ("remark", PERSON)][:-MAX_RESULTS]
        kept = tuple(each for each in notes if each not in old)
        return replace(self, notes=kept, fresh_attempt=self.fresh_attempt or note.kind == PERSON)

    def limiting(self, runner: str, wait: Wait) -> Self:
        return replace(self, usage_limits=self.usage_limits | {runner: wait})

    def seeing_quota(self, runner: str, windows: list[Quota], keep: float, now: float) -> Self:
        """Once only the owner's share of a window is left, the runner waits for its reset."""
        if not windows:
            return self
        seen, until = replace(self, quotas=self.quotas | {runner: windows}), held_until(windows, keep, now)
        return seen.limiting(runner, Wait(now, until)) if until and keep else seen

    def current_quotas(self, now: float) -> dict[str, list[Quota]]:
        found = {runner: [each for each in windows if each.resets_at > now] for runner, windows in self.quotas.items()}
        return {runner: windows for runner, windows in found.items() if windows}

    def calls_within_hour(self, now: float) -> tuple[float, ...]:
        return tuple(ts for ts in self.calls if 0 <= now - ts < HOUR_S)

    def calling(self, now: float) -> Self:
        return replace(self, calls=(*self.calls_within_hour(now), now), fresh_attempt=False)
