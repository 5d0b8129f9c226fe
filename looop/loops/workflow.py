"""What a loop adds to the way that every task goes: a spec, reviewers and the arbiter."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from looop.loops import asking, progress, rulings
from looop.loops.context import makers_prompt, what_was_asked
from looop.loops.repos import measure, patch
from looop.loops.starting import package_state
from looop.model.errors import LooopError, Refused
from looop.model.frozen import frozen
from looop.model.loop_runs import Run
from looop.model.rounds import Diff, Round, Seat
from looop.model.tasks import Task, TurnKind
from looop.model.text import usd
from looop.model.workers import Check
from looop.runners.base import Question
from looop.store import loop_runs
from looop.store.writer import Writer
from looop.tasks import reviewers
from looop.tasks.workflow import Assignment


@frozen
class LoopWorkflow:
    """It is also its own `Reviewers`."""

    writer: Writer
    run_id: str
    lands_by_itself: bool
    needs_baseline = True

    @cached_property
    def _spec(self) -> Run:
        if not (run := self.writer.cached(Run, loop_runs.active_path(self.writer.profile, self.run_id))):
            raise Refused("the record of its run is gone")
        return run

    def _run(self, task: Task) -> Run:
        return loop_runs.with_its_task(self._spec, task)

    def label(self, task: Task) -> str:
        return f"loop {task.id}, round {len(task.rounds)}"

    def assignment(self, task: Task, kind: TurnKind) -> Assignment:
        run = self._run(task)
        if kind in ("baseline", "check"):
            return Assignment(task.prompt, run.checks, commit=run.round.diff.commit if run.round.diff else run.base)
        if run.loop.binding.production and package_state(run.loop) != "consistent":
            raise Refused("its plan changed while it ran")
        return Assignment(self.writer.profile.secrets.mask(makers_prompt(self.writer.profile, run)), [])

    def measure(self, task: Task) -> Diff:
        return measure(self.writer.profile, self._run(task), task.round.result or self._spec.base)

    def must_stop(self, task: Task) -> bool:
        return progress.must_stop(self._run(task))

    def may_check(self, round: Round) -> bool:
        return not progress.strays(self._spec, round)

    def complaints(self, round: Round) -> list[str]:
        return progress.complaints(self._spec, round) if progress.may_be_repaired(round) else []

    def evidence(self, task: Task) -> str:
        return asking.commands_of(self._spec)

    def repair_message(self, task: Task) -> str:
        return ""

    def out_of_money(self, task: Task) -> Task:
        """What a maker has left by then is measured and checked all the same."""
        if task.ran_out:
            return replace(task, ran_out=False, message="").in_round(result=task.commit or "", maker_said=task.detail)
        limit, binding = usd(self._spec.loop.binding.max_run_usd), f"loops/{self._spec.loop.name}.json"
        return replace(task, problem=f"it has spent its {limit}; to allow more, raise max_run_usd in {binding}")

    def conclude(self, task: Task) -> str:
        """A run that ends early, as when its maker gives up, is ruled on with all the work that it has by then."""
        if task.commit and not task.round.diff:
            with suppress(LooopError):
                task = task.in_round(diff=measure(self.writer.profile, self._run(task), task.commit))
        return rulings.rule(self.writer, task, self._run(task), lands_by_itself=self.lands_by_itself)

    def own_checks(self, task: Task) -> list[Check]:
        """A person may have accepted its run although some failed."""
        passed = {result.cmd for result in task.round.checks or [] if result.passed}
        return [check for check in loop_runs.find(self.writer.profile, task.id).checks if check.cmd in passed]

    @property
    def reviewers(self) -> "LoopWorkflow":
        return self

    @property
    def runner(self) -> str:
        return self._spec.checker

    def next_seat(self, round: Round) -> Seat | None:
        return None if round.doubts or (round.diff and round.diff.opaque) else progress.next_seat(round)

    def question(self, task: Task, seat: Seat) -> Question:
        profile, run = self.writer.profile, self._run(task)
        assert run.round.diff is not None
        shown = patch(profile, run, run.round.diff.commit)
        return reviewers.question(profile, seat, what_was_asked(profile, run), shown, run.round.checks or [])

    def without_a_verdict(self, task: Task, why: str) -> Task:
        return replace(task, problem=why)
