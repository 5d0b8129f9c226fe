"""What a supervisor holds during one turn: the job, the progress that it reports, and the worker's log."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from looop.host import files, trees
from looop.model.text import clip, printable
from looop.model.workers import BY_SIGNAL, Agent, Job, Progress, WorkerState
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.workers import mailbox

MAX_LOG_BYTES = 2 * 1024 * 1024
MAX_LINE_CHARS = 4_000
MAX_REFUSED_HOSTS = 20


class Turn:
    def __init__(self, profile: Profile, folder: WorkerFolder, me: trees.Identity) -> None:
        self.profile, self.folder, self.job = profile, folder, folder.read_job()
        self.mark = {trees.MARK: folder.mark(profile)}
        self.signalled = False
        self._guard = threading.RLock()  # The gateway's threads report too.
        last = folder.read_progress() or Progress()
        is_under_way = last.turn == self.job.turn and not last.ending  # As when an envoy succeeds one that died.
        so_far = last if is_under_way else _carried_over(last, self.job)
        self.progress = replace(so_far, supervisor=[me.pid, me.started, me.after_boot_s])
        folder.write_progress(self.progress)

    @property
    def agent(self) -> Agent:
        assert self.job.agent is not None
        return self.job.agent

    @property
    def stop_reason(self) -> str:
        return mailbox.stop_reason(self.folder) or (BY_SIGNAL if self.signalled else "")

    def report(self, **news: Any) -> None:
        """Raises OSError if it cannot be recorded, which ends the turn: no spend may go unrecorded."""
        with self._guard:
            if (progress := replace(self.progress, **news)) != self.progress:
                self.progress = progress
                self.folder.write_progress(progress)

    def log(self, text: str) -> None:
        if text.strip():
            lines = printable(clip(self.profile.secrets.mask(text[: 2 * MAX_LINE_CHARS]), MAX_LINE_CHARS)).splitlines()
            stamped = "".join(f"{time.strftime('%H:%M:%S')}  {line}\n" for line in lines)
            with self._guard, suppress(OSError):
                files.append_bounded(self.folder.log, stamped, MAX_LOG_BYTES)

    def begin(self, doing: str) -> None:
        self.log(f"[looop] {doing}")
        self.report(doing=doing)

    def end(self, state: WorkerState, detail: str, *, is_logged: bool = False) -> None:
        if not is_logged:
            self.log(f"[looop] {state}: {detail}" if detail else f"[looop] {state}")
        detail = self.profile.secrets.mask(detail)
        self.report(ending=state, ended=self.profile.clock(), detail=detail, stuck=False, unreachable="")

    def allowance_usd(self) -> float | None:
        """The writer lowers it if a person lowers the cap. None if it cannot be read just now."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            return float(json.loads((self.profile.allowances / f"{self.job.turn}.json").read_bytes())["usd"])
        return None

    def refused(self, host: str) -> None:
        with self._guard, suppress(OSError):
            hosts = self.progress.refused_hosts
            if host not in hosts and len(hosts) < MAX_REFUSED_HOSTS:
                self.log(f"[looop] refused to connect to {host}; sandbox.hosts can grant it")
                self.report(refused_hosts=[*hosts, host])

    def ring(self) -> None:
        """Wakes the pulse, if there is one."""
        with suppress(OSError):
            files.write(self.profile.requests / ".bell", "", sync=False)


def _carried_over(last: Progress, job: Job) -> Progress:
    talk = last if job.reply else Progress()
    return Progress(
        job.turn,
        session=talk.session,
        history=talk.history,
        base=last.base,
        before=last.before,
        refused_hosts=last.refused_hosts,
        commit=job.commit or last.commit,
        branch=last.branch,
        saved=last.saved and bool(job.commit),
    )
