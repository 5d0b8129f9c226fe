"""`events.jsonl`: what the pulse did and why it did nothing, as structlog events. One older file is kept."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import structlog
from structlog.typing import EventDict

from looop.host import files
from looop.model.waiting import utc_time
from looop.store.profile import Profile

MAX_BYTES = 4 * 1024 * 1024

Log = structlog.BoundLogger
Echo = Callable[[EventDict], None]


def open_log(profile: Profile, echo: Echo | None = None) -> Log:
    """`echo` is also given each event, masked. Tracebacks are plain text, never with local variables."""

    def record(_logger: object, level: str, event: EventDict) -> str:
        fields: Any = {"ts": utc_time(profile.clock()), "level": level, "event": event.pop("event"), **event}
        masked = profile.secrets.mask_json({key: value for key, value in fields.items() if value not in (None, "")})
        with suppress(OSError):  # Events explain; they are no record. A full disk must not stop the tick here.
            files.append_bounded(profile.events, json.dumps(masked) + "\n", MAX_BYTES)
        if echo:
            echo(masked)
        raise structlog.DropEvent

    return Log(structlog.ReturnLogger(), [structlog.processors.format_exc_info, record], {})
