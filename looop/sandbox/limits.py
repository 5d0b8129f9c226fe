"""Holding a command to its limits on memory, processes and disk."""

import os
import re
import resource
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from looop.host import process, self_test, trees
from looop.host.bubblewrap import Mount
from looop.model import fixes
from looop.model.workers import Grants
from looop.sandbox import usage

GB = 1024**3
SHARE_OF_MEMORY = 0.75
LOOK_EVERY_S = 0.5
MAX_REST_S = 5.0
WALK_EVERY_S = 60.0
REST_PER_WORK = 20
"""A look that is slow is taken less often, so that watching takes little of a core."""

_FIRST_LINUX_TO_COUNT_BY_NAMESPACE = (5, 14)


def run_within(
    grants: Grants,
    mounts: Sequence[Mount],
    job: process.Command,
    should_stop: Callable[[], process.Stop | None],
    *on_lines: Callable[[bytes], None],
) -> process.Exit:
    watch = _Watch(grants, [mount.source or mount.path for mount in mounts if mount.how == "write"])
    try:
        watched = replace(job, on_start=watch.start)
        ended = process.run(watched, lambda: should_stop() or ("limit" if watch.excess else None), *on_lines)
    finally:
        watch.end()
    return replace(ended, excess=watch.excess) if ended.stopped == "limit" else ended


def bounding_forks(grants: Grants, search_path: str, *, in_own_namespace: bool) -> list[str]:
    """The words that go before a command, so that the kernel bounds it between two looks.

    The bound is above the limit, so that a look can still see the limit passed, and name it.
    """
    if not (bash := self_test.bash(search_path)):
        return []
    bound = grants.max_processes + max(grants.max_processes // 4, 16)
    kernel = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    if not in_own_namespace or kernel < _FIRST_LINUX_TO_COUNT_BY_NAMESPACE:
        bound += usage.tasks_of_this_user()
    if (highest := resource.getrlimit(resource.RLIMIT_NPROC)[1]) != resource.RLIM_INFINITY:
        bound = min(bound, highest)
    return [bash, "-c", f'ulimit -u {bound}; exec -- "$@"', "looop"]


class _Watch:
    """It looks from threads of its own, so that a slow look delays neither the metering nor the other look."""

    def __init__(self, grants: Grants, folders: list[Path]) -> None:
        self.excess = ""
        self._grants, self._folders = grants, folders
        self._ended = threading.Event()
        self._family: set[psutil.Process] = set()
        self._began, self._walked_at = time.time(), time.monotonic()
        self._free_bytes, self._room_bytes = usage.free_bytes(folders), grants.max_disk_gb * GB

    def start(self, pid: int) -> None:
        self._pid = pid
        with suppress(psutil.Error):
            self._family.add(psutil.Process(pid))
        for look in (self._look_at_processes, self._look_at_disk):
            threading.Thread(target=self._keep_looking, args=(look,), daemon=True).start()

    def end(self) -> None:
        self._ended.set()

    def _keep_looking(self, look: Callable[[], str]) -> None:
        rest_s = LOOK_EVERY_S
        while not (self._ended.wait(rest_s) or self.excess):
            before_s = time.thread_time()
            if excess := look():
                self.excess = excess
            work_s = time.thread_time() - before_s
            rest_s = min(max(LOOK_EVERY_S, REST_PER_WORK * work_s), MAX_REST_S)

    def _look_at_processes(self) -> str:
        # One that has lost its parent is no longer a descendant, unless the sandbox has an init of its own.
        self._family = {*filter(trees.is_running, self._family), *trees.descendants(self._pid)}
        most = self._grants.max_processes
        if usage.tasks_of(self._family) > most:
            return f"it ran more than {most} processes and threads; {_doubling('max_processes', most)}"
        most_gb = self._grants.max_memory_gb or round(SHARE_OF_MEMORY * psutil.virtual_memory().total / GB, 1)
        if usage.holds_more_than(list(self._family), most_gb * GB):
            return f"it held more than {most_gb:g} GB of memory; {_doubling('max_memory_gb', most_gb)}"
        return ""

    def _look_at_disk(self) -> str:
        """Its folders are walked once the disk has lost the room that it had left, or in case others hid that loss."""
        free_bytes, most_gb = usage.free_bytes(self._folders), self._grants.max_disk_gb
        self._room_bytes -= max(self._free_bytes - free_bytes, 0)
        self._free_bytes = free_bytes
        if self._room_bytes >= 0 and time.monotonic() - self._walked_at < WALK_EVERY_S:
            return ""
        written = usage.written_bytes(self._folders, self._began, lambda: not self._ended.is_set())
        self._room_bytes, self._walked_at = most_gb * GB - written, time.monotonic()
        if self._room_bytes < 0:
            return f"it wrote more than {most_gb:g} GB to disk; {_doubling('max_disk_gb', most_gb)}"
        return ""


def _doubling(key: str, limit: float) -> str:
    return f"{fixes.to_set(f'sandbox.{key}', 2 * limit)} allows more"
