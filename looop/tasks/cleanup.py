"""Removing the folders of workers whose tasks ended long ago. The only copy of any work stays."""

from contextlib import suppress
from pathlib import Path

from looop.host import files
from looop.model.errors import LooopError
from looop.repos.checkout import remove_checkout
from looop.repos.publishing import is_published
from looop.repos.source import Source
from looop.store import tasks
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.tasks.starting import PAST


def clean_up(profile: Profile, retention_s: float) -> None:
    ended = tasks.read(profile, "ended", files.names_in(profile.workers))
    times = {profile.workers / task.id: task.ended for task in ended if task.turns}
    for name in files.names_in(profile.workers / PAST):
        progress = WorkerFolder(profile.workers / PAST / name).read_progress()
        times[profile.workers / PAST / name] = progress.ended if progress else None
    for root, ts in times.items():
        if ts and profile.clock() - ts > retention_s:
            with suppress(LooopError, OSError, ValueError, TypeError):
                _remove_what_is_spare(profile, WorkerFolder(root))


def _remove_what_is_spare(profile: Profile, folder: WorkerFolder) -> None:
    progress, repo = folder.read_progress(), folder.read_job().repo
    if folder.work.exists() and not (progress and progress.saved):
        return
    remove_checkout(folder.work)
    commit = progress and progress.commit
    if not (repo and commit) or is_published(Source.find(profile, Path(repo)), commit):
        files.remove_tree(folder.root)
