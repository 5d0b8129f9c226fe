"""A pulse in a user namespace of its own, whose inotify limits are really used up."""

import subprocess
from contextlib import contextmanager

import pytest

from looop.status.health import Health
from tests.support.loop import until
from tests.support.machine import lacks

# A process beside the pulse raises the limit once the file `raise` is there.
LIMITED = """
limit=/proc/sys/user/max_inotify_$1
echo $2 > $limit
(until [ -e raise ]; do sleep 0.05; done; echo 1000 > $limit) &
exec looop pulse --quiet
"""


@contextmanager
def limited_pulse(loop, what, limit):
    if subprocess.run(["sh", "-c", "unshare -Ur sh -c 'echo 1 > /proc/sys/user/max_inotify_watches'"]).returncode:
        lacks("there are no user namespaces with inotify limits of their own")
    argv = ["unshare", "-Ur", "sh", "-c", LIMITED, "sh", what, str(limit)]
    with subprocess.Popen(argv, env=loop.env, cwd=loop.script) as pulse:
        try:
            until(lambda: loop.events("tick.unchanged"), 60)
            yield (loop.script / "raise").touch
        finally:
            (loop.script / "raise").touch()
            pulse.terminate()


@pytest.mark.parametrize("what", ["watches", "instances"])
def test_it_is_said_with_its_fix_and_the_timer_goes_on_until_that_is_done(loop, what):
    loop.configure(interval=0.3)
    with limited_pulse(loop, what, 0) as raise_limit:
        [trouble] = Health.of(loop.profile).troubles
        assert f"out of inotify {what}" in trouble.message
        assert f"fs.inotify.max_user_{what}=" in trouble.fix
        loop.goal("ship")
        until(lambda: loop.calls == 2)
        raise_limit()
        until(lambda: loop.events("recovered"))
    assert len(loop.events("alert")) == 1


def test_a_tree_that_outgrows_the_limit_is_named_and_the_policy_stays_watched(loop):
    loop.configure(interval="1h")
    (tree := loop.folder / "tree").mkdir()
    loop.goal("ship")
    loop.sensor("tree", f"# looop:watch={tree}\necho 1")
    with limited_pulse(loop, "watches", 12):
        assert not loop.troubles
        for number in range(30):
            (tree / str(number)).mkdir()
        until(lambda: f"a change in {tree} " in loop.troubles)
        loop.goal("ship", "Faster.")
        until(lambda: loop.calls == 2)
