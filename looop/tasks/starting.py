"""Starting a turn that has been admitted: its job, its allowance, and a detached supervisor."""

from dataclasses import replace

from looop.host import files
from looop.model.admission import Go
from looop.model.money import Allowance
from looop.model.settings import Settings
from looop.model.tasks import OpenTurn, Task, TurnKind
from looop.model.text import usd
from looop.store import allowances, commits, journal, tasks
from looop.store.worker_folder import WorkerFolder
from looop.store.writer import Writer
from looop.supervisor.launching import REMOTE_SUPERVISOR, SUPERVISOR, launching
from looop.tasks.dispatching import cluster_for, dispatch
from looop.tasks.jobs import job_for
from looop.tasks.workflow import Assignment

PAST = ".past"


def start_turn(
    writer: Writer, settings: Settings, task: Task, kind: TurnKind, work: Assignment, go: Go, lines: list[str]
) -> str:
    """Commits, with all that is staged. Returns a few words on it. Raises LooopError if it cannot start."""
    profile, folder = writer.profile, WorkerFolder.of(writer.profile, task.id)
    if not task.turns and folder.root.exists():  # An earlier task of this id keeps its folder, as any other does.
        files.move_aside(folder.root, profile.workers / PAST / task.id)
    task = replace(task, state="working", detail="", cannot_start=False)
    task = replace(task, turns=task.turns + 1, turn=OpenTurn(kind, go.limit_usd))
    cluster = cluster_for(profile, settings, task)
    job = job_for(profile, settings, task, work, go.usd, for_node=bool(cluster))
    owned = [*job.repo_settings.human_owned, *_backlogs_of(writer, settings, task.repo)]
    job = replace(job, repo_settings=replace(job.repo_settings, human_owned=owned))
    if cluster:
        job, sending = dispatch(writer, settings, cluster, task, job, go.usd)
        writer.stage(*sending)
    files.remove(folder.stop)
    allowance = Allowance(task.turn_id, "worker", task.runner, go.usd, go.usd, task.id)
    with launching(profile, folder, REMOTE_SUPERVISOR if cluster else SUPERVISOR, job.turn):
        grant = commits.put(allowances.path_of(profile, job.turn), allowance)
        told = (journal.entry(profile, line) for line in lines)  # Last, so that what the journal says has begun.
        writer.commit(commits.put(folder.job, job), *tasks.saving(profile, task), grant, *told)
    started = f"started on {task.runner} with {usd(go.usd)}"
    if cluster:
        return f"{started}, on a node"
    return started if job.confined else f"{started}, outside looop's sandbox"


def _backlogs_of(writer: Writer, settings: Settings, repo: str | None) -> list[str]:
    """With a change to one of these, a worker could write itself more work."""
    if not repo:
        return []
    followed = settings.repos[repo].backlog
    return [*writer.state.backlogs.get(repo, []), *filter(None, [followed])]
