"""A folder whose files are read again only when they change, so that looking at it costs one stat a file."""

import os
import stat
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
        # A file written just now could be written again within the same timestamp, so its stamp proves nothing yet.
        self._unsettled = {name for name in present if abs(now_ns - stamps[name][0]) <= COARSEST_TIMESTAMP_NS}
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
            for name in os.listdir(folder):
                try:
                    stamps[name] = _stamp_of(os.stat(name, dir_fd=folder))
                except OSError:
                    if os.path.islink(self._folder / name):
                        stamps[name] = _LEADS_NOWHERE
        return stamps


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


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    """A stat from the folder's descriptor does not walk the whole path again."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
