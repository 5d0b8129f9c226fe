"""A task that conflicts with the branch, or fails on it, goes back to its worker on the new tip."""

from dataclasses import replace

from looop.model.landing import MAX_RETURNS, Trial
from looop.model.tasks import Task
from looop.model.text import plural
from looop.model.workers import Progress
from looop.repos.source import Branch
from looop.store import commits, journal, landings, outbox, tasks
from looop.store.worker_folder import WorkerFolder
from looop.store.writer import Writer
from looop.tasks import steering
from looop.tasks.diffs import results_of

_GO_ON = """\
Your work could not land: {problem}. Other work has reached {branch} since you began, and your checkout now has the \
newest {branch} with your change on it.

{evidence}

Make your task work on it, and undo nobody else's. If that cannot be done honestly, run \
`"$LOOOP_BIN" give-up "the reason"`.
"""


def send_back(writer: Writer, task: Task, trial: Trial, branch: Branch) -> str:
    """Stages it, and returns the journal's line."""
    assert task.landing is not None
    profile, merged = writer.profile, trial.commits[task.id]
    objection = f"{trial.problem}\n\n{trial.evidence}".strip()
    task = replace(task, landing=replace(task.landing, objection=objection))
    if why_not := _why_not(writer, task, merged):
        detail = f"{trial.problem}; {why_not}"
        line = f"task {task.id} cannot land: {detail}"
        writer.stage(*tasks.saving(profile, replace(task, state="failed", detail=detail, ended=profile.clock())))
        writer.stage(outbox.posting(profile, "trouble", f"{line}\n`looop task show {task.id}` says more"))
    else:
        line = f"task {task.id} goes back to its worker: {trial.problem}"
        task = replace(task, returns=task.returns + 1)
        if task.commit:
            message = _GO_ON.format(problem=trial.problem, branch=branch.name, evidence=trial.evidence)
            steering.take_up_again(writer, _on_the_tip(writer, task, branch.tip, merged), message)
        else:  # A revert, which has had no worker yet.
            steering.take_up_again(writer, replace(task, prompt=f"{task.prompt}\nDone plainly, {trial.problem}."), "")
    writer.stage(journal.entry(profile, line))
    return line


def _why_not(writer: Writer, task: Task, merged: str) -> str:
    folder = WorkerFolder.of(writer.profile, task.id)
    if task.returns >= MAX_RETURNS:
        return f"it has gone back to its worker {plural(task.returns, 'time')}"
    if task.loop:
        return "the ruling on its run is for the commit as it is"
    if not merged or (task.commit and not folder.git.exists()):
        return "there is nothing for its worker to go on from"
    if task.commit and folder.work.exists():
        return f"some of its work is only in {folder.work}"
    return ""


def _on_the_tip(writer: Writer, task: Task, tip: str, merged: str) -> Task:
    """Its next turn starts from what its last one recorded, so that record is moved along too."""
    profile, folder = writer.profile, WorkerFolder.of(writer.profile, task.id)
    landers = landings.folder_of(profile, str(task.repo)).git
    results_of(profile, task.id)("fetch", "-q", "--no-tags", "--no-write-fetch-head", landers, merged)
    progress = replace(folder.read_progress() or Progress(), base=tip, start=None, commit=merged)
    writer.stage(commits.put(folder.progress, progress))
    return replace(task, base=tip, start=None, commit=merged)
