"""The lock that makes one process the writer.

`.lock/` is made by an atomic mkdir and names its holder. A kernel lock is held for as long, so of many processes that
find a stale `.lock/` only one can take it over. The kernel lock's file is never deleted: that would admit a second
holder.
"""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from looop.host import files, trees
from looop.model.errors import LooopError
from looop.store import original
from looop.store.holder import Holder, Role
from looop.store.profile import Profile

PATIENCE_S = 3.0


class Held(LooopError):
    def __init__(self, profile: Profile, holder: Holder | None) -> None:
        who = f"a {holder.role} (pid {holder.identity.pid})" if holder else "another looop"
        super().__init__(f"{who} is already running on {profile.root} and holds its lock")


class Lost(LooopError):
    """Another process could now become the writer, so this one must stop."""


class Lock:
    def __init__(self, profile: Profile, role: Role) -> None:
        self._profile = profile
        self._inode = profile.kernel_lock.stat().st_ino
        self.holder = Holder(trees.Identity.of(os.getpid()), role, profile.root.stat().st_ino)
        self.holder.record(profile)

    def confirm(self) -> None:
        """Raises Lost if the kernel lock's file is gone. If only `.lock/` is, it is put back."""
        path = self._profile.kernel_lock
        if not (path.exists() and path.stat().st_ino == self._inode):
            raise Lost(f"{path} was deleted, so this process can no longer be sure that it is the only writer")
        if not (self._profile.lock / "pid").exists():
            self.holder.record(self._profile)


@contextmanager
def held(profile: Profile, role: Role) -> Iterator[Lock]:
    """Raises Held if another process is the writer. Only one that merely applies a request is waited for."""
    if not profile.format.exists():
        original.refuse(profile)
    files.make_folder(profile.kernel_lock.parent)
    other = Holder.live(profile)
    if other and other.role != "request":
        raise Held(profile, other)
    with _kernel_lock(profile, 0 if role == "request" else PATIENCE_S):
        _make_or_take_over(profile)
        lock = Lock(profile, role)
        try:
            yield lock
        finally:
            if Holder.recorded(profile) == lock.holder:
                shutil.rmtree(profile.lock, ignore_errors=True)


def _kernel_lock(profile: Profile, patience_s: float) -> AbstractContextManager[object]:
    """A pulse or tick that wins meanwhile is not waited for: a start must not succeed once that one has ended."""
    deadline = time.monotonic() + patience_s

    def wait_or_give_up() -> None:
        other = Holder.live(profile)
        if time.monotonic() >= deadline or (other and other.role != "request"):
            raise Held(profile, other) from None

    return files.locked(profile.kernel_lock, while_waiting=wait_or_give_up)


def _make_or_take_over(profile: Profile) -> None:
    try:
        profile.lock.mkdir(mode=0o700)
    except FileExistsError:
        if last := Holder.recorded(profile):
            if last.identity.process():
                raise Held(profile, last) from None
            end_children(profile, last)
            drafts = [f"{folder}.{last.identity.pid}-*.tmp" for folder in ("", "*/", ".state/*/", "snapshots/*/")]
            for pattern in (*drafts, ".git/*.lock", ".git/refs/heads/*.lock"):
                for leftover in profile.root.glob(pattern):
                    leftover.unlink(missing_ok=True)


def end_children(profile: Profile, holder: Holder) -> None:
    """Ends every sensor, runner and command that `holder` started, wherever they have escaped to."""
    trees.end_marked(f"{profile.mark}/{holder.identity.pid}", holder.identity)
