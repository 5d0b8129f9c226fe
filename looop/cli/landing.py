"""Asking for a landing, and following it. With no pulse, the command itself sees it through."""

import time

import typer

from looop.cli.console import say, show_table
from looop.model.requests import ChangeTask, Fleet, LandTasks
from looop.model.text import some_of
from looop.pulse.requests import submit
from looop.status.tasks import TaskStatus, TaskViews
from looop.store import landings, syncs, tasks
from looop.store.holder import running_pulse
from looop.store.profile import Profile
from looop.tasks.landing.entering import revert_id

POLL_S = 0.1


def land(profile: Profile, task_ids: list[str] | None, *, wait: bool) -> None:
    if task_ids := task_ids or _all_without_a_doubt(profile):
        say(submit(profile, LandTasks(task_ids)))
        _follow(profile, task_ids, wait=wait)
    else:
        say("no task is ready to land")


def revert(profile: Profile, task_id: str, *, wait: bool) -> None:
    say(submit(profile, ChangeTask("revert", task_id)))
    _follow(profile, [revert_id(task_id)], wait=wait)


def _all_without_a_doubt(profile: Profile) -> list[str]:
    ready = [task for task in tasks.read(profile, "inbox") if task.state == "ready"]
    ready.sort(key=lambda task: task.seniority)
    if doubted := [task.id for task in ready if task.misgivings]:
        say(f"left out for a doubt: {some_of(doubted, 10)}; `looop task land ID` lands one all the same")
    return [*tasks.ids(profile, "landing"), *(task.id for task in ready if not task.misgivings)]


def _follow(profile: Profile, task_ids: list[str], *, wait: bool) -> None:
    if profile.paused.exists():
        say("looop is paused, so nothing lands until `looop resume`")
        raise typer.Exit(1 if wait else 0)
    if running_pulse(profile) and not wait:
        say("`looop task` shows how it goes")
        return
    found = _once_at_rest(profile, task_ids)
    show_table((each.task.id, each.task.state, _in_words(each)) for each in found)
    if all(each.task.state == "landed" or (each.task.is_pushed and not each.wait) for each in found):
        return
    for trouble in landings.troubles(profile):
        say(trouble.fix)
    if not running_pulse(profile) and any(each.task.is_open for each in found):
        say("no pulse is running; `looop up` takes it from here")
    raise typer.Exit(1)


def _once_at_rest(profile: Profile, task_ids: list[str]) -> list[TaskStatus]:
    while True:
        if not any(folder.is_supervised() for folder in (*landings.being_tried(profile), *syncs.under_way(profile))):
            if not running_pulse(profile):
                submit(profile, Fleet("go-on-landing"))
            found = list(map(TaskViews(profile).named, task_ids))
            if profile.paused.exists() or all(map(_is_at_rest, found)):
                return found
        time.sleep(POLL_S)


def _is_at_rest(found: TaskStatus) -> bool:
    """It has left the queue, is in its pull request, or waits for something that a person has to do."""
    return found.task.state != "landing" or found.task.is_pushed or bool(found.wait)


def _in_words(found: TaskStatus) -> str:
    task = found.task
    if task.is_under_way and task.landing:
        return ": ".join(["sent back to its worker", *task.landing.objection.splitlines()[:1]])
    return found.wait.why if found.wait else task.detail or found.in_words
