"""Turns that are owed to queued workers: to start once their repo works, or to save, publish and check their work."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from looop.host import files
from looop.model.errors import BadInput, LooopError, NoRoom, Refused
from looop.model.outcomes import Outcome
from looop.model.settings import Settings
from looop.model.text import canonical, digest, one_line
from looop.model.workers import Ending, Retry, Worker
from looop.repos.folder import RepoFolder
from looop.repos.source import Source
from looop.store import commits
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.store.writer import Writer
from looop.tasks.starting import next_turn


def path_of(profile: Profile, worker_id: str) -> Path:
    return profile.retries / f"{worker_id}.json"


def queueing(profile: Profile, worker: Worker, retry: Retry, why: str) -> list[commits.Change]:
    queued = replace(worker, state="queued", detail=one_line(why), ask=None, ended=None)
    return [
        commits.put(WorkerFolder.of(profile, worker.id).record, queued),
        commits.put(path_of(profile, worker.id), retry),
    ]


def approve_checks(writer: Writer, worker_id: str) -> str:
    worker = writer.load(Worker, WorkerFolder.of(writer.profile, worker_id).record)
    if not (worker and worker.state == "done"):
        raise Refused(f"worker {worker_id} has no result that waits to be checked")
    writer.stage(*queueing(writer.profile, worker, Retry(Ending("done"), approved=True), "its checks are approved"))
    return f"the checks of worker {worker_id} run next"


def retry_due(writer: Writer, settings: Settings) -> Outcome | None:
    """Starts each turn that is due. Says why a worker still waits, if one does."""
    holds = [retry(writer, settings, worker_id) for worker_id in files.stems_in(writer.profile.retries, ".json")]
    return min(filter(None, holds), key=lambda hold: hold.until or 0, default=None)


def retry(writer: Writer, settings: Settings, worker_id: str) -> Outcome | None:
    profile, path = writer.profile, path_of(writer.profile, worker_id)
    worker = writer.load(Worker, WorkerFolder.of(profile, worker_id).record)
    if worker is None or worker.is_over:
        files.remove(path)
        return None
    if worker.state != "queued":
        return None
    owed = writer.load(Retry, path) or Retry(Ending("failed", "the record of what it was owed is damaged"))
    situation = _situation(profile, settings, worker)
    if owed.situation == situation and owed.wait.holds(profile.clock()):
        return Outcome("backoff", f"worker {worker_id} waits: {worker.detail}", owed.wait.until)
    try:
        tried = commits.put(path, replace(owed, situation=situation))
        next_turn(writer, settings, worker.on_next_turn(), owed, tried)
    except NoRoom:
        pass
    except (Refused, BadInput) as refusal:
        if (held := replace(owed, problem=str(refusal), fix="it goes on by itself when it can")) != owed:
            writer.commit(*queueing(profile, worker, held, str(refusal)))
    return None


def _situation(profile: Profile, settings: Settings, worker: Worker) -> str:
    """It changes when a person edits the repo's settings, commits, puts it back in its place, or has it checked."""
    parts: list[object] = [settings.sandbox.model_dump()]
    if worker.repo and (repo := settings.repos.get(worker.repo)):
        parts.append(repo.model_dump())
        with suppress(OSError):
            parts.append(RepoFolder.of(profile, worker.repo).tried.stat().st_mtime_ns)
        with suppress(LooopError):
            parts.append(Source.find(profile, profile.expand(repo.path)).branch(repo.branch).tip)
    return digest(canonical(parts))
