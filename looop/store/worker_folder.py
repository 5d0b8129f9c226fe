"""`workers/ID/`. Supervisors import this module, so it stays free of pydantic.

The worker can write only inside `work`, `reports`, `mail`, `agent`, `cache` and `check`, and cannot replace those
folders themselves. Whatever is in them is untrusted.
"""

import fcntl
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from looop.host import files
from looop.model.errors import BadInput
from looop.model.workers import Agent, Check, CheckResult, Grants, Job, Progress
from looop.store.profile import Below, Profile

MAX_BYTES = 4 * 1024 * 1024


@dataclass(frozen=True)
class WorkerFolder:
    root: Path

    record = Below("worker.json")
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
    git = Below("result.git")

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
        fields = self._read(self.job)
        parts = {"agent": fields["agent"] and Agent(**fields["agent"]), "grants": Grants(**fields["grants"])}
        return Job(**fields | parts | {"checks": [Check(**check) for check in fields["checks"]]})

    def read_progress(self) -> Progress | None:
        """None if it is damaged."""
        with suppress(BadInput, ValueError, TypeError, AttributeError):
            fields = self._read(self.progress) if self.progress.exists() else {}
            results = {
                key: [CheckResult(**each) for each in fields[key]] for key in ("before", "after") if fields.get(key)
            }
            return Progress(**fields | results)
        return None

    def write_progress(self, progress: Progress) -> None:
        files.write(self.progress, json.dumps(asdict(progress), indent=1))

    def _read(self, path: Path) -> Any:
        return json.loads(files.read_text(path, MAX_BYTES) or "")
