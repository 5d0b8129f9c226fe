"""Starting a later check beside the one before it, where neither can disturb the other."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import psutil

from looop.repos.checkout import Checkout
from looop.repos.shell import Stopped
from looop.repos.spare import give_back
from looop.repos.verdicts import Checked
from looop.repos.workspace import Workspace
from looop.sandbox.base import Sandbox

MAX_MEMORY_PERCENT = 60

Checking = Callable[[Workspace], Checked]


@contextmanager
def head_start(checking: Checking, workspace: Workspace) -> Iterator[Callable[[], Checked]]:
    """Gives the call that finishes `checking`, once `workspace` is free. The log reads as if it had begun only then."""
    if not (shares_nothing(workspace.shell.sandbox) and has_idle_cores() and has_free_memory()):
        yield partial(checking, workspace)
        return
    early = _EarlyRun(checking, workspace)
    try:
        yield early.finish
    finally:
        early.cancel()


def shares_nothing(sandbox: Sandbox) -> bool:
    """Whether two of its commands have no folder, port or server in common."""
    return sandbox.maps_paths and not (sandbox.grants.write or sandbox.grants.hosts)


def has_idle_cores() -> bool:
    return os.getloadavg()[0] < len(os.sched_getaffinity(0))


def has_free_memory() -> bool:
    return psutil.virtual_memory().percent < MAX_MEMORY_PERCENT


class _EarlyRun:
    """It gives way if memory gets short, and is then run again in its turn."""

    def __init__(self, checking: Checking, workspace: Workspace) -> None:
        self._checking, self._workspace = checking, workspace
        self._log: list[str] = []
        self._is_alone = self._is_cancelled = False
        self._thread = ThreadPoolExecutor(1)
        self._outcome = self._thread.submit(self._run)

    def finish(self) -> Checked:
        self._is_alone = True
        with suppress(Stopped):
            checked = self._outcome.result()
            for text in self._log:
                self._workspace.shell.log(text)
            return checked
        return self._checking(self._workspace)

    def cancel(self) -> None:
        self._is_cancelled = True
        self._thread.shutdown()

    def _run(self) -> Checked:
        repo = self._workspace.checkout.repo
        shell = replace(self._workspace.shell, log=self._log.append, should_stop=self._should_stop)
        with repo.folder.scratch() as scratch:
            checkout = Checkout(repo, scratch / "check")
            try:
                return self._checking(replace(self._workspace, checkout=checkout, shell=shell))
            finally:
                give_back(repo.folder, checkout.root)

    def _should_stop(self) -> bool:
        if not (self._is_alone or has_free_memory()):
            self._is_cancelled = True
        return self._is_cancelled or self._workspace.shell.should_stop()
