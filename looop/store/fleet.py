"""The workers as they stand now: their tasks' records, together with what their supervisors have said since."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from looop.host import files
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.tasks import Task, TaskState
from looop.model.text import usd
from looop.model.troubles import Trouble
from looop.model.waiting import DAY_S, utc_time
from looop.model.workers import DIED, Progress, Verdict, WorkerState
from looop.store import allowances, tasks
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder

_WORKER_STATES: dict[TaskState, WorkerState] = {
    "queued": "queued",
    "working": "running",
    "waiting": "waiting",
    "failed": "failed",
    "dropped": "killed",
}


@frozen
class WorkerStatus:
    task: Task
    progress: Progress
    state: WorkerState
    verify: Verdict | None
    cost_usd: float
    detail: str

    @property
    def stuck(self) -> bool:
        return self.state == "running" and self.progress.stuck

    def is_current(self, now: float) -> bool:
        """Whether it is worth a line in an overview."""
        return self.task.is_open or now - (self.task.ended or 0) < DAY_S

    @property
    def branch(self) -> str | None:
        return self.task.branch or self.progress.branch

    @property
    def in_words(self) -> str:
        progress = self.progress
        commit = progress.commit if self.task.turn else self.task.commit
        doing = progress.doing if self.state == "running" else self.detail.partition("\n")[0]
        parts = [
            "stuck" if self.stuck else doing,
            f"on {progress.node}" if progress.node else "",
            f"verify: {self.verify}" if self.verify else "",
            *(f"doubt {doubt.kind}: {doubt.detail}" for doubt in progress.doubts),
            f"branch {self.branch} of {self.task.repo} at {commit[:12]}" if self.branch and commit else "",
            f"refused hosts: {', '.join(progress.refused_hosts)}" if progress.refused_hosts else "",
            usd(self.cost_usd),
        ]
        return "; ".join(filter(None, parts))

    def as_json(self) -> dict[str, Any]:
        task, progress = self.task, self.progress
        return {
            "id": task.id,
            "state": self.state,
            "verify": self.verify,
            "doubts": [doubt.kind for doubt in progress.doubts],
            "commit": progress.commit or progress.base,
            "detail": self.detail,
            "stuck": self.stuck,
            "runner": task.runner,
            "node": progress.node,
            "repo": task.repo,
            "branch": self.branch,
            "cost_usd": self.cost_usd,
            "started": utc_time(task.created),
            "pid": int(progress.supervisor[0]) if progress.supervisor and self.state == "running" else None,
            "ask": task.ask,
            "refused_hosts": progress.refused_hosts,
            "reports": progress.reports,
        }


def status_of(profile: Profile, task: Task) -> WorkerStatus:
    if not task.turn:
        last = WorkerFolder.of(profile, task.id).read_progress() if task.turns else None
        return WorkerStatus(task, last or Progress(), _state_at_rest(task), task.verify, task.cost_usd, task.detail)
    folder = WorkerFolder.of(profile, task.id)
    supervised = folder.is_supervised()  # Asked first: a supervisor writes its ending before it goes.
    progress = folder.read_progress() or Progress()
    if progress.turn != task.turn_id:
        progress = Progress()
    cost_usd = round(task.cost_usd + progress.cost_usd, 8)
    if supervised or (not progress.ending and folder.dispatch.exists()):
        return WorkerStatus(task, progress, "running", None, cost_usd, "")
    verify = None
    with suppress(BadInput, ValueError, TypeError, KeyError):
        job = folder.read_job()
        verify = None if job.commit else progress.verdict_by(job.checks)
    if progress.ending:
        return WorkerStatus(task, progress, progress.ending, verify, cost_usd, progress.detail)
    return WorkerStatus(task, progress, "failed", verify, cost_usd, DIED)


def _state_at_rest(task: Task) -> WorkerState:
    """A worker is done once it has left a result, whatever a person then makes of that."""
    if task.round.result is not None and (task.ask or (task.state == "dropped" and not task.stop)):
        return "done"
    return _WORKER_STATES.get(task.state, "done")


def everyone(profile: Profile) -> list[WorkerStatus]:
    """Oldest first. An ended task has a worker for as long as that one's folder is kept."""
    found = [task for shelf in tasks.SHELVES[:-1] for task in tasks.read(profile, shelf)]
    found += tasks.read(profile, "ended", files.names_in(profile.workers))
    return [status_of(profile, task) for task in sorted(found, key=lambda task: task.seniority)]


def running_ids(profile: Profile) -> list[str]:
    """Those that have yet to be booked: each holds an allowance."""
    return [allowance.worker for allowance in allowances.still_open(profile) if allowance.worker]


def require(profile: Profile, task_id: str) -> WorkerStatus:
    return status_of(profile, tasks.require(profile, task_id))


def troubles(profile: Profile) -> Iterator[Trouble]:
    found = [status_of(profile, task) for task in tasks.read(profile, "active", running_ids(profile))]
    running = [each for each in found if each.state == "running"]
    for name in (each.task.id for each in running if each.stuck):
        yield Trouble(f"fleet:{name}", f"worker {name} is stuck: it has gone silent", f"see `looop worker log {name}`")
    for where in sorted({each.progress.unreachable for each in running} - {""})[:1]:
        yield Trouble("fleet:", f"{where} cannot be reached", "workers on nodes go on, within their allowances")


def troubles_of_retries(profile: Profile) -> Iterator[Trouble]:
    """One stays the same trouble while its turn is being tried again."""
    for task in tasks.read(profile, "active"):
        if not (task.retry and task.retry.problem):
            continue
        if task.retry.outcome or not (task.turn and status_of(profile, task).progress.agent_began):
            fix = f"{task.retry.fix}. It is tried again by itself"
            yield Trouble(f"queued:{task.id}", f"task {task.id} waits: {task.retry.problem}", fix)
