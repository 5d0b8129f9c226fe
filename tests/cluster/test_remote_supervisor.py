"""What holds when the remote supervisor of a turn on a node dies. These need no Temporal server."""

import os
import signal
import socket
import subprocess
from itertools import count

import pytest

from looop.cluster import log_copy
from looop.cluster.log_copy import LogCopy
from looop.host import files, trees
from looop.model.actions import StartWorker
from looop.model.requests import WorkerRequest
from looop.store.worker_folder import WorkerFolder
from looop.supervisor.turn import Turn
from tests.support.disk import Crash, break_disk
from tests.support.loop import until

NODES_LOG = "one\ntwö\nthree\n".encode()


@pytest.fixture
def folder(loop):
    """That of a worker whose remote supervisor has posted its ticket and been killed. No server answers at its address."""
    remote, folder = loop.folder / "remote.git", WorkerFolder.of(loop.profile, "w")
    subprocess.run(["git", "init", "-q", "--bare", remote], check=True)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        loop.works("true")
        loop.configure(cluster={"address": f"127.0.0.1:{deaf.getsockname()[1]}", "remote": f"file://{remote}"})
        loop.request(WorkerRequest(StartWorker(id="w", prompt="Task")))
        until(lambda: folder.read_progress().unreachable, 60)
        os.kill(int(folder.read_progress().supervisor[0]), signal.SIGKILL)
        until(lambda: not folder.is_supervised())
        files.remove(folder.log)
        yield folder
        files.remove(folder.dispatch)


def next_turn(loop, folder):
    return Turn(loop.profile, folder, trees.Identity.of(os.getpid()))


def test_a_death_at_any_write_neither_repeats_nor_loses_a_line_of_the_log(loop, folder):
    for after in count():
        files.remove(folder.log)
        files.remove(folder.log_piece)
        copy = LogCopy(next_turn(loop, folder))
        with pytest.MonkeyPatch.context() as patch:
            break_disk(patch, after, Crash())
            try:
                copy.add(0, NODES_LOG[:4])
                copy.add(0, NODES_LOG[:9])
                break
            except Crash:
                pass
        LogCopy(turn := next_turn(loop, folder))
        turn.log("[looop] back")
        LogCopy(turn).add(0, NODES_LOG)
        assert [line for line in loop.log().splitlines() if "back" not in line] == ["one", "twö", "three"], after
    assert after >= 4


def test_a_log_that_is_begun_anew_on_either_side_is_copied_once(loop, folder, monkeypatch):
    monkeypatch.setattr(log_copy, "MAX_LOG_BYTES", 10)
    copy = LogCopy(turn := next_turn(loop, folder))
    copy.add(0, NODES_LOG[:9])
    copy.add(0, NODES_LOG)
    files.rotate(folder.log, 10)
    LogCopy(turn).add(0, b"four\n")
    assert (files.older(folder.log).read_bytes(), loop.log()) == (NODES_LOG, "four\n")


def test_a_new_envoy_keeps_what_the_last_one_knew_of_the_turn(loop, folder):
    next_turn(loop, folder).report(cost_usd=0.25, node="far")
    loop.tick()
    until(lambda: folder.read_progress().supervisor[0] != os.getpid(), 60)
    found = loop.worker()
    os.kill(int(found.progress.supervisor[0]), signal.SIGKILL)
    assert (found.cost_usd, found.progress.node) == (0.25, "far")


@pytest.mark.slow
def test_a_turn_whose_envoys_all_die_is_booked_whole(loop, folder):
    folder.posted.write_text("damaged")
    until(lambda: loop.tick() and loop.worker().task.ended, 100, 0.1)
    assert [(row["cost_usd"], row["estimated"]) for row in loop.ledger if row["kind"] == "worker"] == [(3, True)]
