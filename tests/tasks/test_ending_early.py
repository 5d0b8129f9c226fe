"""Work that was paid for gets its branch, however its task ends."""

import os

import pytest

from looop.model.requests import ChangeTask, LoopRequest
from looop.tasks.booking import MAX_INTERRUPTIONS
from tests.support.project import FIX
from tests.support.specs import MEND, Runs

pytestmark = pytest.mark.slow


def answer_but_then(queue, script):
    """Its work waits with no branch, and each later supervisor runs `script` before its agent could begin."""
    queue.make()
    queue.run(f"{FIX}; looop ask Which", "w")
    queue.wrap(
        "git",
        f'if [ "$PPID" != {os.getpid()} ] && grep -q \'"agent": {{\' "{queue.loop.root}/workers/w/job.json"; then {script}; fi',
    )
    queue.loop.restart()
    queue.loop.respond("answer", queue["w"].ask, "This.")


def test_a_task_that_is_dropped_just_after_its_answer(queue, loop):
    answer_but_then(queue, f'until [ -e "{loop.root}/workers/w/stop" ]; do sleep 0.02; done')
    loop.tick()
    loop.request(ChangeTask("drop", "w"))
    assert (queue.drain(), queue.changed()) == ({"w": "dropped"}, ["M app.txt"])


def test_a_task_whose_supervisors_are_all_stopped_after_its_answer(queue):
    answer_but_then(queue, 'kill "$PPID"')
    assert (queue.drain(), queue.changed()) == ({"w": "failed"}, ["M app.txt"])
    assert queue["w"].turns > MAX_INTERRUPTIONS + 1


def test_a_run_whose_maker_gives_up_keeps_its_change_once_it_is_accepted(loop, sandboxed):
    runs = Runs(loop)
    runs.makes(f"{MEND}; looop give-up 'Half is done.'")
    run = runs.run()
    assert (run.state, run.rule) == ("HUMAN_ESCALATED", "undecidable")
    loop.request(LoopRequest("accept", run.id))
    assert runs.repo.git("show", f"looop/{run.id}:src/app.txt") == "fixed"
