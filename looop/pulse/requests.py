"""Applying requests. The pulse does it at once; with no pulse, the command takes the lock and runs this same code.

Each kind loads its code only when it comes up, which keeps such a command quick.
"""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from looop.host import files
from looop.model.actions import FileAction, KillWorker, WorkerAction, WriteSchedule
from looop.model.errors import BadInput, LooopError, Refused, Unanswered, cause_of
from looop.model.frozen import frozen
from looop.model.requests import (
    A_PERSON,
    AddLoop,
    AddTasks,
    ChangeTask,
    Edit,
    Fleet,
    LandTasks,
    LoopRequest,
    Probe,
    RecordEdits,
    Replay,
    Reply,
    Request,
    Respond,
    Rollback,
    Steer,
    Tried,
    WorkerRequest,
)
from looop.model.settings import Settings
from looop.model.state import Note
from looop.model.waiting import local_time
from looop.model.world import with_writes
from looop.pulse.catching_up import catch_up, may_be_behind
from looop.pulse.opening import open_writer
from looop.store import commits, journal, lock, requests
from looop.store.commits import Applied
from looop.store.profile import Profile
from looop.store.settings import read_settings
from looop.store.writer import Writer
from looop.supervisor import mailbox

if TYPE_CHECKING:
    from looop.snapshots.history import History


@frozen
class RequestHandler:
    """What applying a request needs."""

    writer: Writer
    history: Callable[[], "History"]
    settings: Callable[[], Settings]
    """Asked only when needed, so that broken settings never stand in the way of `pause`."""
    should_stop: Callable[[], bool] | None
    """None while something slow is under way: a request for a call, or about the history, then has to wait."""


def submit(profile: Profile, request: Request, timeout_s: float = 30, *, by: str = A_PERSON) -> str:
    """Has `request` applied, by whoever can. Returns the reply, or raises Refused with it."""
    if mailbox.VARIABLE in profile.environ:
        raise Refused("a worker cannot steer looop; `looop ask` puts a question to the person")
    path = requests.drop_off(profile.require(), request, by)
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        if path.exists():
            with suppress(lock.Held), lock.held(profile, "request"):
                _apply_with_no_pulse(profile)
        if reply := requests.take_reply(path):
            if reply.ok:
                return reply.message
            raise Refused(reply.message)
        time.sleep(0.01)
    raise Unanswered("the pulse does not answer; the request waits for it in requests/. See `looop status`")


def catch_up_with_no_pulse(profile: Profile) -> None:
    """For a view: nobody else would take in an ended turn or a merged branch. It does without, if this fails."""
    if mailbox.VARIABLE in profile.environ or not may_be_behind(profile):
        return
    profile.require()
    with suppress(LooopError, OSError), lock.held(profile, "request"):
        writer = _apply_with_no_pulse(profile)
        with writer.transaction():
            catch_up(writer, read_settings(profile))


def _apply_with_no_pulse(profile: Profile) -> Writer:
    writer = open_writer(profile)
    writer.refresh()
    with ExitStack() as stack:

        @cache
        def history() -> "History":
            from looop.snapshots.history import History

            return stack.enter_context(closing(History(writer)))

        apply_requests(RequestHandler(writer, history, lambda: read_settings(profile), lambda: False))
    return writer


def apply_requests(handler: RequestHandler) -> list[Reply]:
    writer, replies = handler.writer, []
    for path in requests.pending(writer.profile):
        writer.commit()  # A commit that is still owed may be this request's.
        envelope = writer.load(requests.Envelope, path)
        if envelope is None or (
            isinstance(envelope.request, Probe | Replay | RecordEdits | Rollback) and not handler.should_stop
        ):
            continue
        try:
            with writer.all_or_nothing():
                message, changes = _apply(handler, envelope.request, envelope.by, path)
            reply = Reply(True, writer.profile.secrets.mask(message))
        except (LooopError, OSError) as error:
            reply, changes = Reply(False, writer.profile.secrets.mask(cause_of(error))), []
        writer.commit(*changes, *requests.replying(path, reply))
        replies.append(reply)
    return replies


def _apply(handler: RequestHandler, request: Request, by: str, path: Path) -> Applied:
    writer = handler.writer
    match request:
        case Steer():
            said, changes = _steer(writer, request)
            return said, [*changes, *_if_from_elsewhere(writer.profile, request.kind, by)]
        case Respond():
            from looop.pulse.replies import respond

            return respond(writer, request, by), []
        case Edit():
            with _recording(handler):
                return _edit(writer, request, by)
        case AddLoop() | LoopRequest() | Tried():
            return _of_loops(handler, request, by)
        case AddTasks():
            from looop.pulse.new_tasks import add_tasks

            return add_tasks(writer, handler.settings(), request, path.stem, by), []
        case Fleet(kind="settle"):
            catch_up(writer, handler.settings())
            return "up to date", []
        case WorkerRequest() | Fleet() | ChangeTask() | LandTasks():
            return _of_tasks(handler, request, path.stem, by)
        case Probe() | Replay() | RecordEdits() | Rollback():
            return _between_ticks(handler, request, by, path)


def _if_from_elsewhere(profile: Profile, line: str, by: str) -> list[commits.Change]:
    """The journal line of a request that needs none when it is a command."""
    return [] if by == A_PERSON else [journal.entry(profile, f"{line} — by {by}")]


def _recording(handler: RequestHandler) -> AbstractContextManager[None]:
    from looop.snapshots.versions import PERSON

    return handler.history().recording("", PERSON) if handler.should_stop else nullcontext()


def _of_loops(handler: RequestHandler, request: AddLoop | LoopRequest | Tried, by: str) -> Applied:
    from looop.pulse.loop_requests import apply_to_runs, edit_loops, keep_evidence

    match request:
        case AddLoop() | LoopRequest(kind="remove"):
            with _recording(handler):
                return edit_loops(handler.writer, request)
        case LoopRequest():
            return apply_to_runs(handler.writer, handler.settings(), request, by), []
        case Tried():
            return keep_evidence(handler.writer, request)


def _between_ticks(
    handler: RequestHandler, request: Probe | Replay | RecordEdits | Rollback, by: str, path: Path
) -> Applied:
    from looop.policy.rollback import roll_back
    from looop.pulse.trials import probe, replay

    writer, should_stop = handler.writer, handler.should_stop
    assert should_stop is not None
    if isinstance(request, RecordEdits):
        handler.history().record()
        return handler.history().error or "recorded the policy", []
    if isinstance(request, Rollback):
        line = roll_back(writer.profile, handler.history(), request.version, only=request.only)
        return line, [journal.entry(writer.profile, f"{line} — by {by}")]
    files.remove(path)  # It costs money, so no crash may repeat it.
    if isinstance(request, Replay):
        return replay(writer, handler.settings(), request, should_stop), []
    return probe(writer, handler.settings(), should_stop), []


def _of_tasks(
    handler: RequestHandler, request: WorkerRequest | Fleet | ChangeTask | LandTasks, request_id: str, by: str
) -> Applied:
    from looop.pulse.task_requests import TaskRequests

    writer = handler.writer
    requested = TaskRequests(writer, _settings_for(handler, request), request_id, by)
    match request:
        case Fleet(kind="stop-all"):
            line = requested.stop_all()
            return line, _if_from_elsewhere(writer.profile, line, by)
        case Fleet(kind="go-on-landing"):
            return requested.go_on_landing(), []
        case Fleet(kind="try-a-worker"):
            return requested.try_a_worker(), []
        case LandTasks():
            return requested.land(request), []
        case ChangeTask(kind="revert"):
            return requested.revert(request), []
        case Fleet():
            line = f"restart {request.worker}: {requested.restart(request.worker)}"
        case ChangeTask():
            news = f"{request.task}: {requested.change(request)}"
            return f"task {news}", [journal.entry(writer.profile, f"{request.kind} {news} — by {by}")]
        case WorkerRequest(action=WorkerAction() as action):
            line = f"{action.headline}: {requested.act(action, 'person', request.runner)}"
        case _:
            raise Refused("that action cannot be requested")
    return line, [journal.entry(writer.profile, f"{line} — by {by}")]


def _settings_for(handler: RequestHandler, request: Request) -> Settings:
    """Broken settings never stand in the way of a stop."""
    try:
        return handler.settings()
    except BadInput:
        match request:
            case WorkerRequest(action=KillWorker()) | Fleet(kind="stop-all"):
                return Settings(max_workers=0)
        raise


def _edit(writer: Writer, request: Edit, by: str) -> Applied:
    """A schedule's time counts from now, also when no pulse is running."""
    from looop.policy import edits

    profile, state = writer.profile, writer.state
    if not isinstance(action := request.action, FileAction):
        raise Refused("that action cannot be requested")
    done = edits.apply(profile, action, request.base)
    timers = {key: timer for key, timer in state.timers.items() if key != action.target}
    if isinstance(action, WriteSchedule):
        timers[action.target] = action.timer(None, profile.zone, profile.clock())
        done += f"; next at {local_time(timers[action.target].due)}"
    writer.stage(state=replace(state, timers=timers, authored=with_writes(state.authored, {action.target: None})))
    return done, _if_from_elsewhere(profile, done, by)


def _steer(writer: Writer, request: Steer) -> Applied:
    profile = writer.profile
    if request.kind == "pause":
        return "paused; nothing is done until `looop resume`", [commits.put(profile.paused, "")]
    if request.kind == "resume":
        writer.stage(state=replace(writer.state, usage_limits={}, runner_faults={}))
        return "resumed", [commits.drop(profile.paused)]
    others = tuple(note for note in writer.state.notes if not note.id.startswith("wake"))
    note = Note(f"wake-{time.time_ns()}", "person", "The person asked you to look again")
    writer.stage(state=replace(writer.state, notes=others).noting(note))
    return "it will look again" + (", once resumed" if profile.paused.exists() else ""), []
