"""What the writer does to workers between their start and their end."""

import signal
import time
from contextlib import suppress
from dataclasses import replace

from looop.host import files, trees
from looop.model.actions import StartWorker, TellWorker, WorkerAction
from looop.model.errors import BadInput, Refused
from looop.model.settings import Settings
from looop.model.state import Note
from looop.model.text import one_line
from looop.model.waiting import span
from looop.model.workers import Ending, Progress, Retry, Worker
from looop.repos.checkout import is_whole
from looop.store import allowances, asks, commits, fleet, journal
from looop.store.profile import Profile
from looop.store.settings import read_settings
from looop.store.worker_folder import WorkerFolder
from looop.store.writer import Writer
from looop.supervisor import claims, mailbox
from looop.tasks import retries
from looop.tasks.ending import BY_DECIDER, reap, supervisor_of
from looop.tasks.starting import next_turn, start

STOP_WITHIN_S = 8


def direct(
    writer: Writer, settings: Settings, action: WorkerAction, start_id: str, by: str, runner: str | None = None
) -> str:
    """Carries out an action on a worker, and says what came of it. The same `start_id` starts or tells once."""
    match action:
        case StartWorker():
            reap(writer)
            return start(writer, settings, action, start_id, by_person=by != BY_DECIDER, runner=runner)
        case TellWorker():
            return _tell(writer, action.id, action.message, start_id)
    said = kill(writer, action.id, by, getattr(action, "reason", None))
    if retries.path_of(writer.profile, action.id).exists():
        with suppress(BadInput):  # Broken settings never stand in the way of a kill.
            retries.retry(writer, read_settings(writer.profile), action.id)
    return said


def restart(writer: Writer, settings: Settings, worker_id: str, start_id: str) -> str:
    reap(writer)
    old = fleet.require(writer.profile, worker_id).worker
    if not (old.is_over or old.of_a_loop) and old.start_id != start_id:
        kill(writer, worker_id, "a person", "to restart it")
        retries.retry(writer, settings, worker_id)
        _wait_gone([WorkerFolder.of(writer.profile, worker_id)])
        reap(writer)
    action = StartWorker(id=old.id, prompt=old.prompt, repo=old.repo, verify=old.verify_cmd)
    return start(writer, settings, action, start_id, by_person=old.by_person, runner=old.runner)


def _tell(writer: Writer, worker_id: str, message: str, message_id: str) -> str:
    found = fleet.require(writer.profile, worker_id)
    if found.state not in ("queued", "running", "waiting"):
        raise Refused(f"worker {worker_id} is {found.state}, so it cannot be told anything")
    mailbox.tell(WorkerFolder.of(writer.profile, worker_id), writer.profile.secrets.mask(message), message_id)
    return "it hears this when it looks, or before it ends" if found.state != "waiting" else "it hears this on resuming"


def kill(writer: Writer, worker_id: str, by: str, reason: str | None) -> str:
    profile = writer.profile
    reap(writer)
    worker = fleet.require(profile, worker_id).worker
    why = one_line(profile.secrets.mask(f"stopped by {by}" + (f": {reason}" if reason else "")), 200)
    if worker.is_over:
        raise Refused(f"worker {worker_id} is already {worker.state}")
    if worker.state == "running":
        stop_turns(writer, [worker_id], why)
        return "told to stop; its node has yet to answer" if worker_id in fleet.running_ids(profile) else "stopped"
    claims.free_all(profile, worker_id)
    questions = [ask for ask in asks.read_all(profile)[0] if ask.id == worker.ask]
    withdrawn = [change for ask in questions for change in asks.closing(profile, ask, "withdrawn")]
    writer.commit(*withdrawn, commits.drop(profile.answers / worker_id), *_killing(writer, worker, why))
    return "stopped, and its question withdrawn" if questions else "stopped"


def _killing(writer: Writer, worker: Worker, why: str) -> list[commits.Change]:
    """Work that has no branch yet still gets one. Killing it a second time gives that up."""
    profile, folder = writer.profile, WorkerFolder.of(writer.profile, worker.id)
    progress, owed = folder.read_progress() or Progress(), writer.load(Retry, retries.path_of(profile, worker.id))
    has_work = folder.read_job().branch and (progress.commit or is_whole(folder.work)) and not progress.published
    if has_work and not (owed and owed.outcome and owed.outcome.state == "killed"):
        return retries.queueing(profile, worker, Retry(Ending("killed", why)), f"{why}; its work is being saved")
    killed = replace(worker, state="killed", detail=why, ask=None, ended=profile.clock())
    return [commits.put(folder.record, killed), commits.drop(retries.path_of(profile, worker.id))]


def stop_turns(writer: Writer, worker_ids: list[str], why: str) -> None:
    """Each supervisor is given a moment to save its worker's work. One that does not answer is killed.

    A remote supervisor is left to go on trying.
    """
    folders = [WorkerFolder.of(writer.profile, worker_id) for worker_id in worker_ids]
    for folder in folders:
        files.write(folder.stop, why)
    if not _wait_gone(folders):
        for folder in (folders := [each for each in folders if each.is_supervised() and not each.dispatch.exists()]):
            supervisor = (progress := folder.read_progress()) and supervisor_of(progress)
            if running := supervisor and supervisor.process():
                trees.send([running], signal.SIGKILL)
        _wait_gone(folders)
    reap(writer)


def _wait_gone(folders: list[WorkerFolder]) -> bool:
    deadline = time.monotonic() + STOP_WITHIN_S
    while any(map(WorkerFolder.is_supervised, folders)):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def answering(profile: Profile, worker_id: str, reply: str) -> commits.Change:
    """The reply waits on disk until there is room and money for the next turn."""
    return commits.put(profile.answers / worker_id, reply)


def resume_one(writer: Writer, settings: Settings) -> tuple[str | None, dict[str, str]]:
    """Resumes the first answered worker that can go on. Returns its journal line, and why each other one cannot."""
    profile, held = writer.profile, {}
    for worker_id in files.names_in(profile.answers):
        path, line = profile.answers / worker_id, f"worker {worker_id} resumed with the answer"
        worker = writer.load(Worker, WorkerFolder.of(profile, worker_id).record)
        if worker is None or worker.state != "waiting":
            files.remove(path)
            continue
        try:
            changes = commits.drop(path), journal.entry(profile, line)
            next_turn(writer, settings, worker.on_next_turn(), Retry(reply=path.read_text("utf-8")), *changes)
        except (Refused, BadInput) as refusal:
            held[worker_id] = str(refusal)
        else:
            return line, held
    return None, held


def hold_to_the_cap(writer: Writer, settings: Settings) -> None:
    """When a person lowers the cap, running workers share what is left of it."""
    profile = writer.profile
    held = [allowance for allowance in allowances.still_open(profile) if allowance.worker]
    if not held or settings.max_daily_usd is None:
        return
    left_usd = max(settings.max_daily_usd - writer.ledger.totals().today_usd(profile.clock()), 0)
    if (reserved_usd := sum(allowance.usd for allowance in held)) > left_usd + 1e-6:
        for allowance in held:
            allowances.keep(profile, replace(allowance, usd=allowance.usd * left_usd / reserved_usd))


def note_the_stuck(writer: Writer, settings: Settings) -> None:
    """The alert for a stuck worker is raised once, and so is this note."""
    for found in fleet.running(writer.profile):
        if found.stuck and f"fleet:{found.worker.id}" not in writer.state.alerted:
            title = f"Worker {found.worker.id} is stuck: it has been silent for {span(settings.worker_stuck_after)}"
            writer.state = writer.state.noting(Note(f"stuck:{found.worker.turn}", "worker", title))
