"""What a supervisor holds during one turn: the job, the progress that it reports, and the worker's log."""

import json
import signal
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from looop.gateway.network import how_to_grant
from looop.host import files, trees
from looop.host.bubblewrap import Mount
from looop.model.errors import RepoTrouble, cause_of
from looop.model.text import clip, printable
from looop.model.workers import BY_SIGNAL, Agent, Ending, Job, Progress
from looop.repos.folder import RepoFolder
from looop.repos.shell import Shell
from looop.sandbox.base import Sandbox
from looop.sandbox.kinds import open_sandbox
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.supervisor import mailbox

MAX_LOG_BYTES = 2 * 1024 * 1024
MAX_LINE_CHARS = 4_000
MAX_REFUSED_HOSTS = 20


class Turn:
    def __init__(self, profile: Profile, folder: WorkerFolder, me: trees.Identity) -> None:
        self.profile, self.folder, self.job = profile, folder, folder.read_job()
        self.signalled = False
        self._guard = threading.RLock()  # The gateway's threads report too.
        last = folder.read_progress() or Progress()
        # As when a remote supervisor succeeds one that died.
        is_under_way = last.turn == self.job.turn and not last.ending
        so_far = last if is_under_way else _carried_over(last, self.job)
        self.progress = replace(so_far, supervisor=[me.pid, me.started, me.after_boot_s])
        folder.write_progress(self.progress)

    @property
    def agent(self) -> Agent:
        assert self.job.agent is not None
        return self.job.agent

    @property
    def variables(self) -> dict[str, str]:
        """What its agent and its checks are told."""
        folder = self.folder
        own = {"LOOOP_REPORTS_DIR": str(folder.reports), "LOOOP_WORKER": self.job.worker}
        return own | {mailbox.VARIABLE: str(folder.root), trees.MARK: folder.mark(self.profile)}

    @property
    def repo_folder(self) -> RepoFolder:
        return RepoFolder.of(self.profile, self.job.repo_settings.folder_name)

    @cached_property
    def sandbox(self) -> Sandbox:
        return open_sandbox(self.profile, self.job.grants, confined=self.job.confined)

    @cached_property
    def shell(self) -> Shell:
        return Shell(
            self.profile,
            self.sandbox,
            self.job.timeout_s,
            self.variables,
            mounts=[Mount("read", self.folder.reports)],
            begin=self.begin,
            log=self.log,
            on_refused=self.refused,
            should_stop=lambda: bool(self.stop_reason),
        )

    @property
    def stop_reason(self) -> str:
        return mailbox.stop_reason(self.folder) or (BY_SIGNAL if self.signalled else "")

    def stop_on_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: setattr(self, "signalled", True))

    def report(self, **news: Any) -> None:
        """Raises OSError if it cannot be recorded, which ends the turn: no spend may go unrecorded."""
        with self._guard:
            progress = replace(self.progress, **news)
            if progress != self.progress:
                self.progress = progress
                self.folder.write_progress(progress)

    def log(self, text: str) -> None:
        if text.strip():
            masked = self.profile.secrets.mask(text[: 2 * MAX_LINE_CHARS])
            lines = printable(clip(masked, MAX_LINE_CHARS)).splitlines()
            stamped = "".join(f"{time.strftime('%H:%M:%S')}  {line}\n" for line in lines)
            with self._guard, suppress(OSError):
                files.append_bounded(self.folder.log, stamped, MAX_LOG_BYTES)

    def begin(self, doing: str) -> None:
        self.log(f"[looop] {doing}")
        self.report(doing=doing)

    def put_off(self, error: Exception) -> Ending:
        """For an error that is no fault of the work's."""
        self.report(fix=fix_for(error))
        return Ending("queued", cause_of(error))

    def end(self, ending: Ending, *, is_logged: bool = False) -> None:
        remarks = [] if ending.state == "queued" else self.progress.remarks
        detail = self.profile.secrets.mask("; ".join(filter(None, [ending.detail, *remarks])))
        if not is_logged:
            self.log(f"[looop] {ending.state}: {detail}" if detail else f"[looop] {ending.state}")
        self.report(ending=ending.state, ended=self.profile.clock(), detail=detail, stuck=False, unreachable="")

    def allowance_usd(self) -> float | None:
        """The writer lowers it if a person lowers the cap. None if it cannot be read just now."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            return float(json.loads((self.profile.allowances / f"{self.job.turn}.json").read_bytes())["usd"])
        return None

    def refused(self, host: str) -> None:
        with self._guard, suppress(OSError):
            hosts = self.progress.refused_hosts
            if host not in hosts and len(hosts) < MAX_REFUSED_HOSTS:
                self.log(f"[looop] refused to connect to {host}; {how_to_grant(host)}")
                self.report(refused_hosts=[*hosts, host])

    def ring(self) -> None:
        """Wakes the pulse, if there is one."""
        with suppress(OSError):
            files.write(self.profile.requests / ".bell", "", sync=False)


def fix_for(error: Exception) -> str:
    return error.fix if isinstance(error, RepoTrouble) else "mend that"


def _carried_over(last: Progress, job: Job) -> Progress:
    if job.outcome:  # It goes on where the last turn stopped, and spends nothing.
        unspent = replace(last, cost_usd=0.0, if_lost_usd=0.0, estimated=False, resets_at=None, quota=[])
        done = replace(unspent, committed=last.committed or job.approved, published=last.published or job.approved)
        return replace(done, turn=job.turn, outcome=job.outcome, ending=None, after=None, needs_credentials=False)
    talk = last if job.reply else Progress()
    return Progress(
        job.turn,
        session=talk.session,
        history=talk.history,
        base=last.base,
        start=last.start,
        before=last.before,
        refused_hosts=last.refused_hosts,
        commit=job.commit or last.commit,
        branch=last.branch,
        saved=last.saved and bool(job.commit),
    )
