"""Removing prepared environments that are old, or that take too much room together."""

from contextlib import suppress
from pathlib import Path

from looop.host import files
from looop.model.waiting import DAY_S
from looop.repos.checkout import notes_of, remove_checkout
from looop.repos.environments import Environment
from looop.repos.folder import RepoFolder
from looop.store.profile import Profile

KEPT_S = 14 * DAY_S
MAX_TOTAL_BYTES = 20 * 1024**3


def remove_old_environments(profile: Profile) -> None:
    """Those that were used last are kept first. The very last stays whatever its size."""
    manifests = sorted(profile.repos.glob("*/environments/*/manifest.json"), key=_last_used, reverse=True)
    total_bytes = 0
    for manifest in manifests:
        environment = Environment(manifest.parent)
        with suppress(OSError, ValueError, TypeError):
            size_bytes = environment.manifest.size_bytes
            has_room = not total_bytes or total_bytes + size_bytes <= MAX_TOTAL_BYTES
            if has_room and profile.clock() - _last_used(manifest) < KEPT_S:
                total_bytes += size_bytes
            else:
                _remove_unless_in_use(environment)
    for folder in (RepoFolder.of(profile, name) for name in files.names_in(profile.repos)):
        if folder.spare.exists() and profile.clock() - _last_used(notes_of(folder.spare).commit) > KEPT_S:
            _remove_spare(folder)


def _remove_spare(folder: RepoFolder) -> None:
    with files.locked(folder.spare_lock):
        remove_checkout(folder.spare)


def remove_caches(folder: RepoFolder) -> None:
    """All that can be made again. The mirror stays, as the results of workers borrow from it."""
    for manifest in folder.environments.glob("*/manifest.json"):
        with suppress(BlockingIOError):
            _remove_unless_in_use(Environment(manifest.parent))
    _remove_spare(folder)
    for path in (folder.downloads, folder.hosts, folder.tried, folder.verdicts):
        files.remove_tree(path)


def _last_used(mark: Path) -> float:
    with suppress(OSError):
        return mark.stat().st_mtime
    return 0


def _remove_unless_in_use(environment: Environment) -> None:
    def give_up() -> None:
        raise BlockingIOError

    with files.locked(environment.lock, while_waiting=give_up):
        environment.manifest_file.unlink()
        files.remove_tree(environment.root)
