"""A task that conflicts with the branch, or fails on it, goes back to its worker on the new tip."""

from dataclasses import replace

from looop.model.landing import MAX_RETURNS, Trial
from looop.model.tasks import Task
from looop.model.text import plural
from looop.model.workers import Progress
from looop.repos.source import Branch
from looop.store import commits, journal, landings, outbox, tasks
from looop.store.profile import Profile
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
    if task.returns >= MAX_RETURNS:
        why_not = f"it has gone back to its worker {plural(task.returns, 'time')}"
    else:
        why_not = why_it_cannot_go_back(profile, task) if merged else "there is nothing for its worker to go on from"
    if why_not:
        detail = f"{trial.problem}; {why_not}"
        line = f"task {task.id} cannot land: {detail}"
        writer.stage(*tasks.saving(profile, replace(task, state="failed", detail=detail, ended=profile.clock())))
        writer.stage(outbox.posting(profile, "trouble", f"{line}\n`looop task show {task.id}` says more"))
    else:
        line = f"task {task.id} goes back to its worker: {trial.problem}"
        task = replace(task, returns=task.returns + 1)
        if task.commit:
            message = _GO_ON.format(problem=trial.problem, branch=branch.name, evidence=trial.evidence)
            lander = landings.folder_of(profile, str(task.repo))
            steering.take_up_again(writer, moved_along(writer, task, lander, branch.tip, merged), message)
        else:  # A revert, which has had no worker yet.
            steering.take_up_again(writer, replace(task, prompt=f"{task.prompt}\nDone plainly, {trial.problem}."), "")
    writer.stage(journal.entry(profile, line))
    return line


def why_it_cannot_go_back(profile: Profile, task: Task) -> str:
    folder = WorkerFolder.of(profile, task.id)
    if task.loop:
        return "the ruling on its run is for the commit as it is"
    if task.commit and not folder.git.exists():
        return "its worker's folder is gone"
    if task.commit and folder.work.exists():
        return f"some of its work is only in {folder.work}"
    return ""


def moved_along(writer: Writer, task: Task, maker: WorkerFolder, base: str, commit: str) -> Task:
    """To a commit that `maker` has. Its next turn starts from what its last one recorded, so that record moves too."""
    folder = WorkerFolder.of(writer.profile, task.id)
    results_of(writer.profile, task.id)("fetch", "-q", "--no-tags", "--no-write-fetch-head", maker.git, commit)
    progress = replace(folder.read_progress() or Progress(), base=base, start=None, commit=commit)
    writer.stage(commits.put(folder.progress, progress))
    return replace(task, base=base, start=None, commit=commit)
