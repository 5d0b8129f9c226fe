"""A writer that dies before its reply leaves the request for the next one, which must not take it for a second."""

import pytest

from looop.host import files
from looop.model.requests import ChangeTask
from looop.store import requests
from tests.support.disk import Crash
from tests.support.project import FIX

pytestmark = pytest.mark.slow


def apply_twice(loop, request):
    def die(*_):
        raise Crash

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(requests, "replying", die)
        with pytest.raises(Crash):
            loop.request(request)
    loop.restart()
    loop.tick()


def test_a_drop_does_not_give_up_the_branch(queue, loop):
    queue.make()
    queue.run(f"{FIX}; looop ask Which", "w")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("looop.tasks.queue.Queue._admit", lambda *_: None)  # So its work is still to be saved.
        apply_twice(loop, ChangeTask("drop", "w"))
    loop.restart()
    assert (queue.drain(), queue.changed()) == ({"w": "dropped"}, ["M app.txt"])


def test_a_revision_is_told_once(queue, loop):
    queue.make()
    queue.run("looop ask Which", "w")
    loop.configure(max_workers=0)
    loop.respond("answer", queue["w"].ask, "This.")
    apply_twice(loop, ChangeTask("revise", "w", "Use pathlib."))
    assert len(files.names_in(loop.root / "workers/w/told")) == 1
