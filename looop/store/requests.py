"""`requests/`: how other commands reach the writer. A request is a file, and so is the reply to it."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from looop.host import files
from looop.model.requests import Reply, Request
from looop.model.waiting import HOUR_S
from looop.store import commits, records
from looop.store.profile import Profile


@dataclass(frozen=True)
class Envelope:
    request: Request


def drop_off(profile: Profile, request: Request) -> Path:
    _clear_old_replies(profile)
    path = profile.requests / f"{time.time_ns()}-{os.getpid()}.json"
    files.write(path, records.dump(Envelope(request)))
    return path


def pending(profile: Profile) -> list[Path]:
    return [profile.requests / name for name in files.names_in(profile.requests) if name.endswith(".json")]


def replying(path: Path, reply: Reply) -> list[commits.Change]:
    return [commits.put(path.with_suffix(".reply"), reply), commits.drop(path)]


def take_reply(path: Path) -> Reply | None:
    reply = records.load(Reply, path.with_suffix(".reply"))
    if reply:
        path.with_suffix(".reply").unlink(missing_ok=True)
    return reply


def _clear_old_replies(profile: Profile) -> None:
    for path in profile.requests.glob("*.reply"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > HOUR_S:
                path.unlink()
