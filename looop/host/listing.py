"""A folder whose files are read again only when they change, so that looking at it costs one stat a file."""

import os
import stat
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path
from typing import Generic, TypeVar

from looop.model.names import is_litter

T = TypeVar("T")
Stamp = tuple[int, int, int]

COARSEST_TIMESTAMP_NS = 2_000_000_000

_LEADS_NOWHERE = (0, 0, 0)
_stamp_of = attrgetter("st_ctime_ns", "st_ino", "st_size")


class Listing(Generic[T]):
    def __init__(self, folder: Path, load: Callable[[str], T | None]) -> None:
        """`load` takes a file's name, and gives None for a file that is of no interest."""
        self._folder, self._load = folder, load
        self._stamps: dict[str, Stamp] = {}
        self._unsettled: set[str] = set()
        self._names: list[str] = []
        self._listed_at: Stamp | None = None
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
        present = {name for name in doubtful if name in stamps and not is_litter(os.path.basename(name))}
        loaded = dict.fromkeys(doubtful) | {name: self._load(name) for name in present}
        self._unsettled = {name for name in present if not _is_settled(stamps[name], now_ns)}
        self._stamps = stamps
        self.unread -= doubtful
        self.unread |= {name for name in present if loaded[name] is None}
        if any(self.entries.get(name) != entry for name, entry in loaded.items()):
            merged = {**self.entries, **loaded}
            self.entries = {name: entry for name in sorted(merged) if (entry := merged[name]) is not None}
        return self.entries

    def _scan(self) -> dict[str, Stamp]:
        stamps = {}
        with suppress(FileNotFoundError), _opened(self._folder) as folder:
            for name in self._names_in(folder):
                try:
                    stamps[name] = _stamp_of(os.stat(name, dir_fd=folder))
                except OSError:
                    if os.path.islink(self._folder / name):
                        stamps[name] = _LEADS_NOWHERE
        return stamps

    def _names_in(self, folder: int) -> list[str]:
        """A file that comes, goes or is renamed changes the folder's own stamp."""
        found = os.fstat(folder)
        stamp = _stamp_of(found)
        if stamp != self._listed_at:
            is_proof = _is_on_a_disk(found) and _is_settled(stamp, time.time_ns())
            self._names = os.listdir(folder)
            self._listed_at = stamp if is_proof else None
        return self._names


class TreeListing(Listing[T]):
    """The files among and below `roots`, by their paths from `folder`."""

    def __init__(
        self, folder: Path, roots: Sequence[str], load: Callable[[str], T | None], *, follow: bool = False
    ) -> None:
        super().__init__(folder, load)
        self._roots, self._follow = roots, follow

    def _scan(self) -> dict[str, Stamp]:
        stamps: dict[str, Stamp] = {}
        folders = []
        for root in self._roots:
            with suppress(OSError):
                found = os.stat(self._folder / root, follow_symlinks=self._follow)
                if stat.S_ISDIR(found.st_mode):
                    folders.append(root)
                else:
                    stamps[root] = _stamp_of(found)
        entered = set()  # Symlinks may lead in a circle.
        while folders:
            name = folders.pop()
            with suppress(OSError), _opened(self._folder / name) as folder:
                if (inode := os.fstat(folder).st_ino) not in entered:
                    entered.add(inode)
                    folders += self._scan_one(folder, f"{name}/", stamps)
        return stamps

    def _scan_one(self, folder: int, prefix: str, stamps: dict[str, Stamp]) -> list[str]:
        """Adds its files to `stamps`, and returns its folders."""
        folders = []
        for name in os.listdir(folder):
            try:
                found = os.stat(name, dir_fd=folder, follow_symlinks=self._follow)
            except OSError:
                continue
            if not stat.S_ISDIR(found.st_mode):
                stamps[prefix + name] = _stamp_of(found)
            elif not is_litter(name):
                folders.append(prefix + name)
        return folders


def _is_settled(stamp: Stamp, now_ns: int) -> bool:
    """What was written just now could be written again within the same timestamp, so its stamp proves nothing yet."""
    return abs(now_ns - stamp[0]) > COARSEST_TIMESTAMP_NS


def _is_on_a_disk(found: os.stat_result) -> bool:
    """A network or cloud mount may not keep a folder's time. Linux gives those the major device number 0."""
    return sys.platform == "linux" and os.major(found.st_dev) != 0


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    """A stat from the folder's descriptor does not walk the whole path again."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
