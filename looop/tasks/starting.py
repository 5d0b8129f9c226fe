"""The writer's side of starting a turn: room, money, the job, and then a detached supervisor."""

import math
from dataclasses import dataclass, replace

from looop.host import files
from looop.model import guards
from looop.model.actions import StartWorker
from looop.model.errors import LooopError, NoRoom, OverBudget, Refused
from looop.model.money import Allowance
from looop.model.settings import Cluster, Settings
from looop.model.text import usd
from looop.model.workers import Job, Retry, Worker
from looop.repos.source import Source
from looop.store import allowances, asks, commits, fleet
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.store.writer import Writer
from looop.supervisor import claims
from looop.supervisor.launching import REMOTE_SUPERVISOR, SUPERVISOR, launching
from looop.tasks.dispatching import cluster_for, dispatch
from looop.tasks.jobs import job_for

PAST = ".past"


@dataclass(frozen=True)
class _Plan:
    allowance: Allowance
    job: Job
    cluster: Cluster | None


def start(
    writer: Writer,
    settings: Settings,
    action: StartWorker,
    start_id: str,
    *,
    by_person: bool,
    runner: str | None = None,
) -> str:
    """Raises Refused if it cannot start now. Starting the same `start_id` again does nothing."""
    profile = writer.profile
    folder = WorkerFolder.of(profile, action.id)
    earlier = writer.load(Worker, folder.record)
    if earlier and earlier.start_id == start_id:
        return f"{action.id} was already started"
    if earlier and earlier.of_a_loop:
        raise Refused(f"worker {action.id} belongs to a loop")
    if (earlier and not earlier.is_over) or action.id in fleet.running_ids(profile):
        raise Refused(f"worker {action.id} is still {earlier.state if earlier else 'running'}")
    name, prompt = runner or settings.worker_runner_name, profile.secrets.mask(action.prompt)
    worker = Worker(action.id, start_id, prompt, name, action.repo, action.verify, by_person, profile.clock(), turns=1)
    if not by_person and (seen := [note.promotion.generation for note in writer.state.notes if note.promotion]):
        worker = replace(worker, generation=max(seen) + 1)
    if action.repo:
        require_usable(profile, settings, action.repo)
    plan = _plan(writer, settings, worker, Retry())
    if folder.root.exists():
        _retire(writer, folder)
    _launch(writer, settings, worker, plan)
    where = ", on a node" if plan.cluster else "" if plan.job.confined else ", outside looop's sandbox"
    return f"started on {name} with {usd(plan.allowance.usd)}{where}"


def require_usable(profile: Profile, settings: Settings, name: str) -> None:
    """Raises Refused for a repo in which no worker could start."""
    repo = settings.repo_named(name)
    try:
        source = Source.find(profile, profile.expand(repo.path))
        source.require_package(source.branch(repo.branch).tip)
    except LooopError as error:
        raise Refused(f"repos.{name}: {error}") from None


def next_turn(writer: Writer, settings: Settings, worker: Worker, retry: Retry, *changes: commits.Change) -> None:
    """With a `retry.reply`, its conversation goes on. `changes` are committed with the turn."""
    plan, folder = _plan(writer, settings, worker, retry), WorkerFolder.of(writer.profile, worker.id)
    if not plan.job.confined and folder.job.exists() and folder.read_job().confined:
        raise Refused(f"worker {worker.id} began in the sandbox, which no longer works; see `looop doctor`")
    _launch(writer, settings, worker, plan, *changes)


def _plan(writer: Writer, settings: Settings, worker: Worker, retry: Retry) -> _Plan:
    if len(fleet.running_ids(writer.profile)) >= settings.max_workers:
        raise NoRoom(f"the fleet is full: max_workers is {settings.max_workers}")
    granted = 0.0 if worker.inspection or retry.outcome else _allowance_usd(writer, settings, worker)
    cluster = cluster_for(writer.profile, settings, worker)
    job = job_for(writer.profile, settings, worker, retry, granted, for_node=bool(cluster))
    return _Plan(Allowance(worker.turn, "worker", worker.runner, granted, granted, worker.id), job, cluster)


def _allowance_usd(writer: Writer, settings: Settings, worker: Worker) -> float:
    profile, name = writer.profile, worker.runner
    if not settings.can_work(name):
        raise Refused(f"runner {name} cannot be a worker; set worker_runner to an agent CLI or a 'worker' command")
    if held := guards.usage_limit(writer.state, name, profile.clock()):
        raise Refused(held.detail)
    decider_is_paid = allowances.budget_for(profile, writer.ledger, settings, settings.runner)
    for_decider = settings.max_tick_usd if decider_is_paid else 0
    spare = max(allowances.budget(profile, writer.ledger, settings).left_usd - for_decider, 0)
    limit = min(settings.max_worker_usd, math.inf if worker.limit_usd is None else worker.limit_usd - worker.booked_usd)
    granted = round(max(min(limit, spare), 0), 8)
    if allowances.budget_for(profile, writer.ledger, settings, name) and not 0 < granted >= limit / 4:
        kept = f", after {usd(for_decider)} for the decider," if for_decider else ""
        needed = f"a quarter of max_worker_usd ({usd(limit)})"
        raise OverBudget(f"today's budget has{kept} {usd(spare)} left, and a worker needs {needed}")
    return granted


def _retire(writer: Writer, folder: WorkerFolder) -> None:
    """Frees an id. The old folder is kept as any other is, and nothing of it reaches the new worker."""
    profile, worker_id = writer.profile, folder.root.name
    stale = [ask for ask in asks.read_all(profile)[0] if ask.worker == worker_id]
    writer.commit(*(change for ask in stale for change in asks.closing(profile, ask, "withdrawn")))
    claims.free_all(profile, worker_id)
    files.remove(profile.answers / worker_id)
    files.move_aside(folder.root, profile.workers / PAST / worker_id)


def _launch(writer: Writer, settings: Settings, worker: Worker, plan: _Plan, *changes: commits.Change) -> None:
    profile, folder, job = writer.profile, WorkerFolder.of(writer.profile, worker.id), plan.job
    sending: list[commits.Change] = []
    if plan.cluster:
        job, sending = dispatch(writer, settings, plan.cluster, worker, job, plan.allowance.usd)
    files.remove(folder.stop)
    with launching(profile, folder, REMOTE_SUPERVISOR if plan.cluster else SUPERVISOR, job.turn):
        grant = commits.put(allowances.path_of(profile, job.turn), plan.allowance)
        writer.commit(*sending, commits.put(folder.job, job), commits.put(folder.record, worker), grant, *changes)
