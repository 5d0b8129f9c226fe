"""A folder whose files are read again only when they change, so that looking at it costs one stat a file."""

import os
import stat
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from looop.model.names import is_litter

T = TypeVar("T")
Stamp = tuple[int, int, int]

COARSEST_TIMESTAMP_NS = 2_000_000_000

_LEADS_NOWHERE = (0, 0, 0)


class Listing(Generic[T]):
    def __init__(self, folder: Path, load: Callable[[str], T | None]) -> None:
        """`load` takes a file's name, and gives None for a file that is of no interest."""
        self._folder, self._load = folder, load
        self._stamps: dict[str, Stamp] = {}
        self._unsettled: set[str] = set()
        self.entries: dict[str, T] = {}
        self.unread: set[str] = set()
        """The names, other than litter's, that gave no entry."""

    def refresh(self) -> dict[str, T]:
        """The entries by file name. While nothing changes, this is the very same dict."""
        stamps = self._scan()
        if stamps == self._stamps and not self._unsettled:
            return self.entries
        doubtful = self._unsettled | {name for name, _ in stamps.items() ^ self._stamps.items()}
        now_ns = time.time_ns()
        loaded = {name: self._load(name) if name in stamps and not is_litter(name) else None for name in doubtful}
        # A file written just now could be written again within the same timestamp, so its stamp proves nothing yet.
        self._unsettled = {n for n in doubtful if n in stamps and abs(now_ns - stamps[n][0]) <= COARSEST_TIMESTAMP_NS}
        self._stamps = stamps
        self.unread -= doubtful
        self.unread |= {name for name in doubtful if name in stamps and loaded[name] is None and not is_litter(name)}
        if any(self.entries.get(name) != entry for name, entry in loaded.items()):
            merged = {**self.entries, **loaded}
            self.entries = {name: entry for name in sorted(merged) if (entry := merged[name]) is not None}
        return self.entries

    def _scan(self) -> dict[str, Stamp]:
        try:
            folder = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            return {}
        stamps = {}
        try:
            for name in os.listdir(folder):
                try:
                    found = os.stat(name, dir_fd=folder)
                    stamps[name] = found.st_ctime_ns, found.st_ino, found.st_size
                except OSError:
                    if os.path.islink(self._folder / name):
                        stamps[name] = _LEADS_NOWHERE
        finally:
            os.close(folder)
        return stamps


class TreeListing(Listing[T]):
    """The files among and below `roots`, by their paths from `folder`."""

    def __init__(
        self, folder: Path, roots: Sequence[str], load: Callable[[str], T | None], *, follow: bool = False
    ) -> None:
        super().__init__(folder, load)
        self._roots, self._follow = roots, follow

    def _scan(self) -> dict[str, Stamp]:
        stamps, pending, folders = {}, list(self._roots), set()
        while pending:
            path = f"{self._folder}/{(name := pending.pop())}"
            try:
                found = os.stat(path, follow_symlinks=self._follow)
                if not stat.S_ISDIR(found.st_mode):
                    stamps[name] = found.st_ctime_ns, found.st_ino, found.st_size
                elif found.st_ino not in folders:
                    folders.add(found.st_ino)
                    pending += [f"{name}/{each}" for each in os.listdir(path) if not is_litter(each)]
            except OSError:
                continue
        return stamps
