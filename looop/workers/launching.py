"""Starting the detached process that looks after a turn: its supervisor, or its envoy if it runs on a node."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from looop.host import files, process, trees
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.workers.turn import Turn

SUPERVISOR, ENVOY = "looop.workers.supervisor", "looop.cluster.envoy"


@contextmanager
def launching(profile: Profile, folder: WorkerFolder, module: str, turn_id: str) -> Iterator[None]:
    """The process waits on a pipe until the body has recorded its allowance. From then on it needs nothing of ours."""
    files.make_folder(folder.root)
    held, waits_on, lets_go = folder.hold(), *os.pipe()
    try:
        argv = process.python(module, str(profile.root), folder.root.name, turn_id, str(held), str(waits_on))
        process.detach(argv, profile.user_env, folder.crash_log, [held, waits_on])
        yield
    finally:
        for descriptor in (held, waits_on, lets_go):
            os.close(descriptor)


@contextmanager
def launched() -> Iterator[Turn]:
    """The other side. The lock that shows this process to be alive is let go before the pulse is woken."""
    root, worker_id, turn_id, held, waits_on = sys.argv[1:]
    profile = Profile(Path(root), os.environ)
    os.read(int(waits_on), 1)
    if not (profile.allowances / f"{turn_id}.json").exists():
        sys.exit()
    yield (turn := Turn(profile, WorkerFolder.of(profile, worker_id), trees.Identity.of(os.getpid())))
    os.close(int(held))
    turn.ring()
