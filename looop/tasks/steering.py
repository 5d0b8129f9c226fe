"""What a person or the decider does to a task once it is there."""

import signal
import time
from dataclasses import replace

from looop.host import files, trees
from looop.model.errors import Refused
from looop.model.rounds import Round
from looop.model.settings import Settings
from looop.model.state import Note
from looop.model.tasks import Retry, Task
from looop.model.text import one_line, usd
from looop.model.waiting import span
from looop.model.workers import BY_DOWN, Ending, Progress
from looop.store import allowances, asks, fleet, landings, syncs, tasks
from looop.store.worker_folder import WorkerFolder
from looop.store.writer import Writer
from looop.supervisor import claims, mailbox
from looop.tasks.booking import GO_ON, book_ended_turns, has_unpublished_work, supervisor_of
from looop.tasks.situation import left_usd

STOP_WITHIN_S = 8


def tell(writer: Writer, task: Task, message: str, message_id: str) -> str:
    if not task.is_under_way:
        raise Refused(f"task {task.id} is {task.state}; `looop task revise {task.id} TEXT` takes it up again")
    if not task.turns:
        writer.stage(*tasks.saving(writer.profile, replace(task, prompt=f"{task.prompt}\n\n{message}")))
        return "it hears this with its task"
    mailbox.tell(WorkerFolder.of(writer.profile, task.id), message, message_id)
    return "it hears this when it looks, or before it ends" if task.turn else "it hears this on resuming"


def resume(writer: Writer, task: Task, message: str) -> None:
    """After its question. The message waits on disk until there is room and money for the next turn."""
    resumed = replace(task, state="queued", ask=None, detail="", message=message)
    writer.stage(*tasks.saving(writer.profile, resumed))


def revise(
    writer: Writer, settings: Settings, task: Task, words: str, budget_usd: float | None, request_id: str
) -> str:
    """The same conversation goes on, on the same branch."""
    profile = writer.profile
    task = task if budget_usd is None else replace(task, budget_usd=budget_usd)
    if task.loop or task.state == "landed":
        raise Refused(f"task {task.id} {'is a run of a loop' if task.loop else 'has landed'}; add a new one")
    if words and task.turns:
        task = replace(task, revisions=[*task.revisions, words])
    if task.turn or (task.state == "queued" and not task.red_base):
        said = tell(writer, task, words, request_id) if words else "its budget is changed"
        writer.stage(*([] if words and not task.turns else tasks.saving(profile, task)))
        return said
    if left_usd(task, settings) <= 0:
        raise Refused(
            f"task {task.id} has spent {usd(task.cost_usd)}, which is all its budget; give more with --budget"
        )
    if not words and task.round.result is not None and task.state != "failed":
        raise Refused(f"say what task {task.id} is to change")
    _withdraw_its_ask(writer, task)
    unheard = task.message if task.state == "waiting" and not task.ask else ""  # It had no money to hear that.
    message = f"{unheard}The person has looked at your work, and says:\n{words}\n" if words else unheard or GO_ON
    if not task.turns:
        task, message = replace(task, prompt=f"{task.prompt}\n\n{words}".strip()), ""
    take_up_again(writer, replace(task, landing=None, returns=0), message)
    return "it is queued again"


def take_up_again(writer: Writer, task: Task, message: str) -> None:
    """With three new rounds."""
    if task.round.result is not None:
        task = replace(task, rounds=[*task.rounds, Round()], first_round=len(task.rounds))
    fresh = replace(task, stop=None, problem="", gave_up=False, setbacks=0, red_base=None, verify=None, ended=None)
    resume(writer, fresh, message)


def stop(writer: Writer, task: Task, why: str, request_id: str = "") -> Task:
    """Commits. The queue then saves whatever work has no branch yet, and ends it. A second stop gives that work up."""
    profile, folder = writer.profile, WorkerFolder.of(writer.profile, task.id)
    why = one_line(profile.secrets.mask(why), 200)
    _withdraw_its_ask(writer, task)
    if not task.is_under_way:
        if task.state in ("dropped", "landed"):
            raise Refused(f"task {task.id} is already {task.state}")
        dropped = replace(task, state="dropped", detail=why, ended=profile.clock())
        writer.commit(*tasks.saving(profile, dropped))
        return dropped
    stopped = replace(task, stop="kill", stopped_by=request_id, problem=why, ask=None)
    if task.turn:
        writer.commit(*tasks.saving(profile, stopped))
        _stop_turns(writer, [task.id], why)
        return tasks.require(profile, task.id)
    claims.free_all(profile, task.id)
    progress = (folder.read_progress() if task.turns else None) or Progress()
    is_the_second = task.stop == "kill" and task.stopped_by != request_id
    is_owed = task.turns and not is_the_second and has_unpublished_work(folder, task, progress)
    stopped = replace(stopped, state="queued", red_base=None, retry=Retry(Ending("killed", why)) if is_owed else None)
    writer.commit(*tasks.saving(profile, stopped))
    return stopped


def stop_all(writer: Writer) -> int:
    """Their tasks go on with the next pulse. Returns how many were running."""
    running = [task for task in tasks.held_by(writer, "active") if task.turn]
    for task in running:
        writer.stage(*tasks.saving(writer.profile, replace(task, stop=task.stop or "down")))
    writer.commit()
    errands = [*landings.being_tried(writer.profile), *syncs.under_way(writer.profile)]
    _stop_turns(writer, [*(task.id for task in running), *(folder.root.name for folder in errands)], BY_DOWN)
    return len(running)


def wait_for_turns(writer: Writer, task_ids: list[str]) -> bool:
    deadline = time.monotonic() + STOP_WITHIN_S
    while any(WorkerFolder.of(writer.profile, task_id).is_supervised() for task_id in task_ids):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def _stop_turns(writer: Writer, task_ids: list[str], why: str) -> None:
    """Each supervisor is given a moment to save its worker's work. A local one that does not answer is killed."""
    folders = [WorkerFolder.of(writer.profile, task_id) for task_id in task_ids]
    for folder in folders:
        files.write(folder.stop, why)
    if not wait_for_turns(writer, task_ids):
        local = [folder for folder in folders if folder.is_supervised() and not folder.dispatch.exists()]
        for folder in local:
            supervisor = supervisor_of(folder.read_progress() or Progress())
            if running := supervisor and supervisor.process():
                trees.send([running], signal.SIGKILL)
        wait_for_turns(writer, [folder.root.name for folder in local])
    book_ended_turns(writer)


def _withdraw_its_ask(writer: Writer, task: Task) -> None:
    if task.ask and (ask := asks.load(writer, task.ask)):
        writer.stage(*asks.closing(writer.profile, ask, "withdrawn"))


def hold_to_the_cap(writer: Writer, settings: Settings) -> None:
    """When a person lowers the cap, running workers share what is left of it."""
    profile = writer.profile
    held = [allowance for allowance in allowances.still_open(profile) if allowance.worker]
    if not held or settings.max_daily_usd is None:
        return
    spare_usd = max(settings.max_daily_usd - writer.ledger.totals().today_usd(profile.clock()), 0)
    if (reserved_usd := sum(allowance.usd for allowance in held)) > spare_usd + 1e-6:
        for allowance in held:
            allowances.keep(profile, replace(allowance, usd=allowance.usd * spare_usd / reserved_usd))


def note_the_stuck(writer: Writer, settings: Settings) -> None:
    """The alert for a stuck worker is raised once, and so is this note."""
    for task in tasks.held_by(writer, "active"):
        if task.turn and f"fleet:{task.id}" not in writer.state.alerted and fleet.status_of(writer.profile, task).stuck:
            title = f"Worker {task.id} is stuck: it has been silent for {span(settings.worker_stuck_after)}"
            note = Note(f"stuck:{task.turn_id}", "worker" if task.wakes_decider else "remark", title)
            writer.stage(state=writer.state.noting(note))
