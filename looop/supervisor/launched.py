"""The other side of `launching`: how each of the detached processes learns of its turn."""

import gc
import json
import os
import select
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from looop.host import trees
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.supervisor.turn import Turn


@contextmanager
def launched(*, needs_allowance: bool = True, meanwhile: Sequence[Callable[[Profile], None]] = ()) -> Iterator[Turn]:
    """The lock that shows this process to be alive is let go before the pulse is woken.

    One that was started ahead takes the steps of `meanwhile`, for as long as its turn has not come.
    """
    gc.freeze()
    gc.set_threshold(50_000)  # The listing of a large repo is many small objects, and none of them garbage.
    root, descriptor = sys.argv[1:]
    profile, me = Profile(Path(root), os.environ), trees.Identity.of(os.getpid())
    with socket.socket(fileno=int(descriptor)) as line:
        for step in meanwhile:
            if not _has_news(line):
                step(profile)
        message, descriptors, _, _ = socket.recv_fds(line, 4_096, 2)
        if not message:
            sys.exit()
        worker_id, turn_id = json.loads(message)
        held, crash_log = descriptors
        for stream in (sys.stdout, sys.stderr):
            os.dup2(crash_log, stream.fileno())
        line.recv(1)
    if needs_allowance and not (profile.allowances / f"{turn_id}.json").exists():
        sys.exit()
    folder = WorkerFolder.of(profile, worker_id)
    turn = Turn(replace(profile, tree=folder.mark(profile)), folder, me)  # Its own git commands end with it too.
    yield turn
    os.close(held)
    turn.ring()


def _has_news(line: socket.socket) -> bool:
    waiting = select.poll()
    waiting.register(line, select.POLLIN)
    return bool(waiting.poll(0))
