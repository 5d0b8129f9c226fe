"""How a task gets into the landing queue, and its place in the line."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from looop.model.admission import Later
from looop.model.errors import BadInput, Refused
from looop.model.names import MAX_BRANCH_CHARS
from looop.model.settings import Settings
from looop.model.tasks import Approver, Landing, Task
from looop.model.workers import Check
from looop.repos.publishing import branches_of
from looop.repos.source import Source
from looop.store import tasks
from looop.store.profile import Profile

_OF_ITS_WORKER = ("LOOOP_REPORTS_DIR", "LOOOP_WORKER")


def with_leave(profile: Profile, task: Task, by: Approver, checks: Sequence[Check]) -> Task:
    """A check of its worker's reports says nothing of the tree that lands, and is not run again."""
    assert task.change is not None
    start, commit = task.change
    kept = [check for check in checks if not any(name in check.cmd for name in _OF_ITS_WORKER)]
    landing = Landing(by, ts=profile.clock(), start=start, commit=commit, checks=kept)
    return replace(task, state="landing", detail="", landing=landing, ended=None)


def require_landable(task: Task) -> None:
    if task.may_land:
        return
    hints = {
        "waiting": "`looop inbox` says what it needs",
        "done": "it has nothing to land",
        "failed": f"`looop task revise {task.id} TEXT` takes it up again",
        "dropped": f"`looop task revise {task.id} TEXT` takes it up again",
    }
    raise Refused(f"task {task.id} is {task.state}, not ready; {hints.get(task.state, 'land it once it is')}")


def require_shown(task: Task, shown: str) -> None:
    """A person's word holds for the work that they had before them, and for no other."""
    commit = task.change[1] if task.change else ""
    if commit != shown or task.state in ("queued", "working"):
        raise Refused(f"task {task.id} has changed since you were shown it; look at it again")


def as_they_would_land(profile: Profile, settings: Settings, named: Sequence[Task]) -> list[Task]:
    """With what the person has committed on their branches, also after a rebase. git lists those once for each repo."""
    found = {task.id: task for task in named}
    landable = [task for task in named if task.may_land]
    for repo in {task.repo for task in landable}:
        source, branch = Source.with_its_branch(profile, settings, repo)
        heads = branches_of(source, "looop")
        for task in (task for task in landable if task.repo == repo):
            found[task.id] = _at_its_head(source, branch.tip, task, heads.get(task.branch or ""))
    return list(found.values())


def _at_its_head(source: Source, tip: str, task: Task, head: str | None) -> Task:
    if not (head and task.change) or head == task.commit:
        return task
    start, fork = task.change[0], source.git.run("merge-base", tip, head).stdout.decode().strip()
    if not fork or (source.git.is_ancestor(start, head) and source.git.is_ancestor(fork, start)):
        return replace(task, commit=head)
    return replace(task, commit=head, base=fork, start=None)


def revert_id(task_id: str) -> str:
    return f"revert-{task_id}"[:MAX_BRANCH_CHARS].rstrip(".")


def taking_back(source: Source, landed: Task, blank: Task) -> Task:
    """A task that undoes `landed`. It gets a worker only if that does not go cleanly."""
    assert landed.change is not None
    before, after = landed.change
    if landed.landing and landed.landed_as and not landed.pull:
        # Its own commit on the branch is more exact than its result.
        before, after = source.git.commit(f"{landed.landed_as}^"), landed.landed_as
    prompt = (
        f'Revert "{landed.title}"\n\nTake back what task {landed.id} changed: `git diff {before[:12]} {after[:12]}`.'
    )
    landing = Landing("person", ts=blank.created, start=after, commit=before, checks=[])
    return replace(blank, prompt=prompt, state="landing", landing=landing, reverts=landed.id)


def line_up(profile: Profile, landing: Sequence[Task], *, together: bool = True) -> tuple[list[Task], dict[str, Later]]:
    """Of one repo's tasks: those that can land, in order, and what each of the others waits for.

    A task can land `together` with those that it comes after, but its pull request waits until theirs are merged.
    """
    line: dict[str, Task] = {}
    waiting = sorted(landing, key=lambda task: (task.landing.ts if task.landing else 0, task.created, task.order))
    needs = {task.id: _unlanded_before(profile, task) for task in waiting}
    ahead = line.keys() if together else set()  # A view, which grows with the line.
    while able := [task for task in waiting if needs[task.id].keys() <= ahead]:
        line |= {task.id: task for task in able}
        waiting = [task for task in waiting if task.id not in line]
    waits = {}
    for task in waiting:
        earlier, state = next(each for each in needs[task.id].items() if not together or each[0] not in line)
        waits[task.id] = Later("task", f"it lands after {earlier}, which is {state}")
    return list(line.values()), waits


def _unlanded_before(profile: Profile, task: Task) -> dict[str, str]:
    """Each with its state."""
    states = dict.fromkeys(task.after, "gone")
    for task_id in task.after:
        with suppress(BadInput):
            if earlier := tasks.find(profile, task_id):
                states[task_id] = earlier.state
    return {task_id: state for task_id, state in states.items() if state not in ("landed", "done")}
