"""The real daemon: its lock, its wake-ups and its end."""

import json
import os
import shutil
import signal
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from looop.host.trees import Identity
from looop.pulse.pulse import Pulse
from looop.store.holder import Holder
from tests.support.loop import NOOP, is_alive, says, shell, until


@pytest.fixture
def bystander():
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process
        process.kill()


def stale_lock(loop, identity):
    Holder(identity, "pulse", loop.root.stat().st_ino).record(loop.profile)


def test_an_edit_wakes_it_without_the_timer_and_however_it_is_saved_only_once(loop):
    loop.configure(interval="1h")
    path = loop.goal("ship", "old")
    loop.pulse()

    def by_rename():
        loop.write("goals/.ship.md.swp", "swap")
        path.rename(path.with_name("ship.md~"))
        time.sleep(0.03)
        path.write_text("final 1")

    def by_truncating():
        with path.open("w") as file:
            for part in ("", "final", " 2"):
                file.write(part)
                file.flush()
                time.sleep(0.03)

    for number, save in enumerate((by_rename, by_truncating), 1):
        save()
        until(lambda number=number: len(loop.events("tick.unchanged")) > number)
        assert (loop.calls, f"final {number}" in loop.prompt) == (number + 1, True)


def test_a_policy_edit_waits_for_no_sensor(loop):
    loop.configure(interval=0.2, sensor_timeout="10m")
    loop.sensor("slow", "[ -e hang ] && echo $$ > pid && sleep 600; echo 42")
    loop.pulse()
    loop.write("hang", "")
    pid = until(lambda: loop.read("pid"))
    loop.goal("urgent")
    until(lambda: loop.calls == 2)
    assert is_alive(pid)
    assert "    42\n" in loop.prompt


def test_a_change_while_its_sensor_runs_buys_no_decision_on_the_old_reading(loop):
    loop.configure(interval="1h")
    loop.allow("run_shell")
    loop.write("seen/.keep", "")
    loop.write("answer", "41")
    stir_once = "grep -q 42 answer && [ ! -e seen/file ] && touch seen/file && sleep 0.3"
    loop.sensor("late", f"# looop:watch=seen\n{stir_once}\ncat answer")
    loop.then(shell("echo 42 > answer"))
    loop.pulse()
    assert "    42\n" in loop.read("../script/prompt.2")
    assert loop.calls == 2


def test_a_watched_path_waits_for_no_other_sensor(loop):
    loop.configure(interval=0.2, sensor_timeout="10m")
    loop.write("seen/answer", "41")
    loop.sensor("quick", "# looop:watch=seen\n# looop:interval=3600\ncat seen/answer")
    loop.sensor("slow", "[ -e hang ] && echo $$ > pid && sleep 600; echo 1")
    loop.pulse()
    loop.write("hang", "")
    pid = until(lambda: loop.read("pid"))
    loop.write("seen/answer", "42")
    until(lambda: loop.calls == 2)
    assert is_alive(pid)
    assert "    42\n" in loop.prompt


def test_the_example_sorts_its_inbox_goes_quiet_and_reacts_to_a_new_file(loop):
    shutil.rmtree(loop.root)
    shutil.copytree(Path(__file__).parents[2] / "seed/example", loop.root)
    loop.write("looop.json", '{"interval": "1h"}')
    loop.pulse()
    assert sorted(os.listdir(loop.root / "sorted")) == ["invoices", "notes", "other", "pictures"]
    (loop.root / "inbox/ideas.md").write_text("more")
    until(lambda: loop.read("sorted/notes/2-ideas.md") == "more")
    assert "backups" in loop.read("sorted/notes/ideas.md")
    assert not loop.read("cost.jsonl")


@pytest.mark.slow
def test_a_sensor_that_stirs_its_own_watched_path_does_not_keep_it_busy(loop):
    loop.configure(interval="1h")
    loop.write("seen/runs", "")
    loop.sensor("stir", "# looop:watch=seen\necho x >> seen/runs; echo 1")
    loop.pulse()
    time.sleep(1.5)
    assert 2 <= len(loop.read("seen/runs").split()) < 15


def test_requests_reach_it_and_bad_settings_do_not_stop_it(loop):
    loop.configure(interval="1h")
    loop.then(shell("echo x >> count"))
    pulse = loop.pulse()
    assert loop.json("status")["pulse"] == {"running": True, "pid": pulse.pid}
    loop.write("looop.json", "{oops")
    until(lambda: loop.events("alert"))
    assert "looop.json" in loop.cli("status", code=1).stdout
    loop.cli("approve", loop.json("asks")[0]["id"])
    until(lambda: loop.calls == 2)
    assert loop.read("count") == "x\n"
    loop.configure()
    until(lambda: loop.events("recovered"))
    assert "answered" in loop.cli("doctor", "--live").stdout
    assert [row["kind"] for row in loop.ledger] == ["tick", "tick", "doctor"]


def test_of_many_pulses_over_a_stale_lock_exactly_one_runs(loop):
    stale_lock(loop, Identity(2**22 + 1, 1, 1))
    pulses = [loop.start("pulse") for _ in range(6)]
    until(lambda: sum(pulse.poll() is None for pulse in pulses) == 1, 60)
    until(lambda: loop.events("tick.unchanged"))
    [winner] = [pulse for pulse in pulses if pulse.poll() is None]
    assert sorted(pulse.poll() for pulse in pulses if pulse is not winner) == [1] * 5
    assert (int(loop.read(".lock/pid")), loop.calls) == (winner.pid, 1)
    assert f"pid {winner.pid}" in loop.cli("tick", code=1).stderr


@pytest.mark.parametrize("with_start_time", [True, False])
def test_a_reused_pid_is_taken_over_and_never_signalled(loop, bystander, with_start_time):
    def leave_lock():
        found = Identity.of(bystander.pid)
        stale_lock(loop, replace(found, started=found.started - 5, after_boot_s=found.after_boot_s - 5))
        if not with_start_time:
            (loop.root / ".lock/started").unlink()

    leave_lock()
    assert "not running" in loop.cli("down").stderr
    leave_lock()
    assert loop.tick().kind == "acted"
    assert bystander.poll() is None


def test_a_holder_is_known_after_a_clock_step_but_not_as_a_zombie(loop, bystander):
    found = Identity.of(bystander.pid)
    stale_lock(loop, replace(found, started=found.started + 3 * 3600))
    assert Holder.live(loop.profile)
    bystander.kill()
    until(lambda: psutil.Process(bystander.pid).status() == psutil.STATUS_ZOMBIE)
    assert loop.tick().kind == "acted"


@pytest.mark.slow
def test_deleting_the_lock_admits_no_second_writer_and_a_copy_is_a_profile_of_its_own(loop):
    pulse = loop.pulse()
    shutil.copytree(loop.root, loop.folder / "copy", ignore=shutil.ignore_patterns(".git", "*.tmp"))
    loop.cli("down", "--data-dir", str(loop.folder / "copy"))
    shutil.rmtree(loop.root / ".lock")
    loop.cli("tick", code=1)
    assert pulse.poll() is None


def test_sigterm_during_a_decision_ends_our_trees_books_the_cost_and_frees_the_lock(loop, bystander):
    loop.sensor("daemon", "setsid sleep 600 > /dev/null 2>&1 & echo $! > escaped; sleep 0.1; echo 1")
    loop.then("""trap '' TERM; echo '{"cost_usd": 0.2}'; (setsid sleep 600 & echo $! > pid); sleep 600""")
    pulse = loop.start("pulse")
    pid = until(lambda: loop.read("pid"))
    pulse.terminate()
    assert pulse.wait(20) == 0
    assert [is_alive(pid), is_alive(loop.read("escaped")), (loop.root / ".lock").exists()] == [False] * 3
    assert bystander.poll() is None
    assert loop.costs == [0.2]
    assert loop.tick().kind == "acted"


def test_up_and_down(loop):
    loop.cli("up")
    pid = loop.json("status", code=None)["pulse"]["pid"]
    assert str(pid) in loop.cli("up").stderr
    until(lambda: loop.journal)
    loop.cli("down")
    assert not is_alive(pid)
    assert loop.json("status", code=1)["pulse"] == {"running": False, "pid": None}


def test_status_shows_a_frozen_pulse_with_its_last_good_tick(loop):
    pulse = loop.pulse()
    pulse.send_signal(signal.SIGSTOP)
    assert "frozen" in (shown := loop.cli("status", code=1).stdout)
    assert "the last good tick was at" in shown
    loop.cli("down")
    assert pulse.wait(20) == 0


def test_a_live_pulse_that_has_stopped_beating_is_frozen_too(loop, bystander):
    stale_lock(loop, Identity.of(bystander.pid))
    loop.write(".state/vitals.json", json.dumps({"pid": bystander.pid, "beat": time.monotonic() - 60}))
    assert "frozen" in loop.cli("status", code=1).stdout
    shutil.rmtree(loop.root / ".lock")


def test_when_every_tick_raises_it_stays_up_says_so_and_recovers(loop):
    loop.configure(interval=0.1)
    pulse = loop.pulse()
    loop.write("goals", "a file where the folder should be")
    until(lambda: loop.events("tick.error"))
    shown = loop.cli("status", code=1).stdout
    assert "goals: Not a directory; the last good tick was at" in shown
    (loop.root / "goals").unlink()
    loop.then(says(NOOP))
    loop.goal("back")
    until(lambda: loop.calls == 2)
    assert pulse.poll() is None


@pytest.mark.slow
def test_ten_thousand_failing_ticks_write_next_to_nothing(loop, monkeypatch):
    ticks = []

    def failing(session):
        ticks.append(None)
        loop.now += 1
        session.stopping = len(ticks) == 10_000
        raise RuntimeError("always the same")

    monkeypatch.setattr("looop.pulse.pulse.tick", failing)
    monkeypatch.setattr(Pulse, "_sleep", lambda *_: None)
    Pulse(loop.session).run()
    assert len(loop.events("tick.error")) == 1
    assert len(loop.everything_stored()) < 10_000


def test_the_event_log_is_bounded(loop, monkeypatch):
    monkeypatch.setattr("looop.store.events.MAX_BYTES", 1_000)
    for number in range(200):
        loop.session.log.info("noise", number=number)
    assert sum(path.stat().st_size for path in loop.root.glob("events*")) < 2_500
    assert loop.events("noise")[-1]["number"] == 199
