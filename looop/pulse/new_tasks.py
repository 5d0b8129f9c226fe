"""Making the tasks that a person, their agent or a backlog asks for."""

from dataclasses import replace
from pathlib import Path

from looop.model.errors import Refused
from looop.model.requests import AddTasks
from looop.model.settings import Settings
from looop.model.tasks import Source, Task
from looop.model.text import plural, some_of
from looop.model.waiting import local_time
from looop.repos.source import Source as RepoSource
from looop.store import commits, journal, tasks
from looop.store.writer import Writer
from looop.tasks import adding, backlog, recurring


def add_tasks(
    writer: Writer, settings: Settings, request: AddTasks, request_id: str, by: str, *, is_unattended: bool = False
) -> str:
    """Stages them, and says what came of it."""
    source: Source = "decider" if request.by_agent else "person"
    repo = request.repo or _only_repo(settings)
    blank = adding.new_task(writer, settings, request_id, source, repo=repo, runner=request.runner)
    blank = replace(blank, verify_cmd=request.verify, after=request.after, budget_usd=request.budget_usd)
    new = _named(writer, blank, request)
    if request.cron:
        return _schedule(writer, new[0], request.cron, by)
    if request.by_agent or (is_unattended and not blank.confined):
        adder = "Your agent" if request.by_agent else "The backlog"
        new = [
            adding.as_permitted(writer, settings, task, f"{adder} has added task {task.id}. May it start?")
            for task in new
        ]
    adding.add(writer, new)
    if request.backlog and blank.repo:
        _protect(writer, settings, blank.repo, Path(request.backlog))
    if not new:
        return f"{request.backlog} has no new item"
    line = _in_words(new)
    writer.stage(backlog.remembering(writer.profile, new), journal.entry(writer.profile, f"{line} — by {by}"))
    return line


def _only_repo(settings: Settings) -> str | None:
    if len(settings.repos) > 1:
        raise Refused(f"say which repo it is for: --repo {' or '.join(list(settings.repos)[:5])}")
    return next(iter(settings.repos), None)


def _in_words(new: list[Task]) -> str:
    named = some_of([task.id for task in new], 5)
    line = f"added task {named}" if len(new) == 1 else f"added {len(new):,} tasks: {named}"
    if asking := sum(bool(task.ask) for task in new):
        line += f"; {plural(asking, 'ask')} for you, in `looop inbox`"
    return line


def _named(writer: Writer, blank: Task, request: AddTasks) -> list[Task]:
    """Of a backlog only the new items, and each that resembles an earlier task waits for a person's word."""
    profile = writer.profile
    earlier = backlog.earlier_tasks(profile, blank.repo) if request.backlog else {}
    by_key = {backlog.key_of(each.prompt): each for each in reversed(request.tasks)}
    others = {key: set(key.split()) for key in earlier.keys() - by_key.keys()}
    found: dict[str, Task] = {}
    numbers: dict[str, int] = {}
    for key in dict.fromkeys(backlog.key_of(each.prompt) for each in request.tasks):
        if key in earlier:
            continue
        wanted = by_key[key]
        task_id = wanted.id or adding.free_id(profile, wanted.prompt, found, numbers)
        task = replace(blank, id=task_id, prompt=wanted.prompt, order=blank.order + len(found))
        if like := backlog.resembled(key, others):
            question = f'"{task.title}" is much like task {earlier[like]}. Is it to be worked on as well?'
            task = adding.asking_to_start(writer, task, question, f"-{like}\n+{key}")
        found[task_id] = task
    return list(found.values())


def _schedule(writer: Writer, template: Task, cron: str, by: str) -> str:
    profile = writer.profile
    for earlier_id in template.after:
        tasks.require(profile, earlier_id)
    scheduled = recurring.scheduling(profile, template, cron)
    line = f"task {template.id} repeats on the schedule {cron!r}, first at {local_time(scheduled.timer.due)}"
    writer.stage(commits.put(tasks.path_of(profile, "cron", template.id), scheduled))
    writer.stage(journal.entry(profile, f"{line} — by {by}"))
    return line


def _protect(writer: Writer, settings: Settings, repo: str, path: Path) -> None:
    """Otherwise a worker could write itself more work."""
    state, profile = writer.state, writer.profile
    top = RepoSource.find(profile, profile.expand(settings.repos[repo].path)).top
    if path.is_relative_to(top):
        known = sorted({*state.backlogs.get(repo, []), str(path.relative_to(top))})
        writer.stage(state=replace(state, backlogs=state.backlogs | {repo: known}))
