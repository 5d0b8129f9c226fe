"""A task with no spec. Its worker's turn also checks its work and makes its branch, so that one turn is often all."""

from dataclasses import replace

from looop.model.frozen import frozen
from looop.model.rounds import MAX_ROUNDS, Diff, Round
from looop.model.settings import Settings
from looop.model.state import Note
from looop.model.tasks import Task, TaskState, TurnKind
from looop.model.text import clip_middle, printable, usd
from looop.model.workers import Check, Ending, Verdict, failures_in_words, verdict
from looop.store import fleet, journal, outbox, tasks
from looop.store.writer import Writer
from looop.tasks.booking import progress_of
from looop.tasks.promotion import promote
from looop.tasks.workflow import Assignment, Reviewers, failed_checks_in_words, repeats_itself

_REPAIR = """\
looop ran your checks, and your work has not passed. This is round {number} of {most}.

{failures}

Mend the cause. If that cannot be done honestly, run `"$LOOOP_BIN" give-up "the reason"`.
"""


@frozen
class PlainWorkflow:
    writer: Writer
    settings: Settings
    needs_baseline = False

    @property
    def reviewers(self) -> Reviewers | None:
        return None

    def label(self, task: Task) -> str:
        return f"task {task.id}"

    def assignment(self, task: Task, kind: TurnKind) -> Assignment:
        outcome = Ending("done") if kind == "check" else None
        return Assignment(task.prompt, self._checks(task), f"looop/{task.id}" if task.repo else None, outcome=outcome)

    def measure(self, task: Task) -> Diff:
        progress, commit = progress_of(self.writer.profile, task), task.round.result or ""
        return Diff(commit, progress.tree or commit, [], progress.size)

    def must_stop(self, task: Task) -> bool:
        return bool(task.round.maker_said)

    def may_check(self, round: Round) -> bool:
        return True

    def complaints(self, round: Round) -> list[str]:
        return failed_checks_in_words(round)

    def evidence(self, task: Task) -> str:
        repo = self.settings.repos.get(task.repo or "")
        commands = [repo.setup, repo.build] if repo else []
        commands += [check.cmd for check in self._checks(task)]
        return "\n".join(f"$ {command}" for command in commands if command)

    def repair_message(self, task: Task) -> str:
        failures = failures_in_words(task.round.failed_checks)
        return _REPAIR.format(number=len(task.latest_rounds) + 1, most=MAX_ROUNDS, failures=failures)

    def out_of_money(self, task: Task) -> Task:
        waiting = replace(task, state="waiting", ran_out=False, detail=f"{usd(task.cost_usd)} used")
        line = f"task {task.id} has used up its allowance, after {usd(task.cost_usd)}"
        command = task.more_money_command(self.settings.max_task_usd, self.settings.max_worker_usd)
        self._tell(waiting, line, f"`{command}` goes on", wakes=task.wakes_decider)
        return waiting

    def conclude(self, task: Task) -> str:
        profile, ended = self.writer.profile, self._ended(task)
        state = ended.state
        line = f"task {task.id} {state}: {fleet.status_of(profile, ended).in_words}"
        what_next = {
            "ready": f"`looop task diff {task.id}` shows it, and `looop task land {task.id}` lands it",
            "failed": f"`looop task show {task.id}` says more",
        }
        if self.settings.opens_pull_requests(task.repo) and not ended.reasons_not_to_push:
            del what_next["ready"]  # Its pull request is told of instead.
        self._tell(ended, line, what_next.get(state), wakes=task.wakes_decider and state != "dropped")
        self.writer.stage(*tasks.saving(profile, ended))
        return line

    def own_checks(self, task: Task) -> list[Check]:
        return [Check(task.verify_cmd, by_person=True)] if task.verify_cmd else []

    def _ended(self, task: Task) -> Task:
        verify = self._verdict(task)
        state, detail = _end_of(task, verify == "fail")
        state = "dropped" if task.is_a_trial and state == "failed" else state
        landing = None if state == "failed" else task.landing
        ts = self.writer.profile.clock()
        return replace(task, state=state, detail=detail, verify=verify, landing=landing, ended=ts)

    def _verdict(self, task: Task) -> Verdict | None:
        before = progress_of(self.writer.profile, task).before or []
        return verdict(self._checks(task), before, task.round.checks or [], task.round.doubts)

    def _tell(self, task: Task, line: str, what_next: str | None, *, wakes: bool) -> None:
        """The journal, the decider and, if there is something to do, the person."""
        if task.is_a_trial:
            return
        profile, found = self.writer.profile, fleet.status_of(self.writer.profile, task)
        promotion, withheld = promote(profile, found)
        title = f"Worker {task.id}: {found.state}" + (f", verify: {task.verify}" if task.verify else ", not verified")
        note = Note(task.turn_id, "worker" if wakes else "remark", title, _account(found), promotion=promotion)
        self.writer.stage(journal.entry(profile, line), *withheld, state=self.writer.state.noting(note))
        if what_next:
            is_ready = task.state == "ready"
            kind: outbox.AlertKind = "notification" if is_ready else "trouble"
            self.writer.stage(outbox.posting(profile, kind, f"{line}\n{what_next}", of_a_ready_task=is_ready))

    def _checks(self, task: Task) -> list[Check]:
        repo = self.settings.repos.get(task.repo or "")
        checks = [Check(repo.verify, by_person=True)] if repo and repo.verify else []
        if task.verify_cmd and all(check.cmd != task.verify_cmd for check in checks):
            checks.append(Check(task.verify_cmd, by_person=task.source != "decider"))
        return checks


def _end_of(task: Task, has_failed_a_check: bool) -> tuple[TaskState, str]:
    if task.stop == "kill":
        return "landed" if task.landed_as else "dropped", task.problem
    if why := task.problem or task.round.maker_said:
        return "failed", why
    if has_failed_a_check:
        stalled = repeats_itself(task.latest_rounds)
        why = "its last round changed nothing" if stalled else f"it has had its {MAX_ROUNDS} rounds"
        return "failed", "; ".join(filter(None, [why, task.detail]))
    return "ready" if task.branch and task.commit else "done", task.detail


def _account(found: fleet.WorkerStatus) -> str:
    """What looop itself has seen of the work."""
    latest, doubts = found.task.round, found.task.round.doubts
    parts = [found.in_words, f"Size: {latest.diff.summary}" if latest.diff and latest.diff.summary else ""]
    parts += [f"verify `{result.cmd}`: {result.ending}\n{result.output}" for result in latest.checks or []]
    parts += [f"Doubt {doubt.kind}: {doubt.detail}\n{doubt.output}" for doubt in doubts if doubt.output]
    if latest.checks and not found.verify and all(doubt.kind != "changed-tests" for doubt in doubts):
        parts.append("That verify was not seen to fail before the work, so it proves nothing.")
    if found.progress.reports:
        parts.append(f"Reports: {', '.join(found.progress.reports)}")
    return "\n".join(clip_middle(printable(part), 4_000) for part in parts if part)
