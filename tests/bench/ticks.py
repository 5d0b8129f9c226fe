"""How soon the pulse wakes, and what its ticks cost."""

import os
import random
import resource
import statistics
import subprocess
import sys
import threading
import time

from looop.pulse import act, session
from looop.pulse.tick import tick
from looop.snapshots.history import History
from tests.bench.rows import Row, by_turns
from tests.support.loop import Loop

POLL_S = 60
EDITS = 40


def wake(folder):
    """The runner is a shell command whose first act is to write to a pipe that this process waits on."""
    loop, delays, polled = Loop(folder), [], []
    os.mkfifo(pipe := folder / "started")
    loop.runner["tick"] = f"""echo > "{pipe}"; echo '{{"action": "noop"}}'"""
    loop.configure(max_decisions_per_hour=1_000)
    reader = os.open(pipe, os.O_RDWR)
    poller = threading.Thread(target=_poll, args=(folder, polled))
    poller.start()
    loop.cli("up")
    os.read(reader, 1)
    for number in range(EDITS):
        time.sleep(0.5)
        began = time.perf_counter()
        (loop.root / "goals").mkdir(exist_ok=True)
        (loop.root / "goals/a.md").write_text(f"Version {number}\n")
        os.read(reader, 1)
        delays.append(time.perf_counter() - began)
    loop.close()
    poller.join()
    ours, theirs = (1e3 * statistics.median(each) for each in (delays, polled))
    yield Row("Goal edit to runner start", ours, theirs, "ms", "a 60 s poll")


def _poll(folder, delays):
    """Files are edited at random moments of one period, and found when it ends."""
    began, draw = time.time(), random.Random(1)
    for number in range(EDITS):
        time.sleep(max(began + POLL_S * (number + draw.random()) / EDITS - time.time(), 0))
        (folder / f"polled-{number}").touch()
    time.sleep(max(began + POLL_S - time.time(), 0))
    delays += [time.time() - path.stat().st_mtime for path in folder.glob("polled-*")]


def _cpu_ms(work):
    def used():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    before = used()
    work()
    return 1e3 * (used() - before)


def _filled(folder, sensors, goals):
    folder.mkdir()
    loop = Loop(folder)
    scripts = [loop.sensor(f"s{n}", f"""echo '{{"signal": {n}}}'""") for n in range(sensors)]
    paths = [str(loop.goal(f"g{n}", f"Goal {n}\n" * 10)) for n in range(goals)]
    time.sleep(2.1)  # Files that were only just written are read again on every look.
    assert loop.ticks(2) == ["acted", "unchanged"]
    loop.restart()

    def unchanged():
        loop.now += 60
        assert tick(loop.session).kind == "unchanged"

    def bare():
        for script in scripts:
            subprocess.run([script], capture_output=True, check=True)
        for path in paths:
            os.stat(path)

    return loop, lambda: _cpu_ms(unchanged), lambda: _cpu_ms(bare)


def idle(folder):
    (small, ours, bare), (large, ours_large, _) = _filled(folder / "a", 10, 1_000), _filled(folder / "b", 100, 10_000)
    ours, bare, ours_large = by_turns(100, ours, bare, ours_large)
    small.close()
    large.close()
    yield Row("CPU of an unchanged tick: 10 sensors, 1000 goals", ours, bare, "ms", "spawning and stat-ing them")
    yield Row("The same with 100 sensors, 10,000 goals", ours_large, ours, "ms", "the row above")


def sealing(folder):
    """The baseline is the same tick less the time inside the functions that sign, verify and commit."""
    loop, spent = _filled(folder / "a", 10, 1_000)[0], []
    loop.configure(max_decisions_per_hour=1_000)

    def timed(function):
        def wrapper(*args):
            began = time.perf_counter()
            try:
                return function(*args)
            finally:
                spent.append(time.perf_counter() - began)

        return wrapper

    places = [(act, "seal_move"), (act, "verified_move"), (session, "ready_to_seal"), (History, "record")]
    originals = [getattr(owner, name) for owner, name in places]
    for (owner, name), original in zip(places, originals, strict=True):
        setattr(owner, name, timed(original))
    totals, added = [], []
    for number in range(60):
        loop.always({"action": "write_goal", "id": f"mine-{number}", "body": f"Version {number}"})
        time.sleep(0.1)
        spent.clear()
        began = time.perf_counter()
        assert (outcome := loop.tick(force=True)).kind == "acted", outcome
        totals.append(1e3 * (time.perf_counter() - began))
        added.append(1e3 * sum(spent))
    for (owner, name), original in zip(places, originals, strict=True):
        setattr(owner, name, original)
    loop.close()
    ours, rest = statistics.median(added), statistics.median(totals) - statistics.median(added)
    yield Row("Signing and committing, in a tick that acts", ours, rest, "ms", "the rest of that tick")


def memory(folder):
    done = subprocess.run(
        [sys.executable, "-m", "tests.bench.long_pulse", str(folder)], capture_output=True, text=True, check=True
    )
    early, late = map(float, done.stdout.split())
    yield Row("Pulse memory after 100,000 ticks", late, early, "MB", "after 100")
