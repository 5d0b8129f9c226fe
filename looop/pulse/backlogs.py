"""Keeping tasks in step with a repo's `backlog`. Only what is committed counts, so no half-typed line is paid for."""

import os
from dataclasses import field

from looop.host import files
from looop.model.errors import BadInput, LooopError
from looop.model.frozen import frozen
from looop.model.requests import AddTasks, ChangeTask, NewTask
from looop.model.settings import Settings
from looop.pulse.new_tasks import add_tasks
from looop.pulse.task_requests import TaskRequests
from looop.repos.source import Source
from looop.store import commits, tasks
from looop.store.writer import Writer
from looop.tasks import backlog


@frozen
class LastRead:
    blob: str = ""
    keys: list[str] = field(default_factory=list)


def follow_backlogs(writer: Writer, settings: Settings) -> dict[str, str]:
    """Returns what is wrong with each that cannot be followed."""
    problems = {}
    for name, repo in settings.repos.items():
        try:
            if repo.backlog:
                with writer.transaction():
                    _follow(writer, settings, name, repo.backlog)
        except LooopError as error:
            problems[name] = writer.profile.secrets.mask(f"the backlog of {name}: {error}")
    return problems


def _follow(writer: Writer, settings: Settings, name: str, file: str) -> None:
    profile, record = writer.profile, writer.profile.tasks / "backlogs" / f"{name}.json"
    source, branch = Source.with_its_branch(profile, settings, name)
    last = writer.cached(LastRead, record) or LastRead()
    match source.git("--literal-pathspecs", "ls-tree", "-l", branch.tip, "--", source.package + file).split():
        case ["100644" | "100755", "blob", blob, size, *_]:
            if int(size) > backlog.MAX_BYTES:
                raise BadInput(f"{file} is past the limit of {backlog.MAX_BYTES // 2**20} MB")
        case _:
            raise BadInput(f"{branch.name} has no file {file}")
    if blob == last.blob:
        return
    items = backlog.items_in(files.decode(source.git.output("cat-file", "blob", blob), file), file) or []
    keys = [backlog.key_of(item) for item in items]
    requested = TaskRequests(writer, settings, os.urandom(8).hex())
    _drop_the_unbegun(requested, name, set(last.keys) - set(keys), file)
    request = AddTasks([NewTask(item) for item in items], name, backlog=str(source.path / file))
    add_tasks(writer, settings, request, requested.request_id, requested.by, is_unattended=True)
    writer.stage(commits.put(record, LastRead(blob, keys)))


def _drop_the_unbegun(requested: TaskRequests, repo: str, keys: set[str], file: str) -> None:
    writer, profile = requested.writer, requested.writer.profile
    known = backlog.earlier_tasks(profile, repo)
    for task in (tasks.load(writer, known[key]) for key in sorted(keys & known.keys())):
        if task and task.state == "queued" and not task.turns:
            requested.change(ChangeTask("drop", task.id, f"it is no longer open in {file}"))
