"""Tasks that are made anew on a schedule."""

import time
from dataclasses import replace

from looop.model.errors import Refused
from looop.model.schedules import Schedule
from looop.model.tasks import Recurring, Task
from looop.store import commits, journal, tasks
from looop.store.profile import Profile
from looop.store.writer import Writer
from looop.tasks import adding


def scheduling(profile: Profile, template: Task, cron: str) -> Recurring:
    if tasks.path_of(profile, "cron", template.id).exists() or tasks.exists(profile, template.id):
        raise Refused(f"there is already a task {template.id}; give another --id")
    return Recurring(template, cron, Schedule(cron=cron).timer(None, profile.zone, profile.clock()))


def fire_due(writer: Writer) -> float | None:
    """Returns when the next one is due."""
    profile, now, dues = writer.profile, writer.profile.clock(), []
    for path in (tasks.path_of(profile, "cron", task_id) for task_id in tasks.ids(profile, "cron")):
        if stored := writer.cached(Recurring, path):
            schedule = Schedule(cron=stored.cron)
            each = replace(stored, timer=schedule.timer(stored.timer, profile.zone, now))
            with writer.transaction():
                if each.timer.due <= now:
                    each = replace(each, timer=schedule.rearmed(each.timer, now), last=_make(writer, each))
                if each != stored:
                    writer.stage(commits.put(path, each))
            dues.append(each.timer.due)
    return min(dues, default=None)


def _make(writer: Writer, recurring: Recurring) -> str | None:
    profile, template = writer.profile, recurring.template
    task_id = f"{template.id[:46]}-{time.strftime('%Y%m%d-%H%M', time.localtime(profile.clock()))}"
    last = tasks.load(writer, recurring.last) if recurring.last else None
    try:
        if last and last.is_open:
            raise Refused(f"task {last.id} is still {last.state}")
        adding.add(writer, [replace(template, id=task_id, created=profile.clock())])
    except Refused as refusal:
        writer.stage(journal.entry(profile, f"task {template.id} is not made this time: {refusal}"))
        return recurring.last
    writer.stage(journal.entry(profile, f"task {task_id} added, on its schedule"))
    return task_id
