"""The writer's side of a turn's end: its cost is booked once, and the decider or the person hears of it."""

import shlex
from dataclasses import replace

from looop.host import trees
from looop.model.accounts import Account, Step
from looop.model.actions import AskHuman, RunShell
from looop.model.asks import Ask
from looop.model.decision import Decision
from looop.model.errors import BadInput, Halt
from looop.model.gate import Clearance
from looop.model.money import Allowance, Cost
from looop.model.moves import ByApproval, Move
from looop.model.state import Note
from looop.model.text import clip_middle, printable
from looop.model.waiting import Wait
from looop.model.workers import Progress, Verdict, Worker
from looop.snapshots.moves import seal_move
from looop.store import allowances, asks, commits, fleet, journal, outbox
from looop.store.fleet import Standing
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.store.writer import Writer
from looop.workers import claims, mailbox
from looop.workers.dispatching import reattach
from looop.workers.promotion import promote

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
        found = worker and progress and fleet.standing(folder)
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
    if progress.ending != "waiting":
        claims.free_all(profile, worker_id)
    if progress.resets_at:
        writer.state = writer.state.limiting(worker.runner, Wait(profile.clock(), progress.resets_at))
    found = replace(found, cost_usd=round(worker.booked_usd + cost.usd, 8))
    question = mailbox.question(folder) if progress.ending in ("waiting", None) and not folder.stop.exists() else None
    changes = _waits(profile, found, *question) if question else _is_over(writer, folder, found)
    row, release = allowances.booking(profile, allowance, cost, model=progress.model)
    writer.commit(*([] if worker.inspection else [row]), release, *changes)


def _waits(profile: Profile, found: Standing, question: str, options: list[str]) -> list[commits.Change]:
    worker, mask = found.worker, profile.secrets.mask
    action = AskHuman(question=mask(question), options=[mask(option) for option in options] or None)
    ask = Ask(profile.clock(), action, "question", move=worker.turn, worker=worker.id).named()
    waiting = replace(worker, state="waiting", ask=ask.id, booked_usd=found.cost_usd, detail=f"asks {ask.id}")
    return [
        commits.put(WorkerFolder.of(profile, worker.id).record, waiting),
        journal.entry(profile, f'worker {worker.id} asks "{action.question}": waiting as ask {ask.id}'),
        *asks.opening(profile, ask),
    ]


def _is_over(writer: Writer, folder: WorkerFolder, found: Standing) -> list[commits.Change]:
    profile = writer.profile
    stopped_by = mailbox.stop_reason(folder)
    if found.state == "waiting" or (stopped_by and not found.progress.ending):
        found = replace(found, state="killed" if stopped_by else "failed", detail=stopped_by or "its question was lost")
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
    if found.state == "done" and found.progress.after is None and (ask := _verify_approval(writer, folder, over)):
        changes += asks.opening(profile, ask)
    own_doing = found.state == "killed" and BY_DECIDER in found.detail.partition(":")[0]
    title = f"Worker {over.id}: {over.state}" + (f", verify: {over.verify}" if over.verify else ", not verified")
    note = Note(over.turn, "remark" if own_doing else "worker", title, _account(found), promotion=promotion)
    writer.state = writer.state.noting(note)
    return changes


def _account(found: Standing) -> str:
    progress = found.progress
    parts = [found.in_words]
    parts += [f"verify `{result.cmd}`: {result.ending}\n{result.output}" for result in progress.after or []]
    if progress.after and not found.verify:
        parts.append("That verify passed before the work too, so it proves nothing.")
    if progress.reports:
        parts.append(f"Reports: {', '.join(progress.reports)}")
    return "\n".join(clip_middle(printable(part), 4_000) for part in parts)


def _verify_approval(writer: Writer, folder: WorkerFolder, worker: Worker) -> Ask | None:
    """With no sandbox, `verify` would run the worker's code as the user, so a person must agree to that."""
    job = folder.read_job()
    if job.confined or not job.checks:
        return None
    place = shlex.quote(str(folder.check if job.repo else folder.work))
    cmd = " && ".join([f"cd {place}", *(f"sh -c {shlex.quote(check.cmd)}" for check in job.checks)])
    reason = f"Verifies worker {worker.id}. No sandbox works here, so this runs the worker's code as you."
    move = Move(worker.turn, Decision(RunShell(cmd=cmd), reason), ByApproval("", worker.id))
    account = Account("verify", "looop", {"Wake": [Step(f"worker {worker.id} ended")]}, policy={"sandbox": "none"})
    try:
        seal = seal_move(writer, move, account, Clearance("park", "no sandbox works here")).seal
    except Halt:
        return None
    writer.stage(journal.entry(writer.profile, f"the verify of worker {worker.id} waits for approval", seal))
    return Ask(writer.profile.clock(), move.action, "approval", reason, None, worker.turn, worker.id, seal).named()


def verified(writer: Writer, worker_id: str, *, passed: bool) -> list[commits.Change]:
    """The changes that record the end of an approved `verify`."""
    profile = writer.profile
    folder = WorkerFolder.of(profile, worker_id)
    if not (worker := writer.load(Worker, folder.record)):
        return []
    if not passed:
        failed = replace(worker, state="failed", verify="fail")
        return [
            commits.put(folder.record, failed),
            outbox.posting(profile, "trouble", f"worker {worker_id}: verify failed"),
        ]
    verdict: Verdict | None = "pass" if any(check.by_person for check in folder.read_job().checks) else None
    return [commits.put(folder.record, replace(worker, verify=verdict))]
