"""Landing, for the tick and for a person's requests. Its code is loaded only once a task is to land."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from looop.model.errors import LooopError, Refused
from looop.model.requests import ChangeTask, LandTasks
from looop.model.settings import Settings
from looop.model.tasks import Task
from looop.model.text import some_of
from looop.pulse.pulls import Pulls
from looop.pulse.workflows import workflows
from looop.repos.source import Source
from looop.store import journal, landings, tasks
from looop.store.writer import Writer
from looop.tasks import adding
from looop.tasks.landing import entering

if TYPE_CHECKING:
    from looop.tasks.landing.queue import LandingQueue


def advance_landings(writer: Writer, settings: Settings) -> list[str]:
    """Returns a line for each thing that came of it."""
    lines = []
    for queue in [] if writer.profile.paused.exists() else _queues(writer, settings):
        queue.advance()
        lines += queue.lines
    return lines


def go_on(writer: Writer, settings: Settings) -> list[str]:
    """One step of all landings, for a command that has no pulse to take them."""
    pulls = Pulls(writer)
    lines = [*pulls.hear(settings), *advance_landings(writer, settings)]
    if any(not task.is_pushed for task in tasks.held_by(writer, "landing")):
        pulls.start(settings)
    return lines


def catch_up_on_landings(writer: Writer, settings: Settings) -> None:
    """So that nobody drops or revises a task that has in fact landed."""
    for queue in _queues(writer, settings):
        with suppress(LooopError):
            queue.catch_up()


def land(writer: Writer, settings: Settings, request: LandTasks, by: str) -> str:
    """Commits. A task that is landing already is tried again at once."""
    profile = writer.profile
    named = [tasks.require(profile, task_id) for task_id in dict.fromkeys(request.tasks)]
    named = entering.as_they_would_land(profile, settings, named)
    for task in (task for task in named if task.id in request.shown):
        entering.require_shown(task, request.shown[task.id])
    new = [_with_a_persons_leave(writer, settings, task) for task in named if task.state not in ("landing", "landed")]
    again = [replace(task, returns=0) for task in named if task.state == "landing" and task.pull]
    for task in (*new, *again):
        writer.stage(*tasks.saving(profile, task))
    if new:
        writer.stage(journal.entry(profile, f"land {some_of([task.id for task in new], 20)} — by {by}"))
    writer.commit()
    for queue in _queues(writer, settings):
        queue.try_afresh()
    advance_landings(writer, settings)
    Pulls(writer).start(settings, afresh=True)
    unlanded = [task.id for task in named if task.state != "landed"]
    return f"landing {some_of(unlanded, 10)}" if unlanded else "that has already landed"


def revert(writer: Writer, settings: Settings, request: ChangeTask, request_id: str, by: str) -> str:
    """Commits."""
    profile, task_id = writer.profile, request.task
    landed, own_id = tasks.require(profile, task_id), entering.revert_id(task_id)
    if landed.state != "landed" or not (landed.repo and landed.change):
        raise Refused(f"task {task_id} is {landed.state}, so there is nothing to take back")
    earlier = tasks.load(writer, own_id)
    if earlier and earlier.start_id == request_id:
        return f"landing {own_id}"
    if earlier and earlier.reverts == task_id and earlier.created >= (landed.ended or 0) and earlier.state == "landed":
        raise Refused(f"task {task_id} was taken back by {own_id}; `looop task revert {own_id}` restores it")
    blank = adding.new_task(writer, settings, request_id, "person", repo=landed.repo, runner=None)
    source, _ = Source.with_its_branch(profile, settings, landed.repo)
    adding.add(writer, [entering.taking_back(source, landed, replace(blank, id=own_id))])
    writer.commit(journal.entry(profile, f"revert {task_id}, as task {own_id} — by {by}"))
    go_on(writer, settings)
    return f"landing {own_id}"


def _with_a_persons_leave(writer: Writer, settings: Settings, task: Task) -> Task:
    entering.require_landable(task)
    if task.state == "failed" or task.pull:
        task = replace(task, returns=0)
    return entering.with_leave(writer.profile, task, "person", workflows(writer, settings)(task).own_checks(task))


def _queues(writer: Writer, settings: Settings) -> "list[LandingQueue]":
    landing = {
        str(task.repo) for task in tasks.held_by(writer, "landing") if not settings.opens_pull_requests(task.repo)
    }
    repos = {*landings.repos(writer.profile), *landing}
    if not repos:
        return []
    from looop.tasks.landing.queue import LandingQueue

    return [LandingQueue(writer, settings, repo) for repo in sorted(repos)]
