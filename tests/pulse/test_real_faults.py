"""A real pulse under SIGKILL, a race for a stale lock, and a full disk. `make soak` runs these at length."""

import os
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from looop.host import trees
from tests.support import forking
from tests.support.loop import Loop, shell, until

pytestmark = pytest.mark.slow

CENT = 0.01


def busy(loop):
    """A decider and a rule that each always have another command to run. The truth is kept outside the profile."""
    truth = loop.folder / "truth"
    truth.mkdir()
    loop.runner["usd_per_call"] = CENT
    loop.runner["tick"] = f"""
        echo x >> "{truth}/calls"; echo '{{"cost_usd": {CENT}}}'; setsid sleep 600 >/dev/null 2>&1 &
        [ -e "{truth}/enough" ] && echo '{{"action": "noop"}}' && exit
        echo '{{"action": "run_shell", "more": true, "cmd": "touch inbox/r'$(date +%s%N)'x; echo d'$(date +%s%N)'x >> ../truth/effects"}}'"""
    loop.configure(max_daily_usd=None, max_decisions_per_hour=100_000, permissions={"run_shell": "allow"})
    loop.write("inbox/.keep", "")
    loop.sensor("inbox", """echo "{\\"signal\\": \\"$(ls inbox | tail -1)\\"}" """)
    take = shell('echo "$T" >> ../truth/effects; sleep 0.1; rm "inbox/$T"')
    loop.rules({"name": "take", "sensor": "inbox", "when": "signal", "env": {"T": "signal"}, "do": take})
    return truth


def assert_nothing_was_repeated_or_lost(loop, truth):
    (truth / "enough").touch()
    until(lambda: loop.json("tick", "--force", code=None)["action"] == "noop")
    effects, journal = (truth / "effects").read_text().split(), loop.read("journal.md")
    assert [token for token, count in Counter(effects).items() if count > 1] == []
    assert [token for token in effects if token not in journal] == []
    calls = len((truth / "calls").read_text().split())
    assert len({row["id"] for row in loop.ledger}) == len(loop.ledger) >= calls
    assert (
        calls * CENT - 1e-6 <= sum(loop.costs) <= (calls + sum(row["estimated"] for row in loop.ledger)) * CENT + 1e-6
    )
    assert trees.marked(loop.profile.mark, trees.Identity.of(os.getpid())) == []
    assert not loop.troubles
    count = loop.json("snapshot", "verify")["verified"]
    assert (
        len(subprocess.check_output(["git", "ls-tree", "-r", "HEAD", "snapshots"], cwd=loop.root).splitlines()) == count
    )
    subprocess.run(["git", "fsck", "--no-dangling"], cwd=loop.root, check=True)
    return {"effects": len(effects), "calls": calls, "moves in doubt": journal.count("outcome unknown")}


def test_sigkill_at_random_points(loop, times, record_counts):
    truth, draw, kills = busy(loop), random.Random(1), times(12, 500)
    loop.cli("tick")
    for _ in range(kills):
        pulse = forking.start(["pulse"], loop.env)
        until(lambda: loop.read(".lock/pid").strip() == str(pulse.pid))  # noqa: B023
        time.sleep(draw.uniform(0, 0.45))
        pulse.kill()
        pulse.join()
    counts = assert_nothing_was_repeated_or_lost(loop, truth)
    record_counts({"SIGKILLs": kills} | {f"{name} under SIGKILL": count for name, count in counts.items()})


def test_simultaneous_starts_over_a_stale_lock(loop, times, record_counts):
    for done in range(1, times(3, 201) + 1):
        at = time.time() + 0.15
        pulses = [forking.start(["pulse"], loop.env, at=at) for _ in range(5)]
        try:
            until(lambda: sum(p.is_alive() for p in pulses) == 1 and len(loop.events("pulse.start")) >= done)  # noqa: B023
            [winner] = (pulse for pulse in pulses if pulse.is_alive())
            assert (int(loop.read(".lock/pid")), len(loop.events("pulse.start"))) == (winner.pid, done)
            assert [pulse.exitcode for pulse in pulses if pulse is not winner] == [1] * 4
        finally:
            for pulse in pulses:
                pulse.kill()
                pulse.join()
    record_counts({"rounds of five starts over a stale lock": done - 1})


def test_a_disk_that_is_really_full(tmp_path, times, record_counts):
    namespace = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*namespace, "true"], check=False).returncode:
        pytest.skip("no tmpfs can be mounted here")
    program = f"import tests.pulse.test_real_faults as t; t.fill_and_free({str(tmp_path)!r}, {times(2, 40)})"
    subprocess.run([*namespace, sys.executable, "-c", program], cwd=Path(__file__).parents[2], check=True)
    record_counts({"times that a tmpfs was filled": times(2, 40)})


def fill_and_free(folder, rounds):
    """Only the profile is on the tmpfs. Each time, a few pages are left, so that the disk fills in mid-tick."""
    loop, draw = Loop(Path(folder)), random.Random(1)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m,mode=700", "tmpfs", loop.root], check=True)
    truth, pulse = busy(loop), loop.start("pulse")
    try:
        for _ in range(rounds):
            moves = len(loop.journal)
            until(lambda: len(loop.journal) > moves + 1, 60)  # noqa: B023
            with suppress(OSError), (loop.root / "ballast").open("wb", buffering=0) as ballast:
                ballast.write(bytes(psutil.disk_usage(str(loop.root)).free - 4_096 * draw.randrange(12)))
            time.sleep(0.4)
            assert "is full" in loop.troubles
            assert pulse.poll() is None
            (loop.root / "ballast").unlink()
            loop.cli("wake")  # A paid call that the full disk spoiled backs off for a minute.
        (truth / "enough").touch()
        until(lambda: loop.journal[-1] == "noop", 60)
        loop.cli("down")
        assert_nothing_was_repeated_or_lost(loop, truth)
    finally:
        loop.close()
