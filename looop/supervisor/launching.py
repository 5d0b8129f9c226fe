"""Starting the detached process that looks after a turn: its supervisor, or a remote one if it runs on a node."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from looop.host import files, process
from looop.store.profile import Profile

if TYPE_CHECKING:
    from looop.store.worker_folder import WorkerFolder

SUPERVISOR, REMOTE_SUPERVISOR = "looop.supervisor.main", "looop.cluster.remote_supervisor"
LANDER, SYNCER = "looop.supervisor.lander", "looop.supervisor.syncer.main"

_started_ahead: dict[str, socket.socket] = {}


def start_ahead(profile: Profile) -> None:
    """Lets a supervisor load its code while this process works out its turn. If it is given none, it just ends."""
    _started_ahead[SUPERVISOR] = _start(profile, SUPERVISOR)


@contextmanager
def launching(profile: Profile, folder: "WorkerFolder", module: str, turn_id: str) -> Iterator[None]:
    """The process waits until the body has recorded its allowance. From then on it needs nothing of ours."""
    files.make_folder(folder.root)
    descriptors = [folder.hold(), os.open(folder.crash_log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)]
    try:
        with _started_ahead.pop(module, None) or _start(profile, module) as line:
            socket.send_fds(line, [json.dumps([folder.root.name, turn_id]).encode()], descriptors)
            yield
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def _start(profile: Profile, module: str) -> socket.socket:
    ours, theirs = socket.socketpair()
    with theirs:
        files.make_folder(profile.launch_log.parent)
        argv = process.python(module, str(profile.root), str(theirs.fileno()))
        process.detach(argv, profile.user_env, profile.launch_log, [theirs.fileno()])
    return ours
