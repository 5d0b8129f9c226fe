"""Telling one process from another with the same pid, and ending a process with all that it started."""

import os
import signal
import sys
import time
from contextlib import suppress
from typing import Self

import psutil

from looop.model.frozen import frozen

MARK = "LOOOP_TREE"
"""Each child carries a mark in this variable, by which descendants are found after they have left its group."""

SAME_INSTANT_S = 0.005
SWEEPS = 10

_ON_A_MAC = sys.platform == "darwin"


@frozen
class Identity:
    """A pid with its start time. That is kept in two forms, as a step of the clock shifts one or the other."""

    pid: int
    started: float
    after_boot_s: float

    @classmethod
    def of(cls, pid: int) -> Self:
        started = _start_of(psutil.Process(pid))
        return cls(pid, started, started - psutil.boot_time())

    def process(self) -> psutil.Process | None:
        """The live process; None if it is gone, a zombie, or another program that was given the same pid."""
        try:
            process, now = psutil.Process(self.pid), Identity.of(self.pid)
            gap_s = min(abs(now.started - self.started), abs(now.after_boot_s - self.after_boot_s))
            return process if gap_s < SAME_INSTANT_S and is_running(process) else None
        except (psutil.Error, ValueError, OverflowError):
            return None


def _start_of(process: psutil.Process) -> float:
    """On macOS the kernel's figure never changes, but psutil shifts it by each step of the clock since its import."""
    if _ON_A_MAC:
        return float(process._proc.create_time(monotonic=True))  # type: ignore[attr-defined]
    return process.create_time()


def is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def is_suspended(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_STOPPED
    except psutil.Error:
        return False


def marked(mark: str, owner: Identity) -> list[psutil.Process]:
    """Live processes under `mark`. Only this user's processes that are younger than `owner` are looked at.

    macOS shows no environment for its own programs, such as /bin/sh. Those count if their session has a marked process.
    """
    since = min(owner.started, psutil.boot_time() + owner.after_boot_s) - 1
    found, hidden = [], []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if pid == os.getpid() or _start_of(process) < since or process.uids().real != os.getuid():
                continue
            if not (environ := process.environ()):
                hidden.append(process)
            elif f"{environ.get(MARK)}/".startswith(f"{mark}/"):
                found.append(process)
    sessions = {_session_of(process) for process in found} - {None, os.getsid(0)}
    # They go first, or a shell would run its next command when its child is killed.
    companions = [process for process in hidden if _session_of(process) in sessions]
    return [process for process in (*companions, *found) if is_running(process)]


def _session_of(process: psutil.Process) -> int | None:
    try:
        return os.getsid(process.pid)
    except OSError:
        return None


def end_marked(mark: str, owner: Identity) -> None:
    """Kills all that is under `mark`, sweeping again for whatever was forked meanwhile."""
    for _ in range(SWEEPS):
        if not (found := marked(mark, owner)):
            return
        found += [child for process in found for child in descendants(process.pid) if child.pid != os.getpid()]
        send(found, signal.SIGKILL)
        wait_gone(found, 0.2)


def descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def send(processes: list[psutil.Process], number: signal.Signals) -> None:
    """psutil checks that each pid still belongs to the same process before it signals."""
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def send_to_group(leader: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def wait_gone(processes: list[psutil.Process], timeout_s: float) -> bool:
    deadline = time.monotonic() + timeout_s
    while any(map(is_running, processes)):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True
