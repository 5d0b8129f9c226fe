"""The one way that every task goes, and the few places at which a kind of task has a say in it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, Protocol

from looop.model.frozen import frozen
from looop.model.rounds import MAX_ROUNDS, Diff, Round, Seat
from looop.model.tasks import Task, TurnKind
from looop.model.workers import Check, Ending

if TYPE_CHECKING:
    from looop.runners.base import Question

Step = Literal[TurnKind, "measure", "review", "repair", "ran-out", "conclude"]


@frozen
class Assignment:
    """What one turn is to do."""

    prompt: str
    checks: list[Check]
    branch: str | None = None
    commit: str | None = None
    """The checks are only to be run on this."""
    outcome: Ending | None = None
    """No agent runs: the turn goes on from here."""

    @property
    def needs_an_agent(self) -> bool:
        return not (self.commit or self.outcome)


class Reviewers(Protocol):
    @property
    def runner(self) -> str: ...

    def next_seat(self, round: Round) -> Seat | None: ...

    def question(self, task: Task, seat: Seat) -> "Question": ...

    def without_a_verdict(self, task: Task, why: str) -> Task:
        """What becomes of a task whose review cannot be had."""


class Workflow(Protocol):
    """Its methods may raise LooopError, which ends the task with that cause."""

    @property
    def needs_baseline(self) -> bool: ...

    @property
    def reviewers(self) -> Reviewers | None: ...

    def label(self, task: Task) -> str:
        """How the journal names it."""

    def assignment(self, task: Task, kind: TurnKind) -> Assignment: ...

    def measure(self, task: Task) -> Diff: ...

    def must_stop(self, task: Task) -> bool:
        """Whether its latest round is its last, whatever its checks say."""

    def may_check(self, round: Round) -> bool: ...

    def complaints(self, round: Round) -> list[str]:
        """Why a round's work is not good enough."""

    def evidence(self, task: Task) -> str:
        """What a person is shown before they let its checks run."""

    def repair_message(self, task: Task) -> str:
        """Empty if the next round is a new conversation."""

    def out_of_money(self, task: Task) -> Task:
        """What becomes of a task that has used up its budget, or a turn's limit."""

    def conclude(self, task: Task) -> str:
        """Stages its end, and returns the journal's line."""

    def own_checks(self, task: Task) -> list[Check]:
        """Those that it has to pass again as it lands, beside the repo's `verify`."""


Workflows = Callable[[Task], Workflow]


def next_step(task: Task, flow: Workflow) -> Step:
    """What a task does next follows from its record alone."""
    latest = task.round
    if task.retry and task.retry.outcome:
        return "finish"
    if task.problem:
        return "conclude"
    if task.ran_out:
        return "ran-out"
    if latest.result is None:
        return "baseline" if flow.needs_baseline and task.baseline is None else "make"
    if latest.diff is None:
        return "measure"
    if repeats_itself(task.latest_rounds) or flow.must_stop(task):
        return "conclude"
    if flow.may_check(latest):
        if latest.checks is None:
            return "check"
        if not latest.failed_checks and flow.reviewers and flow.reviewers.next_seat(latest):
            return "review"
    return "repair" if flow.complaints(latest) and len(task.latest_rounds) < MAX_ROUNDS else "conclude"


def repeats_itself(rounds: Sequence[Round]) -> bool:
    *earlier, latest = rounds
    return any(each.diff and latest.diff and each.diff.tree == latest.diff.tree for each in earlier)


def failed_checks_in_words(round: Round) -> list[str]:
    return [f"`{result.cmd}` failed: {result.ending}" for result in round.failed_checks]
