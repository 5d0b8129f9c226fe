"""A task: work to be done, from whatever source. Its record is all that the writer knows about it."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from looop.model.rounds import Round
from looop.model.state import Timer
from looop.model.text import one_line
from looop.model.waiting import HOUR_S, Wait
from looop.model.workers import CheckResult, Ending, Verdict

MAX_OPEN_TASKS = 20_000
FIRST_RETRY_S = 2.5

TaskState = Literal["queued", "working", "waiting", "ready", "landed", "done", "failed", "dropped"]
WaitsFor = Literal["room", "money", "runner", "repo", "approval", "task"]
Source = Literal["person", "rule", "decider", "loop"]
TurnKind = Literal["make", "baseline", "check", "finish"]
"""`finish` saves, publishes and checks what an earlier turn left."""


@dataclass(frozen=True)
class OpenTurn:
    kind: TurnKind
    limit_usd: float = 0.0
    """What it could have had if the day's cap were no object."""


@dataclass(frozen=True)
class Retry:
    """Its last turn was cut off, through no fault of the work's."""

    outcome: Ending | None = None
    """How the agent ended. None if it has yet to run."""
    problem: str = ""
    fix: str = ""
    fails: int = 0
    ts: float = 0.0
    situation: str = ""
    """A digest of what a person would change to mend it. It does not wait once that differs."""

    @property
    def wait(self) -> Wait:
        return Wait(self.ts, self.ts + min(FIRST_RETRY_S * 2 ** min(self.fails, 20), HOUR_S))


@dataclass(frozen=True, kw_only=True)
class Task:
    id: str
    start_id: str
    """Tells this task from an earlier one of the same id."""
    prompt: str
    source: Source
    created: float
    order: int = 0
    """Among those that were made at the same time."""
    runner: str
    repo: str | None = None
    verify_cmd: str | None = None
    after: list[str] = field(default_factory=list)
    budget_usd: float | None = None
    """By default, `max_task_usd`."""
    loop: str | None = None
    wakes_decider: bool = False
    confined: bool = True
    """Whether it was accepted on the promise of a sandbox."""
    generation: int = 1
    """One more than that of the reports which the decider had before it when it added this task."""

    state: TaskState = "queued"
    detail: str = ""
    ask: str | None = None
    cost_usd: float = 0.0

    turns: int = 0
    turn: OpenTurn | None = None
    stop: Literal["down", "kill"] | None = None
    message: str = ""
    """What its worker is told when its conversation goes on."""
    setbacks: int = 0
    """Interrupted turns or missing verdicts, in a row."""
    retry: Retry | None = None
    cannot_start: bool = False
    """Whether its runner or its sandbox failed its last start. `detail` says how."""
    ran_out: bool = False
    """Whether its last turn used up its own limit."""
    problem: str = ""
    """Why it cannot go on."""
    gave_up: bool = False

    base: str | None = None
    red_base: str | None = None
    """It failed on this base, which fails by itself, and waits for another."""
    baseline: list[CheckResult] | None = None
    rounds: list[Round] = field(default_factory=lambda: [Round()])
    first_round: int = 0
    """Where the rounds of its latest revision begin."""

    verify: Verdict | None = None
    commit: str | None = None
    branch: str | None = None
    account: str = ""
    """Its worker's last words."""
    ended: float | None = None

    @property
    def title(self) -> str:
        return one_line(self.prompt.strip().partition("\n")[0], 72)

    @property
    def turn_id(self) -> str:
        return f"{self.id}.{self.start_id}.{self.turns}"

    @property
    def is_under_way(self) -> bool:
        return self.state in ("queued", "working", "waiting")

    @property
    def is_open(self) -> bool:
        return self.is_under_way or self.state == "ready"

    @property
    def round(self) -> Round:
        return self.rounds[-1]

    @property
    def latest_rounds(self) -> list[Round]:
        return self.rounds[self.first_round :]

    @property
    def place_in_line(self) -> tuple[bool, bool, float, int]:
        """Begun work goes first, then a person's before the decider's, and then the oldest."""
        return not self.turns, self.source == "decider", self.created, self.order

    def more_money_command(self, usual_budget_usd: float, turn_usd: float) -> str:
        """What lets it have another turn."""
        has_some_left = self.cost_usd < (usual_budget_usd if self.budget_usd is None else self.budget_usd)
        return f"looop task revise {self.id}" + (
            "" if has_some_left else f" --budget {math.ceil(self.cost_usd + turn_usd)}"
        )

    def in_round(self, **news: Any) -> Self:
        return replace(self, rounds=[*self.rounds[:-1], replace(self.round, **news)])


@dataclass(frozen=True)
class Recurring:
    """A task that is made anew on a schedule."""

    template: Task
    cron: str
    timer: Timer
    last: str | None = None
