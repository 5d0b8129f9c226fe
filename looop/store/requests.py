"""`requests/`: how other commands reach the writer. A request is a file, and so is the reply to it."""

import os
import time
from contextlib import suppress
from pathlib import Path

from looop.host import files
from looop.model.frozen import frozen
from looop.model.requests import A_PERSON, Reply, Request
from looop.model.waiting import HOUR_S
from looop.store import commits, records
from looop.store.profile import Profile


@frozen
class Envelope:
    request: Request
    by: str = A_PERSON


def drop_off(profile: Profile, request: Request, by: str = A_PERSON) -> Path:
    path = _new_path(profile)
    files.write(path, records.dump(Envelope(request, by)))
    return path


def prepare(profile: Profile, request: Request, by: str) -> Path:
    """Writes a request that the writer does not see until `release`. Returns the path that it will have.

    A sender that stores this path between the two steps gets the request applied exactly once, wherever it crashes.
    """
    path = _new_path(profile)
    files.write(path.with_suffix(".prepared"), records.dump(Envelope(request, by)))
    return path


def release(path: Path) -> None:
    """Does nothing the second time."""
    prepared = path.with_suffix(".prepared")
    if prepared.exists():
        files.move_aside(prepared, path)


def pending(profile: Profile) -> list[Path]:
    return [profile.requests / name for name in files.names_in(profile.requests) if name.endswith(".json")]


def replying(path: Path, reply: Reply) -> list[commits.Change]:
    return [commits.put(path.with_suffix(".reply"), reply), commits.drop(path)]


def read_reply(path: Path) -> Reply | None:
    return records.load(Reply, path.with_suffix(".reply"))


def take_reply(path: Path) -> Reply | None:
    reply = read_reply(path)
    if reply:
        path.with_suffix(".reply").unlink(missing_ok=True)
    return reply


def ring(profile: Profile) -> None:
    """Wakes the pulse, if there is one."""
    with suppress(OSError):
        files.write(profile.requests / ".bell", "", sync=False)


def _new_path(profile: Profile) -> Path:
    _clear_old_replies(profile)
    return profile.requests / f"{time.time_ns()}-{os.getpid()}.json"


def _clear_old_replies(profile: Profile) -> None:
    for path in profile.requests.glob("*.reply"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > HOUR_S:
                path.unlink()
