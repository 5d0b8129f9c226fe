"""The queue: it takes each task as far as it can go, and needs no decider for that."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

from looop.model.actions import AskHuman
from looop.model.admission import Go, Later, Need, Never, Situation, admit
from looop.model.asks import TaskApproval
from looop.model.errors import Halt, LooopError
from looop.model.outcomes import Outcome
from looop.model.rounds import Round
from looop.model.settings import Settings
from looop.model.tasks import Task, TurnKind
from looop.model.text import one_line
from looop.sandbox.grants import would_be_confined
from looop.store import asks, journal, tasks
from looop.store.writer import Writer
from looop.tasks.repo_waits import other_mender, repo_wait, tip_of
from looop.tasks.situation import left_usd, need_of, situation_of
from looop.tasks.workflow import Step, Workflow, Workflows, next_step

_DOING = {"baseline": "checking the base commit", "check": "checking the result"}


@dataclass
class Pass:
    """What came of one pass over the queue."""

    lines: list[str] = field(default_factory=list)
    started: dict[str, str] = field(default_factory=dict)
    waits: dict[str, Later] = field(default_factory=dict)
    review: tuple[Task, float] | None = None
    """The first that is due, with its limit. It is a call, and so it is a tick's move."""
    polls: bool = False
    """Whether a task waits for something that the writer does not hear of."""

    @property
    def progress(self) -> Outcome | None:
        return Outcome("acted", self.lines[-1]) if self.lines else None

    @property
    def hold(self) -> Outcome | None:
        """Why nothing happens, if time or a person has to end that."""
        held = {task_id: wait for task_id, wait in self.waits.items() if wait.until or wait.is_trouble}
        if not held:
            return None
        task_id = min(held, key=lambda each: held[each].until or float("inf"))
        wait = held[task_id]
        return Outcome(
            "budget" if wait.waits_for == "money" else "backoff", f"task {task_id} waits: {wait.why}", wait.until
        )


class Queue:
    def __init__(
        self, writer: Writer, settings: Settings, workflows: Workflows, *, may_start: bool = True, quiet_about: str = ""
    ) -> None:
        """The start of the task `quiet_about` gets no journal line, as the caller's own tells of it."""
        self._writer, self._profile, self._settings = writer, writer.profile, settings
        self._workflows, self._may_start, self._quiet_about = workflows, may_start, quiet_about
        self._tip = cache(lambda repo: tip_of(self._profile, settings, repo))
        self._known: Situation | None = None
        self._pass = Pass()

    def advance(self, only: Callable[[Task], bool] = lambda _: True) -> Pass:
        """First all that needs no seat, as a task that ends may be what another waits for."""
        for task in tasks.held_by(self._writer, "active"):
            if task.state == "queued" and only(task):
                self.settle(task)
        if self._may_start:
            for task in sorted(tasks.held_by(self._writer, "active", "queued"), key=lambda task: task.place_in_line):
                if task.state == "queued" and only(task):
                    self._admit(task)
        return self._pass

    def advance_one(self, task_id: str) -> Pass:
        """Out of its turn, and with no look at the others."""
        task = self.settle(tasks.require(self._profile, task_id))
        if task.state == "queued" and not task.ask:
            self._admit(task)
        return self._pass

    def settle(self, task: Task) -> Task:
        """Takes each step that costs nothing, until it needs a turn, a review or a person."""
        while task.state == "queued" and not task.ask:
            flow = self._workflows(task)
            step = _next_step(task, flow)
            if step in ("make", "baseline", "finish", "review") or (step == "check" and not self._needs_leave(task)):
                break
            with self._writer.transaction():
                self._guarded(task, step, lambda: self._take(task, flow, step))  # noqa: B023
            task = tasks.require(self._profile, task.id)
        return task

    def review(self, task: Task, limit_usd: float, should_stop: Callable[[], bool]) -> Outcome:
        from looop.tasks.reviewing import review  # Loading it would slow every worker's start.

        task = tasks.require(self._profile, task.id)
        flow = self._workflows(task)
        if task.state != "queued" or _next_step(task, flow) != "review":  # A request has come in between.
            return Outcome("refused", f"task {task.id} needs no review any more")

        def ask() -> None:
            assert flow.reviewers is not None
            reviewed, line = review(self._writer, self._settings, task, flow.reviewers, limit_usd, should_stop)
            self._save(reviewed, f"{flow.label(task)}: {line}")

        with self._writer.transaction():
            self._guarded(task, "review", ask)
        return self._pass.progress or Outcome("acted", f"task {task.id} could not be reviewed")

    def _take(self, task: Task, flow: Workflow, step: Step) -> None:
        match step:
            case "measure":
                self._measure(task, flow)
            case "check":
                self._ask_leave(task, flow)
            case "repair":
                self._repair(task, flow)
            case "ran-out":
                self._save(flow.out_of_money(task))
            case _:
                self._pass.lines.append(flow.conclude(task))

    def _guarded(self, task: Task, step: Step, take: Callable[[], None]) -> None:
        """A step that fails ends its task with the cause, and holds up no other."""
        try:
            take()
        except Halt:
            raise
        except LooopError as error:
            why = self._profile.secrets.mask(one_line(str(error)))
            if step == "conclude":
                failed = replace(task, state="failed", detail=why, ended=self._profile.clock())
                self._save(failed, f"task {task.id} failed: {why}")
            else:
                self._save(replace(task, problem=why, retry=None))

    def _measure(self, task: Task, flow: Workflow) -> None:
        diff = flow.measure(task)
        twin = next((each for each in task.latest_rounds if each.diff and each.diff.tree == diff.tree), task.round)
        self._save(task.in_round(diff=diff, checks=twin.checks, doubts=twin.doubts, reviews=twin.reviews))

    def _repair(self, task: Task, flow: Workflow) -> None:
        if mender := other_mender(self._writer, task):
            why = f"its verify fails on the branch too, which is for task {mender} to mend"
            waiting = replace(task.in_round(checks=None), red_base=task.base, detail=why)
            return self._save(waiting, f"{flow.label(task)} waits: {why}")
        line = f"{flow.label(task)}: sent back to its worker: {one_line('; '.join(flow.complaints(task.round)), 400)}"
        return self._save(replace(task, rounds=[*task.rounds, Round()], message=flow.repair_message(task)), line)

    def _needs_leave(self, task: Task) -> bool:
        """A person must agree before a worker's code runs as them, or sees their credentials."""
        is_exposed = task.round.needs_credentials or not (
            task.confined or would_be_confined(self._profile, self._settings)
        )
        return is_exposed and not task.round.approved

    def _ask_leave(self, task: Task, flow: Workflow) -> None:
        if task.round.needs_credentials:
            question = f"The setup of task {task.id} may need your registry credentials. May its packages see them?"
        else:
            question = f"No sandbox works here. May the checks of task {task.id} run its worker's code, as you?"
        ask = TaskApproval(
            ts=self._profile.clock(),
            action=AskHuman(question=question),
            move=task.turn_id,
            task=task.id,
            purpose="checks",
            evidence=self._profile.secrets.mask(flow.evidence(task)),
        ).named()
        self._writer.stage(*asks.opening(self._profile, ask))
        line = f"{flow.label(task)}: its checks wait for approval as ask {ask.id}"
        self._save(replace(task, ask=ask.id, detail="verify waits for approval"), line)

    def _admit(self, task: Task) -> None:
        situation = self._situation()
        if not task.turns and situation.free_seats <= 0 and self._pass.waits:
            return  # A long queue is not gone through for nothing.
        flow = self._workflows(task)
        step = _next_step(task, flow)
        task, need = self._need(task, flow, step)
        match admit(need, situation):
            case Later() as wait:
                self._pass.waits[task.id] = wait
            case Never():
                with self._writer.transaction():
                    spent = flow.out_of_money(task)
                    self._save(spent)
                self.settle(spent)
            case Go() as go if step == "review":
                self._pass.review = self._pass.review or (task, go.limit_usd)
            case Go() as go if step in ("make", "baseline", "check", "finish"):
                self._start(task, flow, step, go)

    def _need(self, task: Task, flow: Workflow, step: Step) -> tuple[Task, Need]:
        settings = self._settings
        if step == "review" and flow.reviewers:
            runner, gone = flow.reviewers.runner, None
            if not settings.can_answer(runner):
                gone = Later("runner", f"its reviewer, runner {runner}, is gone from the settings", is_trouble=True)
            need = Need(task.id, runner=runner, takes_a_seat=False, limit_usd=settings.max_tick_usd, blocked=gone)
            return task, replace(need, left_usd=left_usd(task, settings))
        need = need_of(self._profile, settings, task, calls_its_agent=step == "make")
        if task.retry or task.red_base:
            self._pass.polls = True
            task, wait = repo_wait(self._profile, settings, task, self._tip(task.repo))
            need = replace(need, blocked=need.blocked or wait)
        return task, replace(need, takes_a_seat=task.stop != "kill")

    def _start(self, task: Task, flow: Workflow, kind: TurnKind, go: Go) -> None:
        from looop.tasks.starting import start_turn  # A command that starts nothing needs no runner's code.

        try:
            work = flow.assignment(task, kind)
        except LooopError as error:
            with self._writer.transaction():
                stopped = replace(task, problem=one_line(str(error)), retry=None)
                self._save(stopped)
            self.settle(stopped)
            return
        if task.retry and task.retry.outcome:
            work = replace(work, outcome=task.retry.outcome)
        doing = _DOING.get(kind, f"{task.runner} is making the change")
        lines = [] if task.retry or task.id == self._quiet_about else [f"{flow.label(task)}: {doing}"]
        try:
            with self._writer.transaction():
                self._pass.started[task.id] = start_turn(self._writer, self._settings, task, kind, work, go, lines)
            self._pass.lines += lines
        except Halt:
            raise
        except LooopError as error:
            self._hold(task, self._profile.secrets.mask(one_line(str(error))))
        self._known = None

    def _hold(self, task: Task, why: str) -> None:
        """Its start failed, and is tried again on each pass."""
        self._pass.waits[task.id], self._pass.polls = Later("runner", why, is_trouble=True), True
        if (held := replace(task, cannot_start=True, detail=why)) != task:
            with self._writer.transaction():
                self._save(held)

    def _situation(self) -> Situation:
        if self._known is None:
            writer, active = self._writer, tasks.held_by(self._writer, "active")
            self._known = situation_of(self._profile, self._settings, writer.state, writer.ledger, active)
        return self._known

    def _save(self, task: Task, line: str = "") -> None:
        self._writer.stage(*tasks.saving(self._profile, task))
        if line:
            self._note(line)

    def _note(self, line: str) -> None:
        self._writer.stage(journal.entry(self._profile, line))
        self._pass.lines.append(self._profile.secrets.mask(line))


def _next_step(task: Task, flow: Workflow) -> Step:
    """A workflow that cannot even say leaves only its conclusion, which then fails with the cause."""
    try:
        return next_step(task, flow)
    except LooopError:
        return "conclude"
