"""Accepting tasks. Once one is on disk it is never dropped for lack of room, money, a login or an environment."""

import re
import time
from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import count

from looop.model import fixes
from looop.model.actions import AskHuman
from looop.model.asks import TaskApproval
from looop.model.errors import LooopError, Refused
from looop.model.settings import Settings
from looop.model.tasks import MAX_OPEN_TASKS, Source, Task
from looop.repos.source import Source as RepoSource
from looop.sandbox.grants import grants, would_be_confined
from looop.store import asks, commits, seed, tasks
from looop.store.profile import Profile
from looop.store.writer import Writer
from looop.supervisor import claims

MAX_ID_CHARS = 32


def new_task(
    writer: Writer, settings: Settings, start_id: str, source: Source, *, repo: str | None, runner: str | None
) -> Task:
    """One with no id or prompt yet. Raises LooopError for what could never be worked on."""
    profile, runner = writer.profile, runner or settings.worker_runner_name
    if not settings.can_work(runner):
        fix = fixes.to_set("worker_runner", next(iter(seed.installed_agents(profile)), "claude"))
        raise Refused(
            f"runner {runner} cannot be a worker, as it is no agent CLI and has no 'worker' command; {fix} names one"
        )
    if repo:
        require_usable(profile, settings, repo)
    grants(profile, settings)
    seen = [note.promotion.generation for note in writer.state.notes if note.promotion and source == "decider"]
    return Task(
        id="",
        start_id=start_id,
        prompt="",
        source=source,
        created=profile.clock(),
        order=time.time_ns(),
        runner=runner,
        repo=repo,
        confined=would_be_confined(profile, settings),
        generation=max(seen, default=0) + 1,
    )


def require_usable(profile: Profile, settings: Settings, name: str) -> None:
    """Raises Refused for a repo in which no worker could start."""
    settings.repo_named(name)
    try:
        source, branch = RepoSource.with_its_branch(profile, settings, name)
        source.require_package(branch.tip)
    except LooopError as error:
        raise Refused(f"repos.{name}: {error}") from None


def add(writer: Writer, new: Sequence[Task], *, replaces_a_ready_one: bool = False) -> None:
    """Stages them all, or raises Refused."""
    profile = writer.profile
    open_count = sum(len(tasks.ids(profile, shelf)) for shelf in tasks.SHELVES[:-1])
    if open_count + len(new) > MAX_OPEN_TASKS:
        raise Refused(f"that would make more than {MAX_OPEN_TASKS:,} open tasks, so nothing was added")
    for task in new:
        _require_a_way(profile, task)
        if tasks.exists(profile, task.id) and (earlier := tasks.load(writer, task.id)):
            if earlier.loop or (earlier.is_open and not (replaces_a_ready_one and earlier.state == "ready")):
                what = "a loop's run" if earlier.loop else f"still {earlier.state}"
                raise Refused(f"task {task.id} is {what}; `looop task show {task.id}` shows it")
            _retire(writer, earlier)
        writer.stage(tasks.adding(profile, task))


def asking_to_start(writer: Writer, task: Task, question: str, evidence: str) -> Task:
    """The task, waiting for a person's leave."""
    profile, mask = writer.profile, writer.profile.secrets.mask
    action = AskHuman(question=mask(question))
    ask = TaskApproval(
        ts=profile.clock(), action=action, move=task.turn_id, task=task.id, purpose="start", evidence=mask(evidence)
    ).named()
    writer.stage(*asks.opening(profile, ask))
    return replace(task, ask=ask.id)


def as_permitted(writer: Writer, settings: Settings, task: Task, question: str) -> Task:
    """For one that no person has typed. It starts as the decider's would."""
    permission = settings.permission("start_worker", confined=task.confined)
    if permission == "deny":
        raise Refused(
            f"permissions.start_worker is deny; {fixes.to_set('permissions.start_worker', 'ask')} asks you instead"
        )
    if permission == "allow" or task.ask:
        return task
    evidence = "\n\n".join(filter(None, [task.prompt, task.verify_cmd and f"$ {task.verify_cmd}"]))
    return asking_to_start(writer, task, question, evidence)


def free_id(profile: Profile, prompt: str, taken: Container[str], numbers: dict[str, int]) -> str:
    """From the first words of `prompt`. `numbers` remembers how far each stem has been counted."""
    words = "-".join(re.findall(r"\w+", prompt.strip().partition("\n")[0].lower(), re.ASCII))
    stem = (words if len(words) <= MAX_ID_CHARS else words[: MAX_ID_CHARS + 1].rpartition("-")[0]) or "task"
    for number in count(numbers.get(stem, 1)):
        name, numbers[stem] = f"{stem}-{number}" if number > 1 else stem, number + 1
        if name not in taken and not (tasks.exists(profile, name) or tasks.path_of(profile, "cron", name).exists()):
            return name
    raise AssertionError


def _require_a_way(profile: Profile, task: Task) -> None:
    """Each task that it comes after is known, and none of them waits for it."""
    pending, seen = list(task.after), set()
    for earlier_id in set(task.after) - {task.id}:
        tasks.require(profile, earlier_id)
    while pending:
        if (earlier_id := pending.pop()) == task.id:
            raise Refused(f"task {task.id} would come after itself, so nothing was added")
        if earlier_id not in seen and (earlier := tasks.find(profile, earlier_id)) and earlier.is_open:
            seen.add(earlier_id)
            pending += earlier.after


def _retire(writer: Writer, earlier: Task) -> None:
    """Frees its id. Its record and its branch are kept."""
    profile = writer.profile
    claims.free_all(profile, earlier.id)
    writer.stage(
        commits.put(tasks.path_of(profile, "replaced", f"{earlier.id}.{earlier.start_id}"), earlier),
        commits.drop(tasks.path_of(profile, tasks.shelf_of(earlier), earlier.id)),
    )
