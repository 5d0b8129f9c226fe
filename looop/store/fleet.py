"""The workers as they stand now: what the writer has recorded, together with what their supervisors have said since."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from looop.host import files
from looop.model.errors import BadInput, Refused
from looop.model.names import check_branch_name
from looop.model.text import did_you_mean, usd
from looop.model.troubles import Trouble
from looop.model.waiting import DAY_S, utc_time
from looop.model.workers import BY_DOWN, BY_SIGNAL, DIED, Progress, Retry, Verdict, Worker, WorkerState, verdict
from looop.store import allowances, records
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder


@dataclass(frozen=True)
class WorkerStatus:
    worker: Worker
    progress: Progress
    state: WorkerState
    verify: Verdict | None
    cost_usd: float
    detail: str

    @property
    def stuck(self) -> bool:
        return self.state == "running" and self.progress.stuck

    def is_current(self, now: float) -> bool:
        """Whether it is worth a line in an overview. A loop's worker that has ended is told of by its run."""
        return not self.worker.is_over or (not self.worker.of_a_loop and now - (self.worker.ended or 0) < DAY_S)

    @property
    def was_interrupted(self) -> bool:
        """Whether its turn ended for a reason that has nothing to do with its work."""
        return not self.progress.ending or self.detail.startswith((BY_DOWN, BY_SIGNAL, DIED))

    @property
    def in_words(self) -> str:
        progress = self.progress
        parts = [
            "stuck" if self.stuck else progress.doing if self.state == "running" else self.detail.partition("\n")[0],
            f"on {progress.node}" if progress.node else "",
            f"verify: {self.verify}" if self.verify else "",
            *(f"doubt {doubt.kind}: {doubt.detail}" for doubt in progress.doubts),
            f"branch {progress.branch} of {self.worker.repo} at {str(progress.commit)[:12]}" if progress.branch else "",
            f"refused hosts: {', '.join(progress.refused_hosts)}" if progress.refused_hosts else "",
            usd(self.cost_usd),
        ]
        return "; ".join(filter(None, parts))

    def as_json(self) -> dict[str, Any]:
        worker, progress = self.worker, self.progress
        return {
            "id": worker.id,
            "state": self.state,
            "verify": self.verify,
            "doubts": [doubt.kind for doubt in progress.doubts],
            "commit": progress.commit or progress.base,
            "detail": self.detail,
            "stuck": self.stuck,
            "runner": worker.runner,
            "node": progress.node,
            "repo": worker.repo,
            "branch": progress.branch,
            "cost_usd": self.cost_usd,
            "started": utc_time(worker.started),
            "pid": int(progress.supervisor[0]) if progress.supervisor and self.state == "running" else None,
            "ask": worker.ask,
            "refused_hosts": progress.refused_hosts,
            "reports": progress.reports,
        }


def status_of(folder: WorkerFolder) -> WorkerStatus | None:
    worker = records.load(Worker, folder.record)
    if worker is None:
        return None
    supervised = folder.is_supervised()  # Asked first: a supervisor writes its ending before it goes.
    progress = folder.read_progress() or Progress()
    if worker.state != "running":
        return WorkerStatus(worker, progress, worker.state, worker.verify, worker.booked_usd, worker.detail)
    if progress.turn != worker.turn:
        progress = Progress()
    state = "running" if supervised else progress.ending or ("running" if folder.dispatch.exists() else "failed")
    cost_usd = round(worker.booked_usd + progress.cost_usd, 8)
    if state == "running":
        return WorkerStatus(worker, progress, state, None, cost_usd, "")
    verify = None if worker.of_a_loop else verdict(folder.read_job().checks, progress)
    return WorkerStatus(worker, progress, state, verify, cost_usd, progress.detail if progress.ending else DIED)


def everyone(profile: Profile) -> list[WorkerStatus]:
    """Oldest first. One whose record cannot be read is left out."""
    found = []
    for worker_id in files.names_in(profile.workers):
        with suppress(BadInput, ValueError, NotADirectoryError):
            found.append(status_of(WorkerFolder.of(profile, worker_id)))
    return sorted(filter(None, found), key=lambda each: each.worker.started)


def running_ids(profile: Profile) -> list[str]:
    """Those that have yet to be booked: each holds an allowance."""
    return [allowance.worker for allowance in allowances.still_open(profile) if allowance.worker]


def require(profile: Profile, worker_id: str) -> WorkerStatus:
    with suppress(ValueError):
        if found := status_of(WorkerFolder.of(profile, check_branch_name(worker_id))):
            return found
    raise Refused(f"there is no worker {worker_id!r}{did_you_mean(worker_id, files.names_in(profile.workers))}")


def running(profile: Profile) -> list[WorkerStatus]:
    found = []
    for worker_id in running_ids(profile):
        with suppress(BadInput, ValueError):
            found.append(status_of(WorkerFolder.of(profile, worker_id)))
    return [each for each in found if each and each.state == "running"]


def troubles(profile: Profile) -> Iterator[Trouble]:
    found = running(profile)
    for name in (each.worker.id for each in found if each.stuck):
        yield Trouble(f"fleet:{name}", f"worker {name} is stuck: it has gone silent", f"see `looop worker log {name}`")
    for where in sorted({each.progress.unreachable for each in found} - {""})[:1]:
        yield Trouble("fleet:", f"{where} cannot be reached", "workers on nodes go on, within their allowances")


def troubles_of_the_queued(profile: Profile) -> Iterator[Trouble]:
    """One stays the same trouble while its turn is being tried again."""
    for worker_id in files.stems_in(profile.retries, ".json"):
        with suppress(BadInput, ValueError):
            retry = records.load(Retry, profile.retries / f"{worker_id}.json")
            found = status_of(WorkerFolder.of(profile, worker_id))
            if retry and found and retry.problem and (retry.outcome or not found.progress.agent_began):
                fix = f"{retry.fix}. It is tried again by itself"
                yield Trouble(f"queued:{worker_id}", f"worker {worker_id} waits: {retry.problem}", fix)
