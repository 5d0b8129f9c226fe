"""The move itself. It is sealed and on disk before the branch moves, and git alone says whether it then did."""

from dataclasses import replace

from looop.model.errors import Refused
from looop.model.landing import Attempt, Intent, Landed, Trial
from looop.model.seals import Seal
from looop.model.state import Note
from looop.model.tasks import Task
from looop.model.text import some_of
from looop.repos import advancing, authorship
from looop.repos.source import Branch, Source
from looop.store import journal, landings, outbox, tasks
from looop.store.writer import Writer
from looop.tasks.landing import telling


def intend(writer: Writer, source: Source, branch: Branch, trial: Trial) -> Intent:
    """Signs the commits if the person signs theirs, and stages a snapshot for each task."""
    from looop.snapshots.chain import seal  # A command that only puts a task in line needs no key.

    commits = trial.commits
    if authorship.signs_commits(source):
        commits = dict(zip(commits, authorship.sign(source, list(commits.values())), strict=True))
    seals = {}
    for task_id in commits:
        task = tasks.require(writer.profile, task_id)
        seals[task_id] = seal(writer, telling.provenance(task, trial, branch.name, branch.tip, commits)).seal
    return Intent(branch.name, commits, seals)


def move(writer: Writer, source: Source, intent: Intent) -> None:
    """From and to where is read back out of a verified snapshot."""
    from looop.snapshots.chain import Chain
    from looop.snapshots.provenance import expression_in

    last = list(intent.seals.values())[-1]
    [sealed] = expression_in(Chain(writer.profile, writer.state.head).entry(last.number).verified())
    if sealed["move"]["to"] != intent.top:
        raise Refused(f"snapshot {last.id} records another landing")
    advancing.advance(source, intent.branch, sealed["move"]["from"], intent.top)


def record(writer: Writer, repo: str, attempt: Attempt) -> tuple[Attempt, str]:
    """Stages all that follows from the move. Returns what is left of the attempt, and a line that sums it up."""
    intent = attempt.intent
    assert intent is not None
    for task_id, commit in intent.commits.items():
        if task := tasks.load(writer, task_id):
            detail = f"on {intent.branch} as {commit[:12]}"
            landed = replace(task, detail=detail, landed_as=commit)
            mark_landed(
                writer, landed, f"landed {task.id} {detail} — by {telling.approver(task)}", intent.seals[task_id]
            )
    line = f"landed {some_of(list(intent.commits), 10)} on {intent.branch} of {repo}, now at {intent.top[:12]}"
    writer.stage(outbox.posting(writer.profile, "notification", line))
    return Attempt(attempt.settings, attempt.findings), line


def abandon(writer: Writer, intent: Intent) -> None:
    for task_id, sealed in intent.seals.items():
        line = f"task {task_id} did not land as {intent.commits[task_id][:12]}, as the branch or the queue changed"
        writer.stage(journal.entry(writer.profile, line, sealed))


def mark_landed(writer: Writer, task: Task, line: str, sealed: Seal | None = None) -> None:
    """Unless its worker is still being stopped, which then ends it as landed."""
    profile = writer.profile
    row = Landed(str(task.landed_as), task.id, task.start_id, sealed.number if sealed else None)
    if not (task.stop and task.is_under_way):
        task = replace(task, state="landed", ended=profile.clock())
    writer.stage(*tasks.saving(profile, task), landings.indexing(profile, row), journal.entry(profile, line, sealed))
    if not task.pull:
        writer.stage(state=replace(writer.state, tips=writer.state.tips | {str(task.repo): row.commit}))
    writer.stage(state=writer.state.noting(Note(f"landed:{task.id}", "remark", f"Task {task.id} has landed")))
    if task.reverts and (undone := tasks.load(writer, task.reverts)) and undone.state == "landed":
        writer.stage(tasks.adding(profile, replace(undone, detail=f"{undone.detail}; taken back by {task.id}")))
