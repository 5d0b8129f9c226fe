"""Keeping one repo in step with GitHub: hearing the last sync, and starting the next."""

from contextlib import suppress
from dataclasses import replace

from looop.host import files
from looop.model.errors import BadInput, Halt, LooopError, cause_of
from looop.model.github import Issue
from looop.model.settings import Settings
from looop.model.syncing import Agenda, End, Labelled, News, Watch
from looop.model.tasks import Retry
from looop.model.text import one_line
from looop.model.waiting import Wait
from looop.store import commits, records, syncs, tasks
from looop.store.writer import Writer
from looop.supervisor.launching import SYNCER
from looop.tasks import adding
from looop.tasks.errands import start_errand
from looop.tasks.landing.entering import with_leave
from looop.tasks.pulls import agenda, wording
from looop.tasks.pulls.hearing import Hearing, Responder

LONGEST_BACKOFF = 7
"""In doublings, which comes to about five minutes."""


class Syncing:
    """It lasts from tick to tick, and remembers only when to look again."""

    def __init__(self, writer: Writer, repo: str, respond: Responder) -> None:
        self._writer, self._profile, self._repo, self._respond = writer, writer.profile, repo, respond
        self._path, self._folder = syncs.path_of(self._profile, repo), syncs.folder_of(self._profile, repo)
        self._commits, self._writes = -1, list[object]()
        self.rest = Wait(0, 0)

    def hear(self, settings: Settings) -> list[str]:
        """Returns a line for each thing that came of the last sync, if that has ended."""
        if not self._folder.order.exists() or self._folder.is_supervised():
            return []
        hearing, news = Hearing(self._writer, self._respond), self._news()
        problem = news.problem
        try:
            for found in news.tasks:
                with self._writer.transaction():
                    hearing.hear(found)
            for labelled in news.labelled:
                with self._writer.transaction():
                    self._take_up(settings, labelled, hearing)
        except Halt:
            raise
        except LooopError as error:
            problem = cause_of(error)
        self._note_how_it_went(problem)
        self._folder.order.unlink()
        return hearing.lines

    def start(self, settings: Settings) -> None:
        """Once an interval, and at once when there is something new to write."""
        now, watch = self._profile.clock(), self._watch
        if self._commits == self._writer.commits and self.rest.holds(now):
            return
        self._let_the_ready_be_pushed()
        if self._folder.order.exists():
            return
        if watch.retry and (backoff := _backoff(watch.retry)).holds(now):
            self.rest = backoff
            return
        followed, self._commits = agenda.followed_tasks(self._writer, self._repo), self._writer.commits
        writes = [write for each in followed for write in (each.push, *each.posts) if write]
        if self.rest.holds(now) and all(write in self._writes for write in writes):
            return
        self._writes, self.rest = list(writes), Wait(now, now + settings.interval)
        if not followed:
            files.remove_tree(self._folder.git)
        try:
            order = agenda.agenda_for(self._writer, settings, self._repo, watch, followed)
            start_errand(self._profile, settings, self._repo, self._folder, SYNCER, order, confined=False)
        except LooopError as error:
            self._note_how_it_went(cause_of(error))

    def try_afresh(self) -> None:
        self._note_how_it_went("")

    @property
    def _watch(self) -> Watch:
        return self._writer.cached(Watch, self._path) or Watch()

    def _news(self) -> News:
        with suppress(BadInput):
            order, news = records.load(Agenda, self._folder.order), records.load(News, self._folder.answer)
            if order and news and news.id == order.id:
                return news
        return News("", problem=f"the last look at it was cut off; see {self._folder.crash_log}")

    def _note_how_it_went(self, problem: str) -> None:
        watch, masked = self._watch, one_line(self._profile.secrets.mask(problem), 600)
        fails = watch.retry.fails + 1 if watch.retry else 1
        retry = Retry(problem=masked, fails=fails, ts=self._profile.clock()) if problem else None
        if retry != watch.retry:
            self._writer.commit(commits.put(self._path, replace(watch, retry=retry)))

    def _let_the_ready_be_pushed(self) -> None:
        for task in tasks.held_by(self._writer, "inbox"):
            if task.repo == self._repo and task.state == "ready" and task.change and not task.reasons_not_to_push:
                self._writer.commit(*tasks.saving(self._profile, with_leave(self._profile, task, "settings", [])))

    def _take_up(self, settings: Settings, labelled: Labelled, hearing: Hearing) -> None:
        """The label was taken off before it was put on again, so an earlier task of that issue is dropped."""
        watch, number = self._watch, labelled.number
        if watch.labels.get(number) == labelled.event:
            return
        if number in watch.labels:
            for earlier in agenda.open_tasks(self._writer, self._repo):
                if earlier.issue and earlier.issue.number == number:
                    hearing.end(earlier, End("dropped", f"the label was taken off issue #{number}"))
        if issue := labelled.issue:
            task_id = self._add_task(settings, labelled, issue)
            line = f"added task {task_id}, as {issue.labelled_by} labelled issue #{number}"
        else:
            line = f"issue #{number} of {self._repo} starts nothing: {labelled.refusal}"
        hearing.note(line, alert="trouble" if labelled.needs_a_new_label else None)
        self._writer.stage(commits.put(self._path, replace(watch, labels=watch.labels | {number: labelled.event})))

    def _add_task(self, settings: Settings, labelled: Labelled, issue: Issue) -> str:
        """Returns its id."""
        writer, mask = self._writer, self._profile.secrets.mask
        task = replace(
            adding.new_task(writer, settings, f"label-{labelled.event}", "issue", repo=self._repo, runner=None),
            id=adding.free_id(self._profile, f"issue {labelled.number}", (), {}),
            prompt=mask(wording.task_of(issue, labelled.body)),
            issue=replace(issue, title=mask(issue.title)),
        )
        question = f"Issue #{labelled.number} is task {task.id}. May it start?"
        adding.add(writer, [adding.as_permitted(writer, settings, task, question)])
        return task.id


def _backoff(retry: Retry) -> Wait:
    return replace(retry, fails=min(retry.fails, LONGEST_BACKOFF)).wait
