"""What the news of one task leads to: its pull request, an answer, a revision, or its end."""

from collections.abc import Callable
from dataclasses import replace

from looop.model.github import MAX_REPAIRS
from looop.model.requests import Respond
from looop.model.syncing import End, Remark, TaskNews
from looop.model.tasks import Task
from looop.model.text import one_line
from looop.snapshots.chain import seal
from looop.store import journal, outbox, syncs, tasks
from looop.store.writer import Writer
from looop.tasks import steering
from looop.tasks.landing.moving import mark_landed
from looop.tasks.landing.sending_back import moved_along
from looop.tasks.landing.telling import provenance_of_a_merge
from looop.tasks.pulls import agenda, wording

Responder = Callable[[Writer, Respond, str], str]


class Hearing:
    """Hearing the same news again changes nothing."""

    def __init__(self, writer: Writer, respond: Responder) -> None:
        self._writer, self._profile, self._respond = writer, writer.profile, respond
        self.lines: list[str] = []

    def hear(self, news: TaskNews) -> None:
        before = tasks.load(self._writer, news.task)
        if not before or agenda.mark_of(before) != news.mark or before.state in ("landed", "done"):
            return
        task = self._with_what_was_done(before, news)
        has_moved_on = agenda.stamp_of(task) != news.stamp
        if news.is_whole and not (has_moved_on or news.end):
            task = self._with_what_it_needs(task, news)
        if task != before:
            self._writer.commit(*tasks.saving(self._profile, task))
        if news.end and task.state != "dropped":
            self.end(task, news.end)
        elif news.answers and not has_moved_on:
            self._answer(task, news)
        elif news.remarks and not (has_moved_on or agenda.why_it_takes_no_revision(self._profile, task)):
            self._revise(task, news)

    def end(self, task: Task, end: End) -> None:
        writer, why = self._writer, one_line(end.why)
        if end.state == "dropped":
            if task.stop != "kill":
                steering.stop(writer, task, why)
                self.note(f"task {task.id} is dropped: {why}")
            return
        if task.landed_as:
            return
        sealed = seal(writer, provenance_of_a_merge(task, why, str(end.commit))).seal
        task = replace(task, landed_as=end.commit, landing=None if task.commit else task.landing, detail=why)
        task = steering.stop(writer, task, why) if task.is_under_way else task
        line = f"task {task.id} landed: {why}"
        mark_landed(writer, task, line, sealed)
        self.lines.append(line)

    def note(self, line: str, alert: outbox.AlertKind | None = None) -> None:
        self._writer.stage(journal.entry(self._profile, line))
        if alert:
            self._writer.stage(outbox.posting(self._profile, alert, line))
        self.lines.append(self._profile.secrets.mask(line))

    def _with_what_was_done(self, task: Task, news: TaskNews) -> Task:
        pull = task.pull
        if news.pull and not pull:
            pull = replace(news.pull, rounds=len(task.rounds))
            self.note(f"task {task.id} has a pull request: {pull.url}", alert="notification")
        elif pull and news.pushed and news.pushed != pull.basis:
            self.note(f"task {task.id}: pushed its revision to {pull.url}")
        if pull and news.pushed:
            pull = replace(pull, basis=news.pushed, ci="")
        if pull and news.ci is not None:
            pull = replace(pull, ci=news.ci)
        return replace(task, pull=pull, posted=list(dict.fromkeys([*task.posted, *news.posted])))

    def _with_what_it_needs(self, task: Task, news: TaskNews) -> Task:
        """A landing task has a `detail` only while it needs a person."""
        problem, obstacle = news.problem, agenda.why_it_takes_no_revision(self._profile, task)
        if news.remarks and obstacle:
            problem = f"{wording.cause(news.remarks)}, and it takes no revision: {obstacle}"
        elif problem and task.returns >= MAX_REPAIRS:
            problem += f"; it has had {MAX_REPAIRS} revisions, and a comment or `looop task land {task.id}` allows more"
        problem = one_line(self._profile.secrets.mask(problem), 600)
        if task.state != "landing" or problem == task.detail:
            return task
        if problem:
            self.note(f"task {task.id} needs you: {problem}", alert="trouble")
        return replace(task, detail=problem)

    def _answer(self, task: Task, news: TaskNews) -> None:
        """They are marked as heard first: they come again while the ask is open, but after that as mere remarks."""
        self._writer.commit(*tasks.saving(self._profile, replace(_having_heard(task, news.answers), returns=0)))
        request = Respond("answer", str(task.ask), wording.answer(news.answers))
        self.lines.append(self._respond(self._writer, request, f"{news.answers[0].by}, on GitHub"))

    def _revise(self, task: Task, news: TaskNews) -> None:
        restart, is_asked_for = news.restart, any(each.kind not in ("ci", "conflict") for each in news.remarks)
        if restart:
            syncer = syncs.folder_of(self._profile, str(task.repo))
            task = moved_along(self._writer, task, syncer, restart.base, restart.commit)
            task = replace(task, pull=task.pull and replace(task.pull, basis=str(restart.head)))
        task = replace(_having_heard(task, news.remarks), returns=0 if is_asked_for else task.returns + 1)
        message = self._profile.secrets.mask(wording.revision(news.remarks, restart.conflicts if restart else ""))
        steering.take_up_again(self._writer, task, message)
        self.note(f"task {task.id} goes back to its worker: {wording.cause(news.remarks)}")


def _having_heard(task: Task, remarks: list[Remark]) -> Task:
    return replace(task, heard=list(dict.fromkeys([*task.heard, *(each.key for each in remarks)])))
