"""Noticing what a person has done with the branch of a ready task."""

from contextlib import suppress
from dataclasses import replace

from looop.model.errors import LooopError
from looop.model.settings import Settings
from looop.model.tasks import Task
from looop.repos.publishing import branches_of, holds_the_change
from looop.repos.source import Source
from looop.store import journal, tasks
from looop.store.writer import Writer

_looked_at: set[tuple[str, str]] = set()
"""Results that a tip is known not to hold."""


def notice_merges(writer: Writer, settings: Settings) -> None:
    """One that was merged or squashed has landed. One whose branch was deleted is dropped."""
    profile = writer.profile
    ready = [task for task in tasks.held_by(writer, "inbox") if task.state == "ready" and task.repo in settings.repos]
    for name in {str(task.repo) for task in ready}:
        with suppress(LooopError):
            source = Source.find(profile, profile.expand(settings.repos[name].path))
            branch, branches = source.branch(settings.repos[name].branch), branches_of(source, "looop")
            for task in (task for task in ready if task.repo == name):
                if _has_landed(source, task, branch.tip):
                    _end(writer, replace(task, state="landed", detail=f"you merged it into {branch.name}"))
                elif task.branch not in branches:
                    _end(writer, replace(task, state="dropped", detail=f"its branch {task.branch} was deleted"))


def _has_landed(source: Source, task: Task, tip: str) -> bool:
    if (pair := (str(task.commit), tip)) in _looked_at:
        return False
    if holds_the_change(source, tip, str(task.base), str(task.commit)):
        return True
    if len(_looked_at) > 10_000:
        _looked_at.clear()
    _looked_at.add(pair)
    return False


def _end(writer: Writer, task: Task) -> None:
    line = journal.entry(writer.profile, f"task {task.id} {task.state}: {task.detail}")
    writer.commit(*tasks.saving(writer.profile, replace(task, ended=writer.profile.clock())), line)
