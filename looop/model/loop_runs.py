"""What a loop adds to a task: its spec at the start, and its ruling at the end."""

from dataclasses import field
from typing import Literal

from looop.model.frozen import frozen
from looop.model.loopspec import Loop
from looop.model.quarantine import Material
from looop.model.rounds import Round
from looop.model.workers import Check, CheckResult

Terminal = Literal["AUTO_APPROVED", "HUMAN_ESCALATED", "BLOCKED"]


@frozen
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
    """This and the next three are its task's. They are stored here only with the ruling."""
    rounds: list[Round] = field(default_factory=lambda: [Round()])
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
