"""The system's watches on folders, and what to say when it has none left."""

import errno
import logging
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver, ObservedWatch
from watchdog.observers.polling import PollingObserver

from looop.host import files
from looop.model.troubles import Trouble

POLL_S = 0.5

_EVENTS: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileAttribEvent, events.FileClosedEvent),
    *(events.FileMovedEvent, events.FileDeletedEvent),
    *(events.DirCreatedEvent, events.DirMovedEvent, events.DirDeletedEvent),
]
_ALWAYS_RECURSIVE = sys.platform == "darwin"
_LIMITS = {errno.ENOSPC: ("watches", 524_288), errno.EMFILE: ("instances", 1_024)}
"""What has run out, and a generous number of it."""
_INOTIFY_LOG = logging.getLogger("watchdog.observers.inotify")


@dataclass(frozen=True, order=True)
class Folder:
    """A tree sorts last, so that a large one cannot take the watches that the policy needs."""

    is_tree: bool
    path: Path
    is_crowded: bool = False
    """Whether much that is of no interest may happen below it."""


_Key = tuple[Folder, int]
"""With its inode: a folder that is made anew needs a new watch."""


class Watches:
    def __init__(self, handler: events.FileSystemEventHandler) -> None:
        self._handler = handler
        self._held: dict[_Key, ObservedWatch] = {}
        self._refused: dict[_Key, int | None] = {}
        self._missed = _MissedFolders()
        _INOTIFY_LOG.addHandler(self._missed)
        self._observer: BaseObserver = Observer()
        # FSEvents would report each file of each worker's checkout to a watch on the profile's own folder.
        self._for_crowded = PollingObserver(timeout=POLL_S) if _ALWAYS_RECURSIVE else self._observer
        for observer in {self._observer, self._for_crowded}:
            observer.start()

    def keep(self, folders: Iterable[Folder], *, retry: bool) -> bool:
        """Watches these and no others. Returns whether a watch is new."""
        wanted = {(folder, inode) for folder in folders if (inode := _inode(folder.path))}
        for key in (self._held.keys() - wanted) | self._with_holes():
            with suppress(KeyError):
                self._observer_of(key[0]).unschedule(self._held.pop(key))
        self._refused = {key: why for key, why in self._refused.items() if key in wanted and not retry}
        missing = wanted - self._held.keys() - self._refused.keys()
        for key in sorted(missing):
            self._watch(key)
        return not missing.isdisjoint(self._held)

    def trouble(self) -> Trouble | None:
        for (folder, _), number in self._refused.items():
            if number in _LIMITS:
                return _shortage(folder.path, *_LIMITS[number])
        return None

    def close(self) -> None:
        _INOTIFY_LOG.removeHandler(self._missed)
        for observer in {self._observer, self._for_crowded}:
            observer.stop()

    def _watch(self, key: _Key) -> None:
        folder = key[0]
        try:
            self._held[key] = self._observer_of(folder).schedule(
                self._handler, folder.path, recursive=folder.is_tree, event_filter=_EVENTS
            )
        except OSError as error:
            self._refused[key] = error.errno

    def _observer_of(self, folder: Folder) -> BaseObserver:
        return self._for_crowded if folder.is_crowded else self._observer

    def _with_holes(self) -> set[_Key]:
        missed = self._missed.take()
        trees = (key for key in self._held if key[0].is_tree)
        return {key for key in trees if any(path.is_relative_to(key[0].path) for path in missed)}


class _MissedFolders(logging.Handler):
    """Of a folder that appears in a watched tree when no watch is left, watchdog tells only its log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._paths: list[Path] = []

    def emit(self, record: logging.LogRecord) -> None:
        match record.args:
            case (bytes(path), OSError()):
                self._paths.append(Path(os.fsdecode(path)))

    def take(self) -> list[Path]:
        taken, self._paths = self._paths, []
        return taken


def _shortage(path: Path, what: str, generous: int) -> Trouble:
    present = int(files.read_from(Path(f"/proc/sys/fs/inotify/max_user_{what}"), 0) or 0)
    setting = f"fs.inotify.max_user_{what}={max(generous, 2 * present)}"
    return Trouble(
        "inotify",
        f"the system is out of inotify {what}, so a change in {path} is seen only when the timer comes round",
        f"`echo {setting} | sudo tee /etc/sysctl.d/90-inotify-{what}.conf && sudo sysctl --system`",
    )


def _inode(folder: Path) -> int | None:
    try:
        return folder.stat().st_ino
    except OSError:
        return None
