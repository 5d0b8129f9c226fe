"""Keeping tasks in step with git: what a person has merged, deleted or rewritten by hand."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

from looop.model.errors import LooopError
from looop.model.landing import Landed
from looop.model.settings import Settings
from looop.model.tasks import Task
from looop.repos.publishing import branches_of
from looop.repos.source import Branch, Source
from looop.repos.tracing import commits_by_task, holds_the_change, surely_not_held
from looop.store import journal, landings, outbox, tasks
from looop.store.writer import Writer

REMEMBERED_ENDINGS = 1_000
MAX_LOOKED_AT = 10_000

_looked_at: set[tuple[str, str]] = set()
"""Results that a tip is known not to hold."""


def notice_merges(writer: Writer, settings: Settings) -> None:
    """A repo whose branch looop may just have moved is left for its landing queue to look at."""
    profile = writer.profile
    moving = {repo for repo, attempt in landings.attempts(profile).items() if attempt.intent}
    open_ones = [task for task in tasks.held_by(writer, "inbox", "landing") if task.may_land or task.state == "landing"]
    for name in ({str(task.repo) for task in open_ones} | writer.state.tips.keys()) & settings.repos.keys() - moving:
        with suppress(LooopError):
            source, branch = Source.with_its_branch(profile, settings, name)
            if not settings.opens_pull_requests(name):
                notice_rewrite(writer, name, source, branch)
            results = [task for task in open_ones if task.repo == name and task.commit and not task.pull]
            if results:
                _notice_all(writer, source, branch, results)


def notice_rewrite(writer: Writer, name: str, source: Source, branch: Branch) -> None:
    """A landed task whose commit has left the branch is followed to its new one, or else is ready again."""
    old_tip = writer.state.tips.get(name)
    if old_tip in (None, branch.tip):
        return
    with writer.transaction():
        if not source.git.is_ancestor(str(old_tip), branch.tip):
            twins = commits_by_task(source, branch.tip, str(old_tip))
            landed = {task_id for _, task_id, _ in tasks.lately_ended(writer.profile, REMEMBERED_ENDINGS)}
            for task in tasks.read(writer.profile, "ended", sorted(landed)):
                is_local = task.repo == name and not task.pull
                if is_local and task.landed_as and not source.git.is_ancestor(task.landed_as, branch.tip):
                    _follow(writer, source, branch, task, twins.get(task.id))
        writer.stage(state=replace(writer.state, tips=writer.state.tips | {name: branch.tip}))


def _notice_all(writer: Writer, source: Source, branch: Branch, results: list[Task]) -> None:
    """Hundreds may be ready, so git is asked about them together."""
    branches = branches_of(source, "looop")
    changes = (task.change for task in results if task.change)
    new = {commit: start for start, commit in changes if (commit, branch.tip) not in _looked_at}
    suspects = new.keys() - surely_not_held(source, branch.tip, new)
    is_on_the_branch = cache(lambda base: source.git.is_ancestor(base, branch.tip))
    if len(_looked_at) > MAX_LOOKED_AT:
        _looked_at.clear()
    for task in results:
        assert task.change is not None
        with writer.transaction():
            if task.commit in suspects and holds_the_change(source, branch.tip, *task.change):
                _mark_merged(writer, branch, task)
                continue
            _looked_at.add((str(task.commit), branch.tip))
            if task.branch not in branches and task.state != "failed":
                detail = f"its branch {task.branch} was deleted"
                _tell(writer, replace(task, state="dropped", detail=detail, ended=writer.profile.clock()))
            elif task.commit in new and task.state == "ready" and not is_on_the_branch(str(task.base)):
                _remark_on_the_rewrite(writer, branch, task)


def _mark_merged(writer: Writer, branch: Branch, task: Task) -> None:
    from looop.tasks.landing.moving import mark_landed  # Loading it would slow every `inbox` with no pulse.

    landed = replace(task, detail=f"you merged it into {branch.name}", landing=None, landed_as=branch.tip)
    mark_landed(writer, landed, f"task {task.id} landed: {landed.detail}")


def _remark_on_the_rewrite(writer: Writer, branch: Branch, task: Task) -> None:
    remark = f"{branch.name} was rewritten since it began, so only its own change would land"
    if remark not in task.detail:
        _tell(writer, replace(task, detail="; ".join(filter(None, [task.detail, remark]))))


def _follow(writer: Writer, source: Source, branch: Branch, task: Task, twin: str | None) -> None:
    profile = writer.profile
    if twin:
        row = Landed(twin, task.id, task.start_id, landings.snapshot_of(profile, task))
        moved = replace(task, landed_as=twin, detail=task.detail.replace(str(task.landed_as)[:12], twin[:12]))
        writer.stage(tasks.adding(profile, moved), landings.indexing(profile, row))
    elif task.change and _still_holds(source, branch.tip, task):
        writer.stage(tasks.adding(profile, replace(task, landing=None, landed_as=branch.tip)))
    else:
        has_its_branch = task.branch in branches_of(source, "looop")
        detail = f"{branch.name} was rewritten, and no longer holds it"
        lost = replace(task, state="ready" if has_its_branch else "failed", detail=detail, landed_as=None, returns=0)
        writer.stage(outbox.posting(profile, "trouble", f"{_tell(writer, lost)}\n`looop inbox` has it again"))


def _still_holds(source: Source, tip: str, task: Task) -> bool:
    """What a revert goes back to is always in the history, so only its own commit says that it is there."""
    assert task.change is not None
    start, commit = task.change
    with suppress(LooopError):
        if task.landing:
            start, commit = source.git.commit(f"{task.landed_as}^"), str(task.landed_as)
        return holds_the_change(source, tip, start, commit)
    return False


def _tell(writer: Writer, task: Task) -> str:
    line = f"task {task.id} {task.state}: {task.detail}"
    writer.stage(*tasks.saving(writer.profile, task), journal.entry(writer.profile, line))
    return line
