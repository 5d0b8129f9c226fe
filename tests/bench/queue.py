"""That a long queue and a long past slow nothing, and how soon a free seat is filled."""

import json
import os
import statistics
import time
from dataclasses import replace

from looop.host import files
from looop.model.tasks import Task
from looop.model.waiting import DAY_S
from looop.pulse.tick import tick
from looop.store import tasks
from tests.bench.commands import _command
from tests.bench.rows import Row, by_turns
from tests.bench.ticks import _cpu_ms
from tests.support.loop import Loop, until

SEATS, HANDOVERS = 3, 30
HOLDS = 'touch "$out/began"; until [ -e "$out/go" ]; do sleep 0.2; done'


def add_ended(loop, task, count):
    """Copies of `task`, spread over 30 days. They are written with no sync, which would take most of the time."""
    for number in range(count):
        ts = loop.now - 30 * DAY_S * (1 - number / count)
        for change in tasks.saving(loop.profile, replace(task, id=f"ended-{number}", created=ts, ended=ts)):
            if change.verb != "drop":
                files.append(change.path, change.text.encode(), sync=False)


def _with_tasks(folder, *, ended, queued):
    """Three more are at work, and hold every seat. The ended ones are copies of a real one."""
    folder.mkdir()
    loop = Loop(folder)
    loop.now = time.time()
    loop.configure(runner="none", worker_runner="scripted", max_workers=SEATS, max_daily_usd=1_000)
    loop.works("true")
    loop.cli("worker", "start", "first", "Do the task.")
    done, writer = loop.finish("first").task, loop.session.writer
    assert done.state == "done"
    add_ended(loop, done, ended - 1)
    new = Task(id="", start_id="bench", prompt=done.prompt, source="person", created=loop.now, runner=done.runner)
    writer.commit(*(tasks.adding(loop.profile, replace(new, id=f"t{n}", order=n)) for n in range(SEATS + queued)))
    loop.works(HOLDS)
    loop.tick()
    for number in range(SEATS):
        _wait_until_it_works(loop, number)
    counts = [len(tasks.ids(loop.profile, shelf)) for shelf in ("active", "inbox", "queued", "ended")]
    assert counts == [SEATS, 0, queued, ended]
    return loop


def _wait_until_it_works(loop, number):
    until((loop.root / f"workers/t{number}/reports/began").exists, 60, 0.1)


def _idle_tick(loop):
    def unchanged():
        loop.now += 60
        assert tick(loop.session).kind == "unchanged"

    return lambda: _cpu_ms(unchanged)


def backlog(folder):
    loops = _with_tasks(folder / "a", ended=10_000, queued=1_000), _with_tasks(folder / "b", ended=4, queued=3)
    ours, baseline = by_turns(200, *map(_idle_tick, loops))
    yield Row("CPU of an idle tick: 10,000 ended and 1000 queued tasks", ours, baseline, "ms", "with ten tasks")
    for loop in loops:
        loop.pulse()
    for words in ("status", "inbox"):
        ours, baseline = by_turns(15, *(_command(loop, words) for loop in loops))
        yield Row(f"`{words}` with as many", ours, baseline, "ms", "with ten tasks")
    for loop in loops:
        loop.close()


def seat(folder):
    """From the end that a supervisor records to the allowance of the next task, which is the last write of its start."""
    loops = _with_tasks(folder / "a", ended=10_000, queued=1_000), _with_tasks(folder / "b", ended=1, queued=HANDOVERS)
    for loop in loops:
        loop.cli("up")

    def handover(loop, number):
        time.sleep(0.5)
        (loop.root / f"workers/t{number}/reports/go").touch()
        _wait_until_it_works(loop, number + SEATS)
        [allowance] = loop.profile.allowances.glob(f"t{number + SEATS}.*")
        return 1e3 * (os.stat(allowance).st_mtime - json.loads(loop.read(f"workers/t{number}/progress.json"))["ended"])

    rounds = [[handover(loop, number) for loop in loops] for number in range(HANDOVERS)][2:]
    for loop in loops:
        loop.close()
    ours, baseline = map(statistics.median, zip(*rounds, strict=True))
    measure = "A seat coming free to the next task's start, with as many"
    yield Row(measure, ours, baseline, "ms", f"with at most {HANDOVERS} queued")
