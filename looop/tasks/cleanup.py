"""Removing the folders of workers that ended long ago. The only copy of any work stays."""

from contextlib import suppress
from pathlib import Path

from looop.host import files
from looop.model.errors import LooopError
from looop.model.workers import Worker
from looop.repos.checkout import remove_checkout
from looop.repos.publishing import is_published
from looop.repos.source import Source
from looop.store import asks, records
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.tasks.starting import PAST


def clean_up(profile: Profile, retention_s: float) -> None:
    waited_on = {ask.worker for ask in asks.read_all(profile)[0]}
    for parent in (profile.workers, profile.workers / PAST):
        for folder in (WorkerFolder(parent / name) for name in files.names_in(parent) if name not in waited_on):
            with suppress(LooopError, OSError, ValueError):
                worker = records.load(Worker, folder.record)
                if worker and worker.ended and profile.clock() - worker.ended > retention_s:
                    _remove_what_is_spare(profile, folder)


def _remove_what_is_spare(profile: Profile, folder: WorkerFolder) -> None:
    progress, repo = folder.read_progress(), folder.read_job().repo
    if folder.work.exists() and not (progress and progress.saved):
        return
    remove_checkout(folder.work)
    commit = progress and progress.commit
    if not (repo and commit) or is_published(Source.find(profile, Path(repo)), commit):
        files.remove_tree(folder.root)
