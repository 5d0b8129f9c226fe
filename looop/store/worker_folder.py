"""`workers/ID/`. Supervisors import this module, so it stays free of pydantic.

The worker can write only inside `work`, `reports`, `mail`, `agent`, `cache` and `check`, and cannot replace those
folders themselves. Whatever is in them is untrusted.
"""

import fcntl
import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self, TypeVar

from looop.host import files
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.money import Quota
from looop.model.workers import Agent, Check, CheckResult, Doubt, Ending, Grants, Job, Progress, RepoSettings
from looop.store.profile import Below, Profile

MAX_BYTES = 4 * 1024 * 1024

T = TypeVar("T")

_PARTS = {"agent": Agent, "grants": Grants, "repo_settings": RepoSettings, "outcome": Ending}
_LISTS = {"checks": Check, "before": CheckResult, "after": CheckResult, "doubts": Doubt, "quota": Quota}


@frozen
class WorkerFolder:
    root: Path

    job = Below("job.json")
    progress = Below("progress.json")
    log = Below("log.txt")
    crash_log = Below("supervisor.txt")
    stop = Below("stop")
    alive = Below("alive")
    dispatch = Below("dispatch.json")
    posted = Below("posted.json")
    log_piece = Below("log-piece.json")
    deaths = Below("envoy-deaths")
    delivered = Below("delivered")
    order = Below("order.json")
    answer = Below("answer.json")
    """What a lander or a syncer is to do, and what came of it."""
    git = Below("result.git")
    environments = Below("environments")

    launch = Below("launch")
    told = Below("told")

    work = Below("work")
    reports = Below("reports")
    mail = Below("mail")
    agent = Below("agent")
    cache = Below("cache")
    check = Below("check")

    @classmethod
    def of(cls, profile: Profile, worker_id: str) -> Self:
        return cls(profile.workers / worker_id)

    def mark(self, profile: Profile) -> str:
        """Marks the processes that this worker's supervisor starts."""
        return f"{profile.mark}-{self.root.name}"

    def hold(self) -> int:
        """A kernel lock for the supervisor to inherit. It is held from before that starts until it dies."""
        descriptor = os.open(self.alive, os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        return descriptor

    def is_supervised(self) -> bool:
        try:
            with self.alive.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def read_job(self) -> Job:
        return record_from(Job, self._read(self.job))

    def read_progress(self) -> Progress | None:
        """None if it is damaged."""
        with suppress(BadInput, ValueError, TypeError, AttributeError):
            return record_from(Progress, self._read(self.progress) if self.progress.exists() else {})
        return None

    def write_progress(self, progress: Progress) -> None:
        files.write(self.progress, json.dumps(asdict(progress), indent=1))

    def _read(self, path: Path) -> Any:
        return json.loads(files.read_text(path, MAX_BYTES) or "")


def record_from(kind: Callable[..., T], fields: dict[str, Any]) -> T:
    (fields.get("agent") or {}).pop("hosts", None)  # A job of format 1 has them, and its supervisor may need them.
    parts = {key: _PARTS[key](**fields[key]) for key in _PARTS if fields.get(key)}
    lists = {key: [_LISTS[key](**each) for each in fields[key]] for key in _LISTS if fields.get(key)}
    return kind(**fields | parts | lists)
