"""The two ways in which a task waits for its repo: for a retry, and for a red branch to be mended."""

from contextlib import suppress
from dataclasses import replace

from looop.model.admission import Later
from looop.model.errors import LooopError
from looop.model.settings import Settings
from looop.model.state import Mender
from looop.model.tasks import Task
from looop.model.text import canonical, digest
from looop.repos.folder import RepoFolder
from looop.repos.source import Source
from looop.store import tasks
from looop.store.profile import Profile
from looop.store.writer import Writer


def tip_of(profile: Profile, settings: Settings, name: str | None) -> str | None:
    """None if it cannot be read."""
    with suppress(LooopError):
        return Source.with_its_branch(profile, settings, name)[1].tip
    return None


def repo_wait(profile: Profile, settings: Settings, task: Task, tip: str | None) -> tuple[Task, Later | None]:
    """With the task as it is to be stored if it starts now."""
    if task.red_base and tip == task.red_base:
        return task, Later("repo", task.detail)
    if not task.retry:
        return task, None
    situation = repo_situation(profile, settings, task.repo, tip)
    if task.retry.situation == situation and task.retry.wait.holds(profile.clock()):
        return task, Later("repo", task.detail, task.retry.wait.until)
    return replace(task, retry=replace(task.retry, situation=situation)), None


def repo_situation(profile: Profile, settings: Settings, name: str | None, tip: str | None) -> str:
    """It changes when a person edits the repo's settings, commits, puts it back in its place, or has it checked."""
    parts: list[object] = [settings.sandbox.model_dump(), tip]
    if name and (repo := settings.repos.get(name)):
        parts.append(repo.model_dump())
        with suppress(OSError):
            parts.append(RepoFolder.of(profile, name).tried.stat().st_mtime_ns)
    return digest(canonical(parts))


def other_mender(writer: Writer, task: Task) -> str | None:
    """Where the base fails by itself, only one task is paid to mend that: a rule's, or else the oldest."""
    if not (task.round.base_is_red and task.repo and task.base) or task.source == "rule" or task.first_round:
        return None
    mender = writer.state.menders.get(task.repo)
    last = tasks.load(writer, mender.task) if mender else None
    if not (mender and last and (last.is_open or mender.base == task.base)):
        rivals = [
            each for each in tasks.held_by(writer, "active", "inbox", "queued", "landing") if each.repo == task.repo
        ]
        fixes = [each for each in rivals if each.is_open and each.source == "rule"]
        begun = [each for each in rivals if each.is_under_way and each.turns and not each.loop]
        mender = Mender(task.base, min(fixes or begun or [task], key=lambda each: (each.created, each.order)).id)
        writer.stage(state=replace(writer.state, menders=writer.state.menders | {task.repo: mender}))
    return None if mender.task == task.id else mender.task
