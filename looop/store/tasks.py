"""`tasks/`: one file for each task, on the shelf that fits its state. So a look at a few never reads the many."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

from looop.host import files
from looop.model.errors import BadInput, Refused
from looop.model.names import check_branch_name
from looop.model.tasks import Recurring, Task
from looop.model.text import did_you_mean
from looop.store import commits, records
from looop.store.profile import Profile
from looop.store.writer import Writer

Shelf = Literal["active", "inbox", "queued", "landing", "ended"]
"""`active` ones have begun, and `queued` ones have not. Those in the `inbox` need a person."""
SHELVES: tuple[Shelf, ...] = get_args(Shelf)


def shelf_of(task: Task) -> Shelf:
    if task.ask or task.state in ("waiting", "ready", "failed"):
        return "inbox"
    if task.state == "landing":
        return "landing"
    if not task.is_open:
        return "ended"
    return "active" if task.turns or task.problem else "queued"


def path_of(profile: Profile, shelf: Shelf | Literal["cron", "replaced"], task_id: str) -> Path:
    return profile.tasks.joinpath(shelf, f"{task_id}.json")


def ids(profile: Profile, shelf: Shelf | Literal["cron"]) -> list[str]:
    return files.stems_in(profile.tasks / shelf, ".json")


def exists(profile: Profile, task_id: str) -> bool:
    return any(path_of(profile, shelf, task_id).exists() for shelf in SHELVES)


def find(profile: Profile, task_id: str) -> Task | None:
    """Raises BadInput if its file is damaged."""
    with suppress(ValueError):
        check_branch_name(task_id)
        for shelf in SHELVES * 2:  # The writer may move it between two looks.
            if task := records.load(Task, path_of(profile, shelf, task_id)):
                return task
    return None


def require(profile: Profile, task_id: str) -> Task:
    if task := find(profile, task_id):
        return task
    known = [each for shelf in SHELVES for each in ids(profile, shelf)[-1_000:]]
    raise Refused(f"there is no task {task_id!r}{did_you_mean(task_id, known)}")


def load(writer: Writer, task_id: str) -> Task | None:
    """A damaged one is set aside."""
    found = (writer.load(Task, path_of(writer.profile, shelf, task_id)) for shelf in SHELVES)
    return next(filter(None, found), None)


def read(profile: Profile, shelf: Shelf, task_ids: Iterable[str] | None = None) -> list[Task]:
    """One that cannot be read is left out."""
    found = []
    for task_id in ids(profile, shelf) if task_ids is None else task_ids:
        with suppress(BadInput):
            found.append(records.load(Task, path_of(profile, shelf, task_id)))
    return [task for task in found if task]


def held_by(writer: Writer, *shelves: Shelf) -> list[Task]:
    """As `read`, but from the writer's memory where it can be."""
    folders = (writer.profile.tasks / shelf for shelf in shelves)
    paths = (folder / name for folder in folders for name in files.names_in(folder) if name.endswith(".json"))
    return [task for path in paths if (task := writer.cached(Task, path))]


def recurring(profile: Profile) -> list[Recurring]:
    found = []
    for task_id in ids(profile, "cron"):
        with suppress(BadInput):
            found.append(records.load(Recurring, path_of(profile, "cron", task_id)))
    return [each for each in found if each]


def adding(profile: Profile, task: Task) -> commits.Change:
    return commits.put(path_of(profile, shelf_of(task), task.id), task)


def saving(profile: Profile, task: Task) -> list[commits.Change]:
    others = (commits.drop(path_of(profile, shelf, task.id)) for shelf in SHELVES if shelf != shelf_of(task))
    changes = [adding(profile, task), *others]
    if shelf_of(task) == "ended":
        changes.append(commits.append(profile.tasks / "ended.jsonl", json.dumps([task.ended, task.id, task.state])))
    return changes


def lately_ended(profile: Profile, count: int) -> list[tuple[float, str, str]]:
    """The time, id and state of the last ones, oldest first."""
    log, found = profile.tasks / "ended.jsonl", []
    for line in files.last_lines(log, count, files.size(log)):
        with suppress(ValueError, TypeError):
            ts, task_id, state = json.loads(line)
            found.append((float(ts), str(task_id), str(state)))
    return found


def latest(profile: Profile, count: int) -> list[Task]:
    """Every active or landing one, and the last `count` in the inbox and of those that have ended. Oldest first."""

    def changed(task_id: str) -> float:
        with suppress(OSError):
            return path_of(profile, "inbox", task_id).stat().st_mtime
        return 0

    found = read(profile, "ended", dict.fromkeys(task_id for _, task_id, _ in lately_ended(profile, count)))
    found += read(profile, "inbox", sorted(ids(profile, "inbox"), key=changed)[-count:])
    found += read(profile, "active") + read(profile, "landing")
    return sorted({task.id: task for task in found}.values(), key=lambda task: task.seniority)
