"""Workers. The writer keeps a `Worker` and hands out a `Job` for each turn; the supervisor answers with `Progress`.

A turn lasts until the agent finishes or asks a question. Supervisors import this module, so it stays free of pydantic.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from looop.model.faults import FaultKind

WorkerState = Literal["running", "waiting", "done", "failed", "killed"]
Verdict = Literal["pass", "fail"]

BY_DOWN, BY_SIGNAL = "stopped by `looop down`", "stopped by a signal"


@dataclass(frozen=True)
class Check:
    """A `verify` command, or a loop's."""

    cmd: str
    by_person: bool
    expect_exit: int = 0
    of_a_loop: bool = False
    """It then runs under bash, and has not passed if it could not find a program."""


@dataclass(frozen=True)
class CheckResult:
    cmd: str
    passed: bool
    ending: str
    output: str
    ran: bool = True
    """False if it was cut short or lacked a program, so that its failure says nothing of the work."""


@dataclass(frozen=True)
class Inspection:
    """A turn in which no agent runs, only checks."""

    commit: str
    checks: list[Check]


@dataclass(frozen=True)
class Grants:
    read: list[str] = field(default_factory=list)
    write: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Agent:
    """How to start the runner. It holds the names of the variables to pass on, never their values."""

    kind: str
    stream: str
    model: str | None
    flat_usd: float
    argv: list[str]
    switches: dict[str, str]
    passed_on: list[str]
    files: dict[str, str]
    programs: list[str]
    hosts: list[str]


@dataclass(frozen=True)
class Job:
    worker: str
    turn: str
    """Also the id of the turn's allowance."""
    agent: Agent | None
    """None if the checks are only to be run on `commit`, or if the turn is for a node."""
    brief: str
    reply: str
    """What a person has answered. Without it, the turn begins a new conversation."""
    title: str
    repo: str | None
    branch: str | None
    checks: list[Check]
    confined: bool
    grants: Grants
    timeout_s: float
    stuck_after_s: float
    base: str | None = None
    """Where the checkout starts; by default, at the repo's HEAD."""
    start: str | None = None
    """A later commit to check out, if earlier turns ran on another machine."""
    commit: str | None = None


@dataclass(frozen=True)
class Progress:
    turn: str = ""
    supervisor: list[float] = field(default_factory=list)
    """Its pid and start times."""
    doing: str = "starting"
    cost_usd: float = 0.0
    estimated: bool = False
    if_lost_usd: float = 0.0
    model: str | None = None
    stuck: bool = False

    session: str | None = None
    history: str = ""
    """What the worker has been told since its brief, for a runner that cannot resume a conversation."""
    base: str | None = None
    before: list[CheckResult] | None = None
    """How the checks ended before the work began."""
    refused_hosts: list[str] = field(default_factory=list)

    ending: WorkerState | None = None
    ended: float | None = None
    detail: str = ""
    fault: FaultKind | None = None
    resets_at: float | None = None
    last_words: str = ""
    commit: str | None = None
    branch: str | None = None
    saved: bool = False
    """Whether all the work in its folder is also in `commit`, or in the repo."""
    after: list[CheckResult] | None = None
    reports: list[str] = field(default_factory=list)
    node: str | None = None
    unreachable: str = ""
    """What the envoy of a turn on a node cannot reach just now."""


@dataclass(frozen=True)
class Worker:
    id: str
    start_id: str
    """Tells this worker from an earlier one of the same id."""
    prompt: str
    runner: str
    repo: str | None
    verify_cmd: str | None
    by_person: bool
    started: float
    turns: int = 0
    state: WorkerState = "running"
    verify: Verdict | None = None
    detail: str = ""
    booked_usd: float = 0.0
    ask: str | None = None
    ended: float | None = None
    generation: int = 1
    """One more than that of the reports which the decider had before it when it started this worker."""
    base: str | None = None
    """Set only for a loop's worker, as are the next two."""
    limit_usd: float | None = None
    """For all its turns together."""
    inspection: Inspection | None = None

    @property
    def of_a_loop(self) -> bool:
        return self.base is not None

    def on_next_turn(self) -> Self:
        return replace(self, turns=self.turns + 1, state="running", ask=None, detail="", verify=None, ended=None)

    @property
    def turn(self) -> str:
        return f"{self.id}.{self.start_id}.{self.turns}"

    @property
    def is_over(self) -> bool:
        return self.state not in ("running", "waiting")


def verdict(checks: Sequence[Check], before: Sequence[CheckResult], after: Sequence[CheckResult]) -> Verdict | None:
    """Any check can fail the work. One that a model wrote proves it only if it failed before the work began."""
    if not after:
        return None
    if not all(result.passed for result in after):
        return "fail"
    failed_before = {result.cmd for result in before if not result.passed}
    return "pass" if any(check.by_person or check.cmd in failed_before for check in checks) else None
