"""Alerts and notifications on their way out. Each is committed with what it tells of, so none is lost or doubled."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from looop.host import files
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.shortening import shortened
from looop.model.text import printable
from looop.model.waiting import Wait
from looop.store import commits, records
from looop.store.profile import Profile

MAX_MESSAGE_CHARS = 2_000

AlertKind = Literal["notification", "ask", "trouble", "recovered"]


@frozen
class Alert:
    kind: AlertKind
    message: str
    delivered: tuple[str, ...] = ()
    """Digests of the targets that have it."""
    attempts: int = 0
    retry: Wait | None = None
    error: str = ""
    of_a_ready_task: bool = False

    @property
    def awaits_a_reply(self) -> bool:
        """A chat shows such a thing with its buttons, and so needs no alert."""
        return self.kind == "ask" or self.of_a_ready_task


def posting(profile: Profile, kind: AlertKind, message: str, *, of_a_ready_task: bool = False) -> commits.Change:
    text = shortened(printable(profile.secrets.mask(message)), MAX_MESSAGE_CHARS)
    alert = Alert(kind, text, of_a_ready_task=of_a_ready_task)
    return commits.put(profile.outbox / f"{time.time_ns()}.json", alert)


def paths(profile: Profile) -> list[Path]:
    return [profile.outbox / name for name in files.names_in(profile.outbox)]


def delivery_error(profile: Profile) -> str:
    """Why the oldest alert is still here, if it has been tried."""
    for path in paths(profile)[:1]:
        with suppress(BadInput):
            alert = records.load(Alert, path)
            return alert.error if alert else ""
    return ""
