"""Removing the folders of workers that ended long ago. One that holds the only copy of any work stays."""

from contextlib import suppress
from pathlib import Path

from looop.host import files
from looop.model.errors import BadInput
from looop.model.workers import Worker
from looop.store import asks, records
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.workers.checkout import is_in_repo
from looop.workers.starting import PAST


def clean_up(profile: Profile, retention_s: float) -> None:
    waited_on = {ask.worker for ask in asks.read_all(profile)[0]}
    for parent in (profile.workers, profile.workers / PAST):
        for folder in (WorkerFolder(parent / name) for name in files.names_in(parent) if name not in waited_on):
            with suppress(BadInput, OSError, ValueError):
                worker = records.load(Worker, folder.record)
                if (
                    worker
                    and worker.ended
                    and profile.clock() - worker.ended > retention_s
                    and _is_spare(profile, folder)
                ):
                    files.remove_tree(folder.root)


def _is_spare(profile: Profile, folder: WorkerFolder) -> bool:
    progress, repo = folder.read_progress(), folder.read_job().repo
    if not (folder.work.exists() or (progress and progress.commit)):
        return True
    if not (progress and progress.saved):
        return False
    return not (repo and progress.commit) or is_in_repo(Path(repo), progress.commit, profile.environ)
