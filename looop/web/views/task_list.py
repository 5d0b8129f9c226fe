"""The tasks by state, and the form that adds one."""

import sys
from collections import Counter

from looop.status.tasks import TaskViews
from looop.store import tasks
from looop.web.site import Screen, Visit

PAGE = 50
OPEN_STATES = ("working", "queued", "waiting", "ready", "landing", "failed")
ENDED_STATES = ("landed", "done", "dropped")


def view(visit: Visit) -> Screen:
    profile, shelves, views = visit.profile, visit.site.shelves, TaskViews(visit.profile)
    state, start = visit.params.get("state", ""), visit.number("start", 0)
    open_tasks = {task.id: task for shelf in tasks.SHELVES[:-1] for task in shelves.read(shelf)}
    ended = _ended(visit)
    counts = Counter([*(task.state for task in open_tasks.values()), *ended.values()])
    if state in ENDED_STATES:
        task_ids = [task_id for task_id in ended if ended[task_id] == state]
        found, total = tasks.read(profile, "ended", task_ids[start : start + PAGE]), len(task_ids)
    else:
        found = [task for task in open_tasks.values() if state in ("", task.state)]
        found.sort(key=lambda task: (OPEN_STATES.index(task.state), task.place_in_line))
        found, total = found[start : start + PAGE], len(found)
    values = {
        "state": state,
        "tabs": {"": len(open_tasks)} | {each: counts[each] for each in (*OPEN_STATES, *ENDED_STATES)},
        "rows": [views.of(task) for task in found],
        "scheduled": [] if state else views.scheduled(),
        "start": start,
        "page": PAGE,
        "total": total,
        "repos": list(views.settings.repos),
    }
    return Screen("task_list.html", "Tasks", values)


def _ended(visit: Visit) -> dict[str, str]:
    """The state of each, the latest first. No task's own file is read."""
    still_ended, found = set(tasks.ids(visit.profile, "ended")), dict[str, str]()
    for _, task_id, state in reversed(tasks.lately_ended(visit.profile, sys.maxsize)):
        if task_id in still_ended:
            found.setdefault(task_id, state)
    return found
