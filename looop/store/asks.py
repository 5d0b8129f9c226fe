"""`asks/`: one file for each open ask. Settled ones move to `asks/closed/`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from looop.host import files
from looop.host.listing import Listing
from looop.model.asks import Ask, AskState, ParkedAction, Question, StoredAsk
from looop.model.errors import BadInput, Refused
from looop.model.text import one_line
from looop.store import commits, outbox, records
from looop.store.profile import Profile
from looop.store.writer import Writer

if TYPE_CHECKING:
    from looop.model.requests import Respond

OPTIONS_CHARS = 420
"""Few enough that all of them reach a phone, beside a long question."""

_STORED = cast(type[Ask], StoredAsk)


def path_of(profile: Profile, ask_id: str) -> Path:
    return profile.asks / f"{ask_id}.json"


def ids(profile: Profile) -> list[str]:
    return files.stems_in(profile.asks, ".json")


def read(profile: Profile, ask_id: str) -> Ask | None:
    """Raises BadInput if its file is damaged."""
    ask = records.load(_STORED, path_of(profile, ask_id))
    return ask and replace(ask, id=ask_id)


def read_all(profile: Profile) -> tuple[list[Ask], list[str]]:
    """The open asks, oldest first, and a message for each file that cannot be read."""
    found, damaged = [], []
    for ask_id in ids(profile):
        try:
            if ask := read(profile, ask_id):
                found.append(ask)
        except BadInput as error:
            damaged.append(str(error))
    return sorted(found, key=lambda ask: ask.ts), damaged


def watch_for_damage(profile: Profile) -> Listing[str]:
    """The same messages as `read_all` gives, for one who looks again and again."""

    def damage_in(name: str) -> str | None:
        try:
            if name.endswith(".json"):
                read(profile, name.removesuffix(".json"))
        except BadInput as error:
            return str(error)
        return None

    return Listing(profile.asks, damage_in)


def load(writer: Writer, ask_id: str) -> Ask | None:
    """Its id is its file's name, whatever the file says. A damaged one is set aside."""
    ask = writer.load(_STORED, path_of(writer.profile, ask_id))
    return ask and replace(ask, id=ask_id)


def resolve(profile: Profile, start: str) -> str:
    """The id of the one open ask whose id begins with `start`."""
    matching = [ask_id for ask_id in ids(profile) if start and ask_id.startswith(start)]
    if len(matching) == 1:
        return matching[0]
    if matching:
        raise Refused(f"{start!r} could be any of {', '.join(matching)}")
    with suppress(BadInput):
        if start.isalnum() and (closed := records.load(_STORED, _closed_path(profile, start))):
            raise Refused(f"ask {start} was already {closed.state}")
    raise Refused(f"no ask {start!r} is waiting; `looop asks` lists them")


def replies_on_their_way(profile: Profile) -> "list[Respond]":
    """Those that the writer has yet to apply, oldest first."""
    from looop.model.requests import Respond  # Most who read the asks need no kind of request.
    from looop.store import requests

    found = []
    for path in requests.pending(profile):
        with suppress(BadInput):
            envelope = records.load(requests.Envelope, path)
            if envelope and isinstance(envelope.request, Respond):
                found.append(envelope.request)
    return found


def opening(profile: Profile, ask: Ask) -> list[commits.Change]:
    match ask:
        case Question():
            who = f"worker {ask.task}" if ask.task else "looop"
            message = f"{who} asks: {ask.summary}\n{_line_of_options(profile, ask)}{ask.command}"
        case ParkedAction():
            message = f"looop waits for approval of {ask.summary}\n`looop asks` shows it as {ask.id}"
        case _:
            message = f"{ask.summary}\n`looop asks` shows it as {ask.id}"
    return [commits.put(path_of(profile, ask.id), ask), outbox.posting(profile, "ask", message)]


def _line_of_options(profile: Profile, question: Question) -> str:
    if not (options := question.action.options):
        return ""
    shown = (one_line(profile.secrets.mask(option), OPTIONS_CHARS // len(options)) for option in options)
    return f"options: {' | '.join(shown)}\n"


def closing(profile: Profile, ask: Ask, state: AskState, reply: str = "", by: str = "") -> list[commits.Change]:
    closed = replace(ask, state=state, reply=profile.secrets.mask(reply), replied_by=by)
    return [commits.put(_closed_path(profile, ask.id), closed), commits.drop(path_of(profile, ask.id))]


def _closed_path(profile: Profile, ask_id: str) -> Path:
    return profile.asks / "closed" / f"{ask_id}.json"
