"""What `looop doctor` has to say on a Mac: the things that macOS keeps from a pulse."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from looop.host import process, trees
from looop.model.settings import Settings
from looop.model.text import some_of
from looop.sensors.scripts import Scripts
from looop.setup.service import NO_DESKTOP, Service
from looop.store.profile import Profile

_ON_A_MAC = sys.platform == "darwin"
_GUARDED = ("Desktop", "Documents", "Downloads", "Library/Mobile Documents", "Library/CloudStorage")


def findings(profile: Profile, settings: Settings) -> Iterator[tuple[str, str]]:
    """Each is a message and its fix. There are none on another system."""
    if not _ON_A_MAC:
        return
    yield from guarded_folders(profile, settings)
    if not Service(profile, "launchd").has_a_desktop():
        yield NO_DESKTOP
    if not _finds_a_system_program(profile):
        yield (
            "macOS hides whose child a system program is, so a shell command may run on after its pulse was killed",
            "stop the pulse with `looop down`; after a crash, look for leftovers in `ps -x`",
        )


def guarded_folders(profile: Profile, settings: Settings) -> Iterator[tuple[str, str]]:
    """A terminal may read these, so all works until the pulse runs as a service."""
    needed = [path.resolve() for path in _needed_paths(profile, settings)]
    for name in _GUARDED:
        folder = (profile.home / name).resolve()
        if inside := sorted({str(path) for path in needed if _is_inside(path, folder)}):
            yield (
                f"macOS does not let a service read ~/{name}, and looop needs {some_of(inside)}",
                f"move that elsewhere, or give {os.path.realpath(sys.executable)} Full Disk Access in System Settings",
            )


def _needed_paths(profile: Profile, settings: Settings) -> Iterator[Path]:
    yield profile.root
    yield profile.settings
    yield Path(profile.variables["LOOOP_BIN"])
    yield from (profile.expand(repo.path) for repo in settings.repos.values())
    for script in Scripts(profile).refresh().values():
        yield from script.watch


def _is_inside(path: Path, folder: Path) -> bool:
    """A Mac's disk ignores case."""
    return Path(str(path).casefold()).is_relative_to(str(folder).casefold())


def _finds_a_system_program(profile: Profile) -> bool:
    mark, owner = f"{profile.mark}/doctor", trees.Identity.of(os.getpid())
    sleeper = process.Command(["/bin/sleep", "1"], Path("/"), {trees.MARK: mark}, 10)
    ended = process.run(sleeper, lambda: "finished" if trees.marked(mark, owner) else None)
    return ended.stopped == "finished"
