"""A task: work to be done, from whatever source. Its record is all that the writer knows about it."""

import math
from dataclasses import KW_ONLY, field, replace
from typing import Any, Literal, Self

from looop.model.frozen import frozen
from looop.model.github import Issue, PullRequest
from looop.model.rounds import Round
from looop.model.state import Timer
from looop.model.text import one_line
from looop.model.waiting import HOUR_S, Wait
from looop.model.workers import Check, CheckResult, Ending, Verdict

MAX_OPEN_TASKS = 20_000
FIRST_RETRY_S = 2.5

TaskState = Literal["queued", "working", "waiting", "ready", "landing", "landed", "done", "failed", "dropped"]
WaitsFor = Literal["room", "money", "runner", "repo", "approval", "task"]
TRIAL_ID = "looop-doctor"

Source = Literal["person", "rule", "decider", "loop", "issue"]
Approver = Literal["person", "reviewers", "settings"]
TurnKind = Literal["make", "baseline", "check", "finish"]
"""`finish` saves, publishes and checks what an earlier turn left."""


@frozen
class OpenTurn:
    kind: TurnKind
    limit_usd: float = 0.0
    """What it could have had if the day's cap were no object."""


@frozen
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


@frozen
class Landing:
    """Leave to land exactly the change from `start` to `commit`."""

    by: Approver
    ts: float
    start: str
    commit: str
    checks: list[Check]
    """The task's own, beside the repo's `verify`."""
    objection: str = ""
    """The conflict or the failure for which it did not land."""


@frozen
class Task:
    _: KW_ONLY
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
    is_a_trial: bool = False
    """Of `doctor --live`, which alone tells how it went."""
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
    stopped_by: str = ""
    """The request that killed it. A crash may have that applied again, which is no second kill."""
    message: str = ""
    """What its worker is told when its conversation goes on."""
    revisions: list[str] = field(default_factory=list)
    """What a person has said since it was added. Its reviewers are told too."""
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
    start: str | None = None
    """Where its own work begins, if it was stacked on the results of other tasks."""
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

    landing: Landing | None = None
    returns: int = 0
    """How often landing has sent it back to its worker. With a pull request, since a person's last word."""
    landed_as: str | None = None
    """Its commit on the repo's branch. If a person merged it, the tip at which that was seen."""
    reverts: str | None = None
    """The task that it takes back."""

    issue: Issue | None = None
    pull: PullRequest | None = None
    posted: list[str] = field(default_factory=list)
    """The marks of its comments on GitHub."""
    heard: list[str] = field(default_factory=list)
    """The keys of the remarks from there that its worker has been given."""

    @property
    def title(self) -> str:
        return one_line(self.issue.title if self.issue else self.prompt.strip().partition("\n")[0], 72)

    @property
    def turn_id(self) -> str:
        return f"{self.id}.{self.start_id}.{self.turns}"

    @property
    def is_under_way(self) -> bool:
        return self.state in ("queued", "working", "waiting")

    @property
    def is_open(self) -> bool:
        return self.is_under_way or self.state in ("ready", "landing")

    @property
    def may_land(self) -> bool:
        """One that failed only at landing may be tried again."""
        return self.state == "ready" or (self.state == "failed" and self.landing is not None)

    @property
    def misgivings(self) -> list[str]:
        """Why a person should look before it lands. On a loop's reviews, the arbiter or a person has already ruled."""
        rejections = {} if self.loop else self.round.rejections
        said = (": ".join([f"reviewer {seat} rejects it", *each.findings[:1]]) for seat, each in rejections.items())
        return [*(doubt.detail for doubt in self.round.doubts), *said, *self._of_a_stranger]

    @property
    def reasons_not_to_push(self) -> list[str]:
        """Pushed code runs in CI, with the repo's secrets. What a revision leaves unfinished may be a conflict."""
        grave = ("human-owned", "secret", *(["unfinished"] if self.first_round else []))
        return [*(doubt.detail for doubt in self.round.doubts if doubt.kind in grave), *self._of_a_stranger]

    @property
    def is_pushed(self) -> bool:
        """Whether its pull request has all its work."""
        return bool(self.pull and self.change and self.pull.basis == self.change[1])

    @property
    def _of_a_stranger(self) -> list[str]:
        if not self.issue or self.issue.author_may_write:
            return []
        return [f"{self.issue.author} wrote its issue, and may not write to the repo"]

    @property
    def change(self) -> tuple[str, str] | None:
        """The commits between which its own work lies."""
        if self.commit and self.base:
            return self.start or self.base, self.commit
        return (self.landing.start, self.landing.commit) if self.landing else None

    @property
    def round(self) -> Round:
        return self.rounds[-1]

    @property
    def latest_rounds(self) -> list[Round]:
        return self.rounds[self.first_round :]

    @property
    def seniority(self) -> tuple[float, int]:
        """Sorts tasks as they were added, and those of a backlog as it lists them."""
        return self.created, self.order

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


@frozen
class Recurring:
    """A task that is made anew on a schedule."""

    template: Task
    cron: str
    timer: Timer
    last: str | None = None
