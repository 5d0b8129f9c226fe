"""`loop-runs/NAME/`: a loop's ended runs, evidence and memory. A run under way is with the rest of the state."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from looop.host import files
from looop.model.errors import BadInput, Refused
from looop.model.loop_runs import Run
from looop.model.tasks import Task
from looop.store import commits, records, tasks
from looop.store.profile import Profile

T = TypeVar("T")


def folder_of(profile: Profile, name: str) -> Path:
    return profile.loop_runs / name


def active_path(profile: Profile, run_id: str) -> Path:
    return profile.active_runs / f"{run_id}.json"


def active_id(profile: Profile, name: str) -> str | None:
    return next(
        (each for each in files.stems_in(profile.active_runs, ".json") if each.rpartition("-")[0] == name), None
    )


def ids(profile: Profile, name: str) -> list[str]:
    """Oldest first."""
    ended = set(files.stems_in(folder_of(profile, name), ".json"))
    return sorted(ended | {active_id(profile, name) or ""} - {""}, key=lambda run_id: (len(run_id), run_id))


def saving(profile: Profile, run: Run) -> list[commits.Change]:
    active, ended = _paths(profile, run.id)
    return [commits.put(active, run)] if run.state == "RUNNING" else [commits.put(ended, run), commits.drop(active)]


def find(profile: Profile, run_id: str) -> Run:
    if run_id.replace("-", "").isalnum():
        for path in _paths(profile, run_id):
            if run := records.load(Run, path):
                task = tasks.find(profile, run_id) if run.state == "RUNNING" else None
                return with_its_task(run, task) if task else run
    raise Refused(f"there is no run {run_id!r}; `looop loop show NAME` lists them")


def with_its_task(run: Run, task: Task) -> Run:
    return replace(run, baseline=task.baseline, rounds=task.rounds, ask=task.ask, undecidable=task.problem)


def of_loop(profile: Profile, name: str, last: int) -> list[Run]:
    found = []
    for run_id in ids(profile, name)[-last:]:
        with suppress(BadInput, Refused):
            found.append(find(profile, run_id))
    return found


def rows(kind: type[T], path: Path) -> Iterator[T]:
    """The records of a file that is only ever appended to. Raises BadInput at one that is damaged."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        yield from (records.parse(kind, line.decode(errors="replace"), path) for line in file if line.strip())


def appending(path: Path, record: object) -> commits.Change:
    return commits.append(path, records.line(record))


def _paths(profile: Profile, run_id: str) -> tuple[Path, Path]:
    return active_path(profile, run_id), folder_of(profile, run_id.rpartition("-")[0]) / f"{run_id}.json"
