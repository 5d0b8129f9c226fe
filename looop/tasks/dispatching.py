"""The writer's side of a turn on a node: it signs the order, and keeps a remote supervisor on it."""

import importlib.util
from dataclasses import replace
from pathlib import Path

from looop.host import files
from looop.model.errors import Refused
from looop.model.orders import Dispatch, Order
from looop.model.provenance import Provenance, Step
from looop.model.settings import Cluster, Settings
from looop.model.tasks import Task
from looop.model.text import digest, parse_json, usd
from looop.model.workers import Job, Progress
from looop.repos.source import Source
from looop.store import commits, records
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.store.writer import Writer
from looop.supervisor import mailbox
from looop.supervisor.launching import REMOTE_SUPERVISOR, launching

MAX_DEATHS = 5


def cluster_for(profile: Profile, settings: Settings, task: Task) -> Cluster | None:
    """A worker stays on the side on which it began, as its checkout is there."""
    folder = WorkerFolder.of(profile, task.id)
    if task.turns == 1 or not folder.job.exists():
        return settings.cluster
    earlier = records.load(Dispatch, folder.dispatch)
    return (settings.cluster or earlier.cluster) if earlier else None


def dispatch(
    writer: Writer, settings: Settings, cluster: Cluster, task: Task, job: Job, allowance_usd: float
) -> tuple[Job, list[commits.Change]]:
    """The job with its commits pinned, and what to commit with it."""
    from looop.snapshots.chain import seal  # Loading it would slow every local worker's start.

    if not importlib.util.find_spec("temporalio"):
        raise Refused("the cluster setting needs looop's temporal extra; in its clone, run: pip install '.[temporal]'")
    profile, folder = writer.profile, WorkerFolder.of(writer.profile, task.id)
    last = (folder.read_progress() if task.turns > 1 else None) or Progress()
    home = digest(f"{profile.root} {task.id} {task.start_id}")[:16]
    order = Order(
        f"{home}-{task.turns}",
        home,
        replace(job, start=last.commit),
        task.runner,
        runner=None if job.commit or job.outcome else settings.runner_named(task.runner),
        allowance_usd=allowance_usd,
        history=last.history if job.reply else "",
        told=mailbox.all_told(folder) if task.turns > 1 else {},
        heard=mailbox.heard(folder) if job.reply else 0,
        earlier=last if job.outcome else None,
    )
    order = _with_its_repo(profile, order, Path(job.repo)) if job.repo else order
    expression = parse_json(records.dump(order))
    if profile.secrets.mask_json(expression) != expression:
        raise Refused("its runner or a check holds a secret, which is not sent to a node; use an environment variable")
    steps = {"Wake": [Step(f"turn {task.turns} of worker {task.id} was to run on a node")]}
    entry = seal(writer, Provenance("job", "looop", steps, [], {"allowance": usd(allowance_usd)}, [expression]))
    sent = Dispatch(order, str(entry.path.relative_to(profile.root)), cluster, last.node if job.reply else None)
    return order.job, [commits.put(folder.dispatch, sent), commits.drop(folder.deaths)]


def _with_its_repo(profile: Profile, order: Order, path: Path) -> Order:
    """With all that a node cannot find out for itself."""
    source, settings = Source.find(profile, path), order.job.repo_settings
    branch = source.branch(settings.branch, of_origin=settings.of_origin)
    settings = replace(settings, branch=branch.name, package=source.package)
    return replace(
        order,
        job=replace(order.job, base=order.job.base or branch.tip, repo_settings=settings),
        refs=f"refs/looop/bases/{digest(f'{profile.root} {settings.name}')[:16]}",
        ignored=source.ignored.decode(errors="replace"),
    )


def reattach(profile: Profile, folder: WorkerFolder, turn_id: str) -> bool:
    """A turn on a node outlives its remote supervisor, as it does a reboot. Says whether another was started."""
    progress = folder.read_progress() or Progress()
    if not folder.dispatch.exists() or (progress.turn == turn_id and progress.ending):
        return False
    if files.size(folder.deaths) >= MAX_DEATHS:
        files.remove(folder.dispatch)
        return False
    with launching(profile, folder, REMOTE_SUPERVISOR, turn_id):
        files.append(folder.deaths, b".")
    return True
