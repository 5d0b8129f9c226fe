"""A run of a loop: all that has been measured and said in it. What it does next follows from this alone."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from looop.model.loopspec import Loop
from looop.model.quarantine import Material
from looop.model.workers import Check, CheckResult, Doubt

Terminal = Literal["AUTO_APPROVED", "HUMAN_ESCALATED", "BLOCKED"]
Seat = Literal["A", "B", "C", "D"]


@dataclass(frozen=True)
class Diff:
    commit: str
    tree: str
    files: list[str]
    """A rename is two."""
    summary: str
    opaque: list[str] = field(default_factory=list)
    """What of it a reviewer cannot judge by reading."""


@dataclass(frozen=True)
class Review:
    verdict: Literal["approve", "reject"]
    category: str | None
    findings: list[str]
    no_new_design: bool
    follows_pattern: bool
    reversible: bool
    self_contained: bool
    by: str = ""


@dataclass(frozen=True)
class Round:
    diff: Diff | None = None
    checks: list[CheckResult] | None = None
    reviews: dict[Seat, Review] = field(default_factory=dict)
    maker_usd: float = 0.0
    review_usd: float = 0.0
    maker_said: str = ""
    """How its turn ended, if not well."""
    doubts: list[Doubt] = field(default_factory=list)
    """Those that put its passing checks in question."""


@dataclass(frozen=True)
class Run:
    id: str
    loop: Loop
    """As it was at the start: an edit does not move the goalposts of a run under way."""
    trigger: str
    started: float
    repo: str
    base: str
    maker: str
    checker: str
    checks: list[Check]
    human_owned: list[str]
    item: str = ""
    """The id and labels of the issue or pull request that it is for."""
    external: list[Material] = field(default_factory=list)
    for_decider: bool = False

    baseline: list[CheckResult] | None = None
    rounds: list[Round] = field(default_factory=lambda: [Round()])
    turn: str | None = None
    """Its worker's, while one is out."""
    setbacks: int = 0
    """Interrupted turns or missing verdicts, in a row."""
    allowed: list[str] = field(default_factory=list)
    """What a person has let it run outside the sandbox."""
    ask: str | None = None
    undecidable: str = ""

    state: Literal["RUNNING", Terminal] = "RUNNING"
    rule: str | None = None
    why: str = ""
    unproven: list[str] = field(default_factory=list)
    branch: str | None = None
    snapshot: str | None = None
    person: Literal["accepted", "rejected"] | None = None

    @property
    def round(self) -> Round:
        return self.rounds[-1]

    @property
    def maker_usd(self) -> float:
        return sum(each.maker_usd for each in self.rounds)

    @property
    def cost_usd(self) -> float:
        return round(self.maker_usd + sum(each.review_usd for each in self.rounds), 8)

    @property
    def left_usd(self) -> float:
        return max(self.loop.binding.max_run_usd - self.cost_usd, 0)

    def in_round(self, **news: Any) -> Self:
        return replace(self, rounds=[*self.rounds[:-1], replace(self.round, **news)])
