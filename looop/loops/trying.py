"""`loop check`: running a loop's checks on a commit of the person's choosing, in the foreground."""

import os
import tempfile
from pathlib import Path

from looop.host import files, trees
from looop.loops.evidence import checks_of
from looop.loops.repos import Tree
from looop.model.loopspec import Loop
from looop.model.settings import Settings
from looop.model.workers import CheckResult, Inspection, Worker
from looop.store import records
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.workers.checkout import Checkout
from looop.workers.checks import check_commit
from looop.workers.jobs import job_for
from looop.workers.turn import Turn


def try_checks(profile: Profile, settings: Settings, loop: Loop, tree: Tree) -> list[CheckResult]:
    worker = Worker(
        loop.name,
        "check",
        "",
        "",
        loop.binding.repo,
        None,
        True,
        0,
        base=tree.commit,
        inspection=Inspection(tree.commit, checks_of(loop)),
    )
    folder = WorkerFolder(Path(tempfile.mkdtemp(prefix="looop-check-")).resolve())
    try:
        files.write(folder.job, records.dump(job_for(profile, settings, worker, "", 0)), sync=False)
        checkout = Checkout(turn := Turn(profile, folder, trees.Identity.of(os.getpid())), Path(tree.repo))
        checkout.create()
        return check_commit(turn, checkout, tree.commit)
    finally:
        files.remove_tree(folder.root)
