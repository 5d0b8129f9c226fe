"""A backlog on its way to main, under real SIGKILLs of pulses, supervisors, gateways and landers.

A worker's gateway is a thread of its supervisor. So to kill a gateway is to kill that process in the middle of a
metered stream, when the provider is owed for a response whose price nobody has seen.
"""

import os
import random
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle

import psutil
import pytest

from looop.host import trees
from looop.model.requests import AddTasks, ChangeTask, LandTasks, NewTask
from looop.model.workers import Progress
from looop.store import fleet, landings, requests, tasks
from looop.store.worker_folder import WorkerFolder
from looop.tasks.booking import supervisor_of
from tests.gateway.conftest import ASK, USD, booked, model  # noqa: F401
from tests.support.landing import Landings
from tests.support.loop import until

SEATS, PATIENCE_S = 2, 180
SLOW_STREAM = {"text": "So far", "deltas": 10, "pause_s": 0.03}
# Each response is paid for with a file of work. A line in `paid` says that this file was there.
WORK = """\
{ask}
TO="$out/stream" ask
file="$LOOOP_WORKER.$(date +%s%N)"; echo work > "$file"; echo "$file" >> "{notes}/paid"
"""


class Killer:
    """Each `kill_` method returns what it has killed. The person keeps the queue fed meanwhile."""

    def __init__(self, main, draw):
        self.main, self.loop, self.draw = main, main.loop, draw
        self.names, self.pulse = [], main.loop.start("pulse")

    def kill_a_pulse(self):
        self._wait_for(lambda: self.loop.read(".lock/pid").strip() == str(self.pulse.pid))
        time.sleep(self.draw.uniform(0, 0.3))
        assert self.pulse.poll() is None, self.loop.folder.joinpath("stderr").read_text()
        self.pulse.kill()
        self.pulse.join()
        self.pulse = self.loop.start("pulse")
        return "pulses"

    def kill_a_supervisor(self):
        """Also one that saves or checks work, after its agent has ended."""
        has_ended = self.draw.random() < 0.6
        folder = self._wait_for(lambda: self._a_worker(lambda each: not has_ended or _progress(each).outcome))
        time.sleep(self.draw.uniform(0, 0.1))
        return "supervisors" if _kill(folder) else None

    def kill_a_gateway(self):
        folder = self._wait_for(lambda: self._a_worker(_is_in_mid_stream))
        if not _kill(folder):
            return None
        was_cut = _is_in_mid_stream(folder)
        (folder.reports / "stream").unlink(missing_ok=True)
        return "gateways in mid-stream" if was_cut else "supervisors"

    def kill_a_lander(self):
        """If one happens to run."""
        return "landers" if _kill(landings.folder_of(self.loop.profile, "app")) else None

    def _a_worker(self, fits):
        folders = (WorkerFolder.of(self.loop.profile, name) for name in fleet.running_ids(self.loop.profile))
        return next((folder for folder in folders if folder.is_supervised() and fits(folder)), None)

    def _wait_for(self, condition):
        return until(lambda: self._feed_the_queue() or condition(), PATIENCE_S, every_s=0.03)

    def _feed_the_queue(self):
        profile = self.loop.profile
        if requests.pending(profile):
            return
        if not tasks.ids(profile, "queued"):
            self.names.append(name := f"t{len(self.names)}")
            requests.drop_off(profile, AddTasks([NewTask(f"Do {name}.", name)]))
        for request in next_requests(profile):
            requests.drop_off(profile, request)


def next_requests(profile):
    """A task fails if it is interrupted four times in a row, and the person then takes it up again."""
    inbox = tasks.read(profile, "inbox")
    return [LandTasks([task.id]) if task.may_land else ChangeTask("revise", task.id, "Go on.") for task in inbox]


def _progress(folder):
    return folder.read_progress() or Progress()


def _is_in_mid_stream(folder):
    with suppress(FileNotFoundError):
        seen = (folder.reports / "stream").read_text()
        return "So far" in seen and "message_delta" not in seen
    return False


def _kill(folder):
    supervisor = folder.is_supervised() and supervisor_of(_progress(folder))
    if process := supervisor and supervisor.process():
        with suppress(psutil.NoSuchProcess):
            process.kill()
            return trees.wait_gone([process], PATIENCE_S)
    return False


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(10 if metafunc.config.option.soak else 1))


@pytest.mark.slow
def test_all_lands_once_and_checked_and_is_booked(loop, sandboxed, model, seed, times, record_counts):  # noqa: F811
    loop.now, model.script = time.time(), [SLOW_STREAM]
    main, kills, wanted = Landings(loop), Counter(), times(2, 10)
    loop.works(WORK.format(ask=ASK.replace("curl -s", "curl -sN"), notes=main.notes))
    loop.configure(max_workers=SEATS)
    (main.repo.path / "app.txt").write_text("the person's own edit\n")

    killer = Killer(main, random.Random(seed))
    ways = {"pulses": killer.kill_a_pulse, "supervisors": killer.kill_a_supervisor}
    ways["gateways in mid-stream"] = killer.kill_a_gateway
    for victims in cycle(ways):
        if all(kills[each] >= wanted for each in ways):
            break
        if kills[victims] < wanted:
            kills.update(filter(None, [ways[victims](), killer.kill_a_lander()]))
    killer.pulse.terminate()
    killer.pulse.wait(PATIENCE_S)

    for _ in range(20):
        loop.tick(3_600)  # Past the wait of whatever is tried again.
        if set(main.drain().values()) == {"landed"}:
            break
        for request in next_requests(loop.profile):
            loop.request(request)
    assert main.states == dict.fromkeys(killer.names, "landed"), loop.journal[-20:]
    assert sorted(main.landed) == sorted(killer.names)
    on_main = main.repo.git("ls-tree", "--name-only", "main").split()
    assert [path for path in (main.notes / "paid").read_text().split() if path not in on_main] == []
    *moves, _first = main.repo.git("log", "-g", "--format=%T", "main").split()
    assert set(moves) <= set(main.runs)
    assert (main.repo.path / "app.txt").read_text() == "the person's own edit\n"
    assert main.repo.git("status", "--porcelain") == "M app.txt"
    assert booked(loop) >= len(model.requests) * USD - 1e-6
    assert (loop.json("cost")["reserved_usd"], loop.troubles) == (0, "")
    marks = [WorkerFolder.of(loop.profile, name).mark(loop.profile) for name in killer.names]
    assert [each for mark in marks for each in trees.marked(mark, trees.Identity.of(os.getpid()))] == []
    loop.cli("snapshot", "verify")
    record_counts({f"real SIGKILLs beside tasks, of {victims}": count for victims, count in kills.items()})
    record_counts({"tasks landed under real SIGKILLs": len(killer.names)})
