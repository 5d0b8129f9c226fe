"""File events. One means only "look now": what changed is found by the tick, and the timer covers lost events."""

import os
import sys
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from watchdog import events

from looop.model.names import is_litter
from looop.model.troubles import Trouble
from looop.model.waiting import Wait
from looop.pulse.watches import Folder, Watches
from looop.sensors.scripts import Script
from looop.store.profile import Profile

QUIET_S = 0.01
"""How long files must be left alone before they are read."""
UNFINISHED_S = 0.4
"""The same for a file that is open, empty or missing, as it is in the middle of many an editor's save."""
LONGEST_S = 2.0

_REPORTS_CLOSES = sys.platform == "linux"


class Watcher(events.FileSystemEventHandler):
    def __init__(self, profile: Profile, ring: Callable[[], None]) -> None:
        self._profile, self._ring = profile, ring
        self._folders = (profile.goals, profile.sensors, profile.schedules, profile.loops)
        self._policy = {profile.playbook, profile.rules, profile.settings.resolve(), profile.policy_signature}
        self._policy.update(self._folders)
        self._watched_by: dict[Path, list[str]] = {}
        self._guard = threading.Lock()
        self._edits: dict[Path, bool] = {}
        """Each edited policy file, and whether its save looks unfinished."""
        self._first = self._last = 0.0
        self._stirred: set[str] = set()
        self._watches, self._tried = Watches(self), Wait(0, 0)

    def follow(self, scripts: Mapping[str, Script], retry_after_s: float) -> bool:
        """Watches the policy and the sensors' paths. Returns whether a watch is new: it may have missed events."""
        watched_by: dict[Path, list[str]] = {}
        for name, script in scripts.items():
            for path in script.watch:
                watched_by.setdefault(path, []).append(name)
        self._watched_by = watched_by
        profile, now = self._profile, self._profile.clock()
        trees = {path for path in watched_by if path.is_dir()}
        crowded = {
            profile.root,
            profile.settings.resolve().parent,
            *(path.parent for path in watched_by.keys() - trees),
        }
        folders = [Folder(False, path) for path in {profile.requests, *self._folders} - crowded]
        folders += [Folder(False, path, is_crowded=True) for path in crowded]
        folders += [Folder(True, path) for path in trees]
        if retry := not self._tried.holds(now):
            self._tried = Wait(now, now + retry_after_s)
        return self._watches.keep(folders, retry=retry)

    def trouble(self) -> Trouble | None:
        return self._watches.trouble()

    def close(self) -> None:
        self._watches.close()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        for path in (Path(os.fsdecode(each)) for each in (event.src_path, event.dest_path) if each):
            if path.parent == self._profile.requests:
                self._ring()
            elif path in self._policy or (path.parent in self._policy and not is_litter(path.name)):
                self._on_edit(path, event)
            for watched, sensors in self._watched_by.items():
                if path.is_relative_to(watched):
                    with self._guard:
                        self._stirred.update(sensors)
                    self._ring()

    def _on_edit(self, path: Path, event: events.FileSystemEvent) -> None:
        is_open = _REPORTS_CLOSES and type(event) is events.FileModifiedEvent
        with self._guard:
            self._last = time.monotonic()
            self._first = self._first if self._edits else self._last
            self._edits[path] = is_open or not _size(path)
        self._ring()

    def settles_in_s(self) -> float | None:
        """How long until the edits so far may be read; None if there are none."""
        with self._guard:
            if not self._edits:
                return None
            quiet_s = UNFINISHED_S if any(self._edits.values()) else QUIET_S
            return max(min(self._last + quiet_s, self._first + LONGEST_S) - time.monotonic(), 0)

    def take_edits(self) -> bool:
        with self._guard:
            edits, self._edits = self._edits, {}
        return bool(edits)

    def take_stirred(self) -> set[str]:
        """The sensors whose watched paths have changed."""
        with self._guard:
            stirred, self._stirred = self._stirred, set()
        return stirred


def _size(path: Path) -> int:
    try:
        return 1 if path.is_dir() else path.stat().st_size
    except OSError:
        return 0
