"""A person's reply to an ask."""

from dataclasses import replace

from looop.loops import person
from looop.model.asks import Ask
from looop.model.errors import Refused
from looop.model.requests import (
    Respond,
)
from looop.model.state import Note
from looop.snapshots.chain import Chain
from looop.snapshots.moves import parked_decision
from looop.store import asks, journal
from looop.store.commits import Applied
from looop.store.writer import Writer
from looop.tasks import brief, steering


def respond(writer: Writer, request: Respond) -> Applied:
    profile, state = writer.profile, writer.state
    ask_id = asks.resolve(profile, request.ask)
    if (ask := asks.load(writer, ask_id)) is None:
        raise Refused(f"ask {ask_id} is damaged, and was moved to damaged/")
    words = profile.secrets.mask(request.text)
    if ask_id in state.approved:
        raise Refused(f"ask {ask_id} was already approved")
    if ask.run:
        return person.reply(writer, ask.run, agrees=_agrees(request))
    if request.kind == "approve":
        _check_approvable(writer, ask)
        writer.state = replace(state, approved=(*state.approved, ask_id))
        return f"approved: {ask.summary}", []
    if request.kind == "answer" and not ask.question:
        raise Refused(f"ask {ask_id} is an action; `looop approve` or `looop deny` it")
    settled = "answered" if request.kind == "answer" else "denied"
    line = f"{settled} ask {ask_id}: {ask.action.headline}" + (f" — {words}" if words else "")
    closed = asks.closing(profile, ask, "answered" if request.kind == "answer" else "denied", words)
    changes = [journal.entry(profile, line), *closed]
    if ask.worker and ask.question:
        changes.append(steering.answering(profile, ask.worker, brief.reply(ask.summary, words or None)))
    else:
        denied = state.denied if request.kind == "answer" else (*state.denied, ask.action.fingerprint)
        note = Note(ask_id, "person", f"The person {settled} your {ask.kind} {ask_id}", ask.summary, words)
        writer.state = replace(state, denied=denied).noting(note)
    return f"{settled}: {ask.summary}", changes


def _agrees(request: Respond) -> bool:
    word = request.text.strip().lower() if request.kind == "answer" else request.kind
    if word not in ("approve", "accept", "yes", "deny", "reject", "no"):
        raise Refused(f"ask {request.ask} takes yes or no; `looop approve` or `looop deny` it")
    return word in ("approve", "accept", "yes")


def _check_approvable(writer: Writer, ask: Ask) -> None:
    if ask.question:
        raise Refused(f"ask {ask.id} is a question; `looop answer {ask.id} TEXT` answers it")
    try:
        parked_decision(Chain(writer.profile, writer.state.head), ask)
    except Refused as refusal:
        raise Refused(f"ask {ask.id} cannot run: {refusal}") from None
