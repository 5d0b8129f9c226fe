"""Slow work on a repo that calls no model runs in a detached process too, so that no tick waits for it."""

import os

from looop.host import files
from looop.model.landing import Batch
from looop.model.settings import Settings
from looop.model.syncing import Agenda
from looop.model.workers import Check, Job
from looop.sandbox.grants import grants
from looop.store import records
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.supervisor.launching import launching


def start_errand(
    profile: Profile,
    settings: Settings,
    name: str,
    folder: WorkerFolder,
    module: str,
    order: Batch | Agenda,
    *,
    confined: bool,
) -> None:
    """It takes no seat and no money. Whatever it leaves undone is simply ordered again."""
    repo = settings.repo_settings(name)
    job = Job(
        folder.root.name,
        order.id,
        agent=None,
        brief="",
        reply="",
        title="",
        repo=os.path.realpath(profile.expand(settings.repos[name].path)),
        branch=None,
        checks=[Check(repo.verify, by_person=True)] if repo.verify else [],
        confined=confined,
        grants=grants(profile, settings),
        timeout_s=settings.worker_timeout,
        stuck_after_s=settings.worker_stuck_after,
        repo_settings=repo,
    )
    folder.stop.unlink(missing_ok=True)
    files.make_folder(folder.reports)
    files.write(folder.job, records.dump(job), sync=False)
    files.write(folder.order, records.dump(order), sync=False)
    with launching(profile, folder, module, order.id):
        pass
