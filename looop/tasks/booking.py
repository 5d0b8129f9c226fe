"""The end of a turn: its cost is booked once, and what came of it goes into its task's record."""

from contextlib import suppress
from dataclasses import replace

from looop.host import trees
from looop.model.actions import AskHuman
from looop.model.asks import Question
from looop.model.errors import BadInput
from looop.model.faults import Fault
from looop.model.money import PRECISION, Allowance, Cost
from looop.model.state import RunnerFault, State
from looop.model.tasks import Retry, Task
from looop.model.text import one_line
from looop.model.waiting import MINUTE_S, Wait, one_more_failure
from looop.model.workers import DIED, Ending, Job, Progress
from looop.repos.checkout import is_whole
from looop.store import allowances, asks, journal, tasks
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.store.writer import Writer
from looop.supervisor import claims, mailbox
from looop.supervisor.leftovers import remove_unneeded_checkouts
from looop.tasks.dispatching import reattach

MAX_INTERRUPTIONS = 3
UNSTATED_LIMIT_S = 15 * MINUTE_S
RUNNERS_OWN_FAULTS = ("login", "usage_limit", "transient")
BEING_SAVED = "its work is being saved"
GO_ON = "Your last turn was cut short, through no fault of yours. Your work is as you left it. Go on with the task.\n"


def book_ended_turns(writer: Writer) -> None:
    """Each turn whose supervisor has gone."""
    for allowance in list(allowances.still_open(writer.profile)):
        folder = WorkerFolder.of(writer.profile, allowance.worker or "")
        if allowance.worker and not (folder.is_supervised() or reattach(writer.profile, folder, allowance.id)):
            with writer.transaction():
                _book(writer, folder, allowance)


def progress_of(profile: Profile, task: Task) -> Progress:
    """Of its last turn. Before its first, the folder may still be that of an earlier task of its id."""
    if not task.turns:
        return Progress()
    return WorkerFolder.of(profile, task.id).read_progress() or Progress()


def supervisor_of(progress: Progress) -> trees.Identity | None:
    match progress.supervisor:
        case [pid, started, after_boot_s]:
            return trees.Identity(int(pid), started, after_boot_s)
    return None


def after_runner_fault(state: State, runner: str, fault: Fault | None, now: float) -> State:
    """Its tasks wait. Several that fail together count as one failure.

    A limit whose stated end has passed is most likely over, so it gets only the backoff of any other fault.
    """
    others = dict(state.runner_faults)
    earlier = others.pop(runner, None)
    if fault is None:
        return replace(state, runner_faults=others) if earlier else state
    if fault.resets_at and fault.resets_at > now:
        return state.limiting(runner, Wait(now, fault.resets_at))
    if fault.kind == "usage_limit" and not fault.resets_at:
        return state.limiting(runner, Wait(now, now + UNSTATED_LIMIT_S))
    if earlier and earlier.backoff.wait.holds(now):
        return state
    backoff = one_more_failure(earlier.backoff if earlier else None, "", now)
    return replace(state, runner_faults=others | {runner: RunnerFault(backoff, fault)})


def _book(writer: Writer, folder: WorkerFolder, allowance: Allowance) -> None:
    profile, task = writer.profile, tasks.load(writer, folder.root.name)
    progress, job = folder.read_progress(), None
    with suppress(BadInput, ValueError, TypeError, KeyError):
        job = folder.read_job()
    if not (task and task.turn and progress and job):
        _book_as_lost(writer, task, allowance)
        return
    if progress.turn != task.turn_id:
        progress = Progress()
    if not progress.ending and (supervisor := supervisor_of(progress)):
        trees.end_marked(folder.mark(profile), supervisor)
        remove_unneeded_checkouts(folder)
    if progress.ending != "waiting":
        claims.free_all(profile, task.id)
    cost = Cost(progress.cost_usd, progress.estimated) if progress.ending else Cost(progress.if_lost_usd, True)
    if task.turn.kind == "make" and (progress.agent_began or cost.usd):
        writer.stage(*allowances.booking(profile, allowance, cost, model=progress.model))
    else:
        writer.stage(allowances.release(profile, allowance))
    writer.stage(state=writer.state.seeing_quota(task.runner, progress.quota, job.keep_quota, profile.clock()))
    writer.stage(*tasks.saving(profile, after_turn(writer, task, job, progress, cost.usd, allowance.usd)))


def _book_as_lost(writer: Writer, task: Task | None, allowance: Allowance) -> None:
    profile = writer.profile
    why = f"the files of worker {allowance.worker} are damaged or gone; booked its whole allowance"
    writer.stage(*allowances.booking(profile, allowance, Cost(allowance.usd, estimated=True)))
    writer.stage(journal.entry(profile, why))
    if task and task.turn:
        lost = replace(task, state="queued", turn=None, retry=None, problem=why, cost_usd=task.cost_usd + allowance.usd)
        writer.stage(*tasks.saving(profile, lost))


def after_turn(writer: Writer, task: Task, job: Job, progress: Progress, cost_usd: float, granted_usd: float) -> Task:
    """It is queued again, unless its worker has a question. The queue then works out its next step."""
    assert task.turn is not None
    folder, turn = WorkerFolder.of(writer.profile, task.id), task.turn
    task = _with_what_it_left(task, progress, cost_usd, is_of_the_work=not job.commit)
    question = mailbox.question(folder) if progress.ending in ("waiting", None) and task.stop != "kill" else None
    if question and turn.kind == "make":
        return _asking(writer, task, *question)
    if retry := _retry_for(folder, task, job, progress, writer.profile.clock()):
        return _retrying(writer, task, retry)
    task = replace(task, retry=None, red_base=None)
    if task.stop == "kill":
        return _saving_first(folder, replace(task, problem=task.problem or progress.detail), progress)
    if progress.ending in (None, "killed", "waiting"):
        may_run_again = bool(progress.ending) or not folder.posted.exists()
        return _saving_first(folder, _interrupted(writer, task, progress, may_run_again=may_run_again), progress)
    task = replace(task, setbacks=0, stop=None)
    if turn.kind == "baseline":
        return replace(task, baseline=progress.after, problem="" if progress.after else progress.detail)
    if turn.kind == "check" or task.round.result is not None:
        return _checked(task, job, progress)
    return _after_its_agent(writer, task, job, progress, met_the_cap=granted_usd < turn.limit_usd - 1e-6)


def has_unpublished_work(folder: WorkerFolder, task: Task, progress: Progress) -> bool:
    """A loop's work gets its branch from the ruling."""
    if not task.repo or task.loop or progress.published:
        return False
    was_saved = progress.committed or folder.dispatch.exists()
    return is_whole(folder.work) or bool(was_saved and progress.commit)


def _saving_first(folder: WorkerFolder, task: Task, progress: Progress) -> Task:
    """One that is to end here may have work from an earlier turn that has no branch yet, as after a question."""
    is_owed = progress.commit and not progress.outcome and has_unpublished_work(folder, task, progress)
    if task.problem and is_owed:
        return replace(task, retry=Retry(Ending("killed", task.problem)), detail=BEING_SAVED)
    return task


def _retrying(writer: Writer, task: Task, retry: Retry) -> Task:
    cause = retry.problem.partition("\n")[0]
    if retry.problem and not (task.retry and task.retry.problem):
        writer.stage(journal.entry(writer.profile, f"task {task.id} waits, and is tried again: {cause}"))
    return replace(task, retry=retry, detail=one_line(cause) or BEING_SAVED)


def _with_what_it_left(task: Task, progress: Progress, cost_usd: float, *, is_of_the_work: bool) -> Task:
    task = replace(task, state="queued", turn=None, cost_usd=round(task.cost_usd + cost_usd, PRECISION))
    if not is_of_the_work:
        return task
    has_begun = progress.agent_began or progress.commit or cost_usd
    if has_begun and progress.base:
        task = replace(task, base=progress.base, start=progress.start)
    return replace(
        task.in_round(maker_usd=round(task.round.maker_usd + cost_usd, PRECISION)),
        message=GO_ON if cost_usd else task.message,
        detail=progress.detail,
        commit=progress.commit or task.commit,
        branch=progress.branch or task.branch,
        account=progress.last_words or task.account,
    )


def _asking(writer: Writer, task: Task, question: str, options: list[str]) -> Task:
    profile, mask = writer.profile, writer.profile.secrets.mask
    action = AskHuman(question=mask(question), options=[mask(option) for option in options] or None)
    ask = Question(ts=profile.clock(), action=action, move=task.turn_id, task=task.id).named()
    line = f'task {task.id} asks "{action.question}": waiting as ask {ask.id}'
    state = after_runner_fault(writer.state, task.runner, None, profile.clock())
    writer.stage(journal.entry(profile, line), *asks.opening(profile, ask), state=state)
    return replace(task, state="waiting", ask=ask.id, detail=f"asks {ask.id}", retry=None, stop=None)


def _retry_for(folder: WorkerFolder, task: Task, job: Job, progress: Progress, now: float) -> Retry | None:
    """What is still owed to it, if the turn did not see its work saved, published and checked."""
    last, outcome = task.retry or Retry(), progress.outcome or job.outcome
    if progress.ending not in ("queued", "waiting", None):
        return None
    if progress.ending != "queued":
        has_work = outcome or (job.repo and is_whole(folder.work))
        if job.commit or not has_work or (folder.posted.exists() and not progress.ending):
            return None
        if outcome is None or outcome.state == "waiting":
            outcome = Ending("killed", DIED)
    if task.stop == "kill":
        if not outcome:
            return None
        outcome = Ending("killed", task.problem)
    is_trouble = bool(progress.fix) or (not progress.ending and last.fails > 0)
    problem = (progress.detail or DIED) if is_trouble else ""
    fix = progress.fix or f"see {folder.crash_log}"
    return replace(last, outcome=outcome, problem=problem, fix=fix, fails=last.fails + 1, ts=now)


def _interrupted(writer: Writer, task: Task, progress: Progress, *, may_run_again: bool) -> Task:
    """By `looop down`, a reboot or a crash. That uses no round, unless it keeps happening."""
    why, setbacks = progress.detail or DIED, task.setbacks + (task.stop != "down")
    if setbacks > MAX_INTERRUPTIONS or not may_run_again:
        return replace(task, problem=why)
    writer.stage(journal.entry(writer.profile, f"task {task.id} was interrupted ({why}), and goes on when it can"))
    return replace(task, setbacks=setbacks, stop=None, detail=why)


def _after_its_agent(writer: Writer, task: Task, job: Job, progress: Progress, *, met_the_cap: bool) -> Task:
    profile = writer.profile
    is_the_runners = progress.fault in RUNNERS_OWN_FAULTS
    fault = Fault(progress.fault, resets_at=progress.resets_at) if progress.fault and is_the_runners else None
    writer.stage(state=after_runner_fault(writer.state, task.runner, fault, profile.clock()))
    if is_the_runners or (progress.fault == "allowance" and met_the_cap):
        why = progress.detail if is_the_runners else "it met the daily cap"
        writer.stage(journal.entry(profile, f"task {task.id} waits, and keeps its work: {why}"))
        return task
    if progress.fault == "allowance":
        return replace(task, ran_out=True)
    if progress.gave_up and progress.outcome:
        return replace(
            task, problem=f'it gave up: "{progress.outcome.detail}"', gave_up=True, account=progress.outcome.detail
        )
    has_failed = progress.ending == "failed" and not progress.after
    maker_said = progress.detail if has_failed else ""
    task = replace(task, message="").in_round(result=progress.commit or "", maker_said=maker_said)
    is_checked_later = job.repo and not job.branch
    return task if is_checked_later else _checked(task, job, progress)


def _checked(task: Task, job: Job, progress: Progress) -> Task:
    """Its checks stay None while they wait for a person's leave."""
    if progress.ending == "failed" and not (progress.after or task.round.maker_said):
        return replace(task, problem=progress.detail)
    has_nothing_to_check = not job.checks or task.round.maker_said or (job.repo and not progress.commit)
    return task.in_round(
        checks=progress.after or ([] if has_nothing_to_check else None),
        doubts=progress.doubts,
        needs_credentials=progress.needs_credentials,
        base_is_red=progress.base_is_red,
    )
