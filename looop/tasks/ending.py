"""The writer's side of a turn's end: its cost is booked once, and the decider or the person hears of it."""

from dataclasses import replace

from looop.host import trees
from looop.model.actions import AskHuman, RunShell
from looop.model.asks import Ask
from looop.model.decision import Decision
from looop.model.errors import BadInput, Halt
from looop.model.gate import Clearance
from looop.model.money import Allowance, Cost
from looop.model.moves import ByApproval, Move
from looop.model.provenance import Provenance, Step
from looop.model.state import Note
from looop.model.text import clip_middle, printable
from looop.model.waiting import Wait
from looop.model.workers import BY_DOWN, DIED, Ending, Job, Progress, Retry, Worker
from looop.repos.checkout import is_whole
from looop.store import allowances, asks, commits, fleet, journal, outbox
from looop.store.fleet import WorkerStatus
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.store.writer import Writer
from looop.supervisor import claims, mailbox
from looop.supervisor.leftovers import remove_unneeded_checkouts
from looop.tasks import retries
from looop.tasks.dispatching import reattach
from looop.tasks.promotion import promote

BY_DECIDER = "the decider"


def reap(writer: Writer) -> None:
    """Books every turn whose supervisor has gone."""
    for allowance in list(allowances.still_open(writer.profile)):
        folder = WorkerFolder.of(writer.profile, allowance.worker or "")
        if allowance.worker and not (folder.is_supervised() or reattach(writer.profile, folder, allowance.id)):
            _book(writer, folder, allowance)


def supervisor_of(progress: Progress) -> trees.Identity | None:
    match progress.supervisor:
        case [pid, started, after_boot_s]:
            return trees.Identity(int(pid), started, after_boot_s)
    return None


def _book(writer: Writer, folder: WorkerFolder, allowance: Allowance) -> None:
    profile, worker_id = writer.profile, folder.root.name
    worker, progress = writer.load(Worker, folder.record), folder.read_progress()
    try:
        found, job = worker and progress and fleet.status_of(folder), folder.read_job()
    except (BadInput, ValueError, TypeError, KeyError):
        found = None
    if not (worker and found):
        lost = [commits.put(folder.record, replace(worker, state="failed", ended=profile.clock()))] if worker else []
        line = journal.entry(
            profile, f"the files of worker {worker_id} are damaged or gone; booked its whole allowance"
        )
        writer.commit(*allowances.booking(profile, allowance, Cost(allowance.usd, estimated=True)), line, *lost)
        return
    progress = found.progress
    cost = Cost(progress.cost_usd, progress.estimated) if progress.ending else Cost(progress.if_lost_usd, True)
    if not progress.ending and (supervisor := supervisor_of(progress)):
        trees.end_marked(folder.mark(profile), supervisor)
        remove_unneeded_checkouts(folder)
    if progress.ending != "waiting":
        claims.free_all(profile, worker_id)
    if progress.resets_at:
        writer.state = writer.state.limiting(worker.runner, Wait(profile.clock(), progress.resets_at))
    found = replace(found, cost_usd=round(worker.booked_usd + cost.usd, 8))
    question = mailbox.question(folder) if progress.ending in ("waiting", None) and not folder.stop.exists() else None
    settled = [commits.drop(retries.path_of(profile, worker_id))]
    if question:
        changes = [*settled, *_waits(profile, found, *question)]
    elif _is_owed_a_turn(folder, job, progress):
        changes = _is_queued(writer, folder, job, found)
    else:
        changes = [*settled, *_is_over(writer, folder, job, found)]
    row, release = allowances.booking(profile, allowance, cost, model=progress.model)
    had_agent = not (job.commit or job.outcome or (progress.ending == "queued" and not progress.agent_began))
    writer.commit(*([row] if had_agent else []), release, *changes)


def _is_owed_a_turn(folder: WorkerFolder, job: Job, progress: Progress) -> bool:
    if progress.ending == "waiting":  # But its question is lost, or it was stopped meanwhile.
        return bool(job.repo)
    if progress.ending or job.commit or folder.posted.exists():
        return progress.ending == "queued"
    return bool(job.outcome or progress.outcome or (job.repo and is_whole(folder.work)))


def _is_queued(writer: Writer, folder: WorkerFolder, job: Job, found: WorkerStatus) -> list[commits.Change]:
    profile, progress, worker = writer.profile, found.progress, found.worker
    last = writer.load(Retry, retries.path_of(profile, worker.id)) or Retry()
    outcome = progress.outcome or job.outcome
    if progress.ending != "queued":
        outcome = _cut_short(folder, outcome)
    is_trouble = bool(progress.fix) or (not progress.ending and last.fails > 0)
    retry = Retry(
        outcome,
        reply="" if outcome else job.reply,
        approved=job.approved,
        problem=found.detail if is_trouble else "",
        fix=progress.fix or f"see {folder.crash_log}",
        fails=last.fails + 1,
        ts=profile.clock(),
        situation=last.situation,
    )
    why = found.detail.partition("\n")[0] or "its work is being saved"
    changes = retries.queueing(profile, replace(worker, booked_usd=found.cost_usd), retry, why)
    if retry.problem and not last.problem:
        changes.append(journal.entry(profile, f"worker {worker.id} waits, and is tried again: {why}"))
    return changes


def _cut_short(folder: WorkerFolder, outcome: Ending | None) -> Ending:
    """How a turn counts whose supervisor did not see it through."""
    stopped_by = mailbox.stop_reason(folder)
    has_ended = outcome and outcome.state != "waiting"
    if outcome and has_ended and (not stopped_by or stopped_by == BY_DOWN):
        return outcome
    if stopped_by:
        return Ending("killed", stopped_by)
    return Ending("failed", "its question was lost" if outcome else DIED)


def _waits(profile: Profile, found: WorkerStatus, question: str, options: list[str]) -> list[commits.Change]:
    worker, mask = found.worker, profile.secrets.mask
    action = AskHuman(question=mask(question), options=[mask(option) for option in options] or None)
    ask = Ask(profile.clock(), action, "question", move=worker.turn, worker=worker.id).named()
    waiting = replace(worker, state="waiting", ask=ask.id, booked_usd=found.cost_usd, detail=f"asks {ask.id}")
    return [
        commits.put(WorkerFolder.of(profile, worker.id).record, waiting),
        journal.entry(profile, f'worker {worker.id} asks "{action.question}": waiting as ask {ask.id}'),
        *asks.opening(profile, ask),
    ]


def _is_over(writer: Writer, folder: WorkerFolder, job: Job, found: WorkerStatus) -> list[commits.Change]:
    profile = writer.profile
    if found.progress.ending in ("waiting", None):
        ending = _cut_short(folder, Ending("waiting") if found.progress.ending else None)
        found = replace(found, state=ending.state, detail=ending.detail)
    over = replace(
        found.worker,
        state=found.state,
        verify=found.verify,
        detail=found.detail,
        booked_usd=found.cost_usd,
        ended=profile.clock(),
    )
    if over.of_a_loop:  # Its run takes it from here.
        return [commits.put(folder.record, over)]
    promotion, promoted = promote(profile, found)
    changes = [
        commits.put(folder.record, over),
        *promoted,
        journal.entry(profile, f"worker {over.id} {over.state}: {found.in_words}"),
    ]
    if found.verify == "fail" or found.progress.fault in ("login", "usage_limit"):
        changes.append(outbox.posting(profile, "trouble", f"worker {over.id} failed: {found.in_words}"))
    if found.state == "done" and found.progress.after is None and (ask := _verify_approval(writer, job, found)):
        changes += asks.opening(profile, ask)
    own_doing = found.state == "killed" and BY_DECIDER in found.detail.partition(":")[0]
    title = f"Worker {over.id}: {over.state}" + (f", verify: {over.verify}" if over.verify else ", not verified")
    note = Note(over.turn, "remark" if own_doing else "worker", title, _account(found), promotion=promotion)
    writer.state = writer.state.noting(note)
    return changes


def _account(found: WorkerStatus) -> str:
    progress = found.progress
    parts = [found.in_words]
    parts += [f"verify `{result.cmd}`: {result.ending}\n{result.output}" for result in progress.after or []]
    parts += [f"Doubt {doubt.kind}: {doubt.detail}\n{doubt.output}" for doubt in progress.doubts if doubt.output]
    if progress.after and not found.verify and all(doubt.kind != "changed-tests" for doubt in progress.doubts):
        parts.append("That verify was not seen to fail before the work, so it proves nothing.")
    if progress.reports:
        parts.append(f"Reports: {', '.join(progress.reports)}")
    return "\n".join(clip_middle(printable(part), 4_000) for part in parts)


def _verify_approval(writer: Writer, job: Job, found: WorkerStatus) -> Ask | None:
    """A person must agree before a worker's code runs as them, or sees their credentials. Once is enough."""
    worker, settings = found.worker, job.repo_settings
    if not job.checks or (job.confined and not found.progress.needs_credentials):
        return None
    from looop.snapshots.moves import seal_move  # Loading it would slow every worker's start.

    why = "its setup may need your registry credentials" if job.confined else "no sandbox works here"
    risk = "lets the packages that it chose read them" if job.confined else "runs the worker's code as you"
    commit = found.progress.commit or found.progress.base
    reason = f"Verifies worker {worker.id}{f' on {commit[:12]}' if commit else ''}. As {why}, this {risk}."
    commands = [*filter(None, [settings.setup, settings.build]), *(check.cmd for check in job.checks)]
    cmd = "\n".join([f"# In a clean checkout of the work of {worker.id}:", *commands])
    move = Move(worker.turn, Decision(RunShell(cmd=cmd), reason), ByApproval("", worker.id))
    account = Provenance("verify", "looop", {"Wake": [Step(f"worker {worker.id} ended")]}, policy={"approval": why})
    try:
        seal = seal_move(writer, move, account, Clearance("park", why)).seal
    except Halt:
        return None
    writer.stage(journal.entry(writer.profile, f"the verify of worker {worker.id} waits for approval", seal))
    return Ask(writer.profile.clock(), move.action, "approval", reason, None, worker.turn, worker.id, seal).named()
