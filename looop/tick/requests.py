"""Applying requests. The pulse does it at once; with no pulse, the command takes the lock and runs this same code."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from looop.acting import edits
from looop.host import files
from looop.model.actions import FileAction
from looop.model.asks import Ask
from looop.model.errors import LooopError, Refused, cause_of
from looop.model.requests import Edit, Probe, Reply, Request, Respond, Steer
from looop.model.state import Note
from looop.store import asks, commits, journal, lock, requests
from looop.store.profile import Profile
from looop.store.writer import Writer
from looop.tick.probe import probe

Applied = tuple[str, list[commits.Change]]
"""What to tell the person, and what to commit."""


def submit(profile: Profile, request: Request, timeout_s: float = 10) -> str:
    """Has `request` applied, by whoever can. Returns the reply, or raises Refused with it."""
    path = requests.drop_off(profile.require(), request)
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        if path.exists():
            with suppress(lock.Held), lock.held(profile, "request"):
                (writer := Writer(profile)).refresh()
                apply_requests(writer, lambda: False)
        if reply := requests.take_reply(path):
            if reply.ok:
                return reply.message
            raise Refused(reply.message)
        time.sleep(0.01)
    raise LooopError("the pulse does not answer; the request waits for it in requests/. See `looop status`")


def apply_requests(writer: Writer, should_stop: Callable[[], bool] | None) -> list[Reply]:
    """Without `should_stop` something slow is under way, and a request that is slow itself has to wait."""
    replies = []
    for path in requests.pending(writer.profile):
        writer.commit()  # A commit that is still owed may be this request's.
        envelope = writer.load(requests.Envelope, path)
        if envelope is None or (isinstance(envelope.request, Probe) and not should_stop):
            continue
        try:
            message, changes = _apply(writer, envelope.request, path, should_stop or (lambda: False))
            reply = Reply(True, writer.profile.secrets.mask(message))
        except (LooopError, OSError) as error:
            reply, changes = Reply(False, writer.profile.secrets.mask(cause_of(error))), []
        writer.commit(*changes, *requests.replying(path, reply))
        replies.append(reply)
    return replies


def _apply(writer: Writer, request: Request, path: Path, should_stop: Callable[[], bool]) -> Applied:
    match request:
        case Steer():
            return _steer(writer, request)
        case Respond():
            return _respond(writer, request)
        case Edit(action=FileAction() as action):
            return edits.apply(writer.profile, action, request.base), []
        case Probe():
            files.remove(path)  # It costs money, so no crash may repeat it.
            return probe(writer, should_stop), []
    raise Refused("only a goal, a sensor or the PLAYBOOK can be edited by request")


def _steer(writer: Writer, request: Steer) -> Applied:
    profile = writer.profile
    if request.kind == "pause":
        return "paused; nothing is done until `looop resume`", [commits.put(profile.paused, "")]
    if request.kind == "resume":
        writer.state = replace(writer.state, usage_limits={})
        return "resumed", [commits.drop(profile.paused)]
    others = tuple(note for note in writer.state.notes if not note.id.startswith("wake"))
    note = Note(f"wake-{time.time_ns()}", "person", "The person asked you to look again")
    writer.state = replace(writer.state, notes=others).noting(note)
    return "it will look again" + (", once resumed" if profile.paused.exists() else ""), []


def _respond(writer: Writer, request: Respond) -> Applied:
    profile, state = writer.profile, writer.state
    ask_id = asks.resolve(profile, request.ask)
    stored = writer.load(Ask, asks.path_of(profile, ask_id))
    if stored is None:
        raise Refused(f"ask {ask_id} is damaged, and was moved to damaged/")
    ask, words = replace(stored, id=ask_id), profile.secrets.mask(request.text)
    if ask_id in state.approved:
        raise Refused(f"ask {ask_id} was already approved")
    if request.kind == "approve":
        _check_approvable(profile, ask)
        writer.state = replace(state, approved=(*state.approved, ask_id))
        return f"approved: {ask.summary}", []
    if request.kind == "answer" and not ask.question:
        raise Refused(f"ask {ask_id} is an action; `looop approve` or `looop deny` it")
    settled = "answered" if request.kind == "answer" else "denied"
    denied = state.denied if request.kind == "answer" else (*state.denied, ask.action.fingerprint)
    note = Note(ask_id, "person", f"The person {settled} your {ask.kind} {ask_id}", ask.summary, words)
    writer.state = replace(state, denied=denied).noting(note)
    line = f"{settled} ask {ask_id}: {ask.action.headline}" + (f" — {words}" if words else "")
    closing = asks.closing(profile, ask, "answered" if request.kind == "answer" else "denied", words)
    return f"{settled}: {ask.summary}", [journal.entry(profile, line), *closing]


def _check_approvable(profile: Profile, ask: Ask) -> None:
    if ask.question:
        raise Refused(f"ask {ask.id} is a question; `looop answer {ask.id} TEXT` answers it")
    if not ask.intact:
        raise Refused(f"{asks.path_of(profile, ask.id)} was edited after it was parked, so it cannot run; deny it")
