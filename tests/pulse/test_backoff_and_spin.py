"""Failures back off, and what spins is slowed."""

import json

import pytest

from looop.model.outcomes import Outcome
from looop.model.requests import Steer
from looop.model.state import State
from looop.model.waiting import DAY_S, HOUR_S, Wait
from looop.pulse.pacing import BURST, next_wake
from tests.support.loop import NOOP, says, shell


def fail(loop, times):
    loop.always("exit 1")
    for _ in range(times):
        assert loop.tick(force=True).kind == "failed"


def test_the_wait_doubles_from_a_minute_to_an_hour(loop):
    loop.always("exit 1")
    waits = []
    for _ in range(8):
        assert loop.tick().kind == "failed"
        waits.append(loop.tick().until - loop.now)
        assert loop.tick(waits[-1] - 1).kind == "backoff"
        loop.now += 1
    assert waits == [60, 120, 240, 480, 960, 1920, 3600, 3600]
    assert json.loads(loop.read(".tick-backoff")).keys() == {"hash", "fails", "ts"}


def test_a_changing_world_gets_fresh_attempts_only_at_first(loop):
    loop.always("exit 1")
    outcomes = []
    for value in range(5):
        loop.signal("ci", value)
        outcomes.append(loop.tick().kind)
    assert outcomes == ["failed"] * 3 + ["backoff"] * 2


@pytest.mark.parametrize(
    "edit",
    [
        lambda loop: loop.goal("new"),
        lambda loop: loop.write("PLAYBOOK.md", "New."),
        lambda loop: loop.configure(interval=30),
        lambda loop: loop.request(Steer("wake")),
    ],
)
def test_a_person_always_gets_one_attempt_but_only_success_clears_the_count(loop, edit):
    fail(loop, 4)
    loop.restart()
    edit(loop)
    assert loop.ticks(2) == ["failed", "backoff"]
    assert json.loads(loop.read(".tick-backoff"))["fails"] == 5
    loop.always(NOOP)
    assert loop.tick(HOUR_S).kind == "acted"
    assert not loop.read(".tick-backoff")


def test_repeated_failure_alerts_once_and_once_on_recovery(loop):
    fail(loop, 2)
    assert "2 failures in a row" in loop.troubles
    assert not loop.events("alert")
    fail(loop, 3)
    loop.always(NOOP)
    loop.tick(HOUR_S)
    assert (len(loop.events("alert")), len(loop.events("recovered")), loop.troubles) == (1, 1, "")


def test_the_last_failure_is_shown_to_the_next_attempt(loop):
    loop.then({"action": "write_gaol"})
    loop.ticks(2, every_s=60)
    assert "did you mean 'write_goal'" in loop.prompt.partition("# Your last attempt failed")[2]


@pytest.mark.parametrize("step_s", [-3 * HOUR_S, DAY_S])
def test_no_clock_step_makes_a_wait_longer_than_the_longest_backoff(loop, step_s):
    loop.configure(max_decisions_per_hour=8)
    loop.then(NOOP | {"next_interval_s": 3600})
    loop.tick()
    fail(loop, 7)
    loop.always(NOOP)
    assert loop.tick(step_s).kind == "acted"


def test_a_sensor_that_prints_the_time_is_slowed_and_named_once(loop):
    loop.signal("ci", "green")
    loop.sensor("clock", "echo $$")
    loop.tick()
    assert loop.ticks(7, every_s=5) == ["acted"] * 5 + ["backoff"] * 2
    assert "sensor:clock" in loop.troubles
    loop.signal("ci", "red")
    assert loop.ticks(2) == ["acted", "backoff"]
    calls = loop.calls
    loop.ticks(24, every_s=300)
    assert loop.calls - calls <= 6
    assert len(loop.events("alert")) == 1


def test_two_noisy_sensors_do_not_cover_for_each_other(loop):
    loop.sensor("one", "echo $$")
    loop.sensor("two", "echo $$")
    assert loop.ticks(8, every_s=5)[-2:] == ["backoff"] * 2


def test_a_sensor_that_comes_and_goes_is_slowed(loop):
    loop.tick()
    for turn in range(8):
        loop.write("data/flap", "exit 1" if turn % 2 else "echo 1")
        if not turn:
            loop.sensor("flap", ". data/flap")
        loop.tick(5)
    assert loop.calls == 6
    assert "sensor:flap" in loop.troubles


def test_a_sensor_that_sees_the_loops_own_moves_is_slowed(loop):
    loop.sensor("moves", "cat journal.md | wc -l")
    loop.always({"action": "send_notification", "message": "again"})
    assert loop.ticks(7, every_s=1) == ["acted"] * 5 + ["backoff"] * 2
    assert "sensor:moves" in loop.troubles


def test_five_noops_spread_over_hours_are_not_spinning(loop):
    loop.sensor("clock", "echo $$")
    assert set(loop.ticks(8, every_s=20 * 60)) == {"acted"}
    assert not loop.troubles


@pytest.mark.parametrize("decision", [shell("true"), NOOP | {"more": True}])
def test_a_move_that_keeps_waking_itself_is_slowed_until_a_person_edits(loop, decision):
    loop.allow("run_shell")
    loop.always(decision)
    assert loop.ticks(8)[-1] == "backoff"
    assert loop.calls <= 6
    loop.goal("stop-that")
    assert loop.ticks(2) == ["acted", "acted"]
    assert not loop.troubles


@pytest.mark.slow
def test_fifty_different_items_are_not_spinning(loop):
    loop.then(*({"action": "write_goal", "id": f"item-{n}", "body": "x", "more": True} for n in range(50)))
    assert set(loop.ticks(50)) == {"acted"}


def test_the_pulse_sleeps_until_a_hold_ends_and_does_not_spin_on_a_due_follow_up():
    overdue = State(follow_up=Wait(0, 50))
    assert next_wake(Outcome("backoff", until=130), 0, overdue, [Wait(100, 160)], 100) == Wait(100, 130)
    assert next_wake(Outcome("budget", until=9000), 0, overdue, [Wait(100, 160)], 100) == Wait(100, 160)
    assert next_wake(Outcome("unchanged"), 0, State(follow_up=Wait(90, 110)), [Wait(100, 160)], 100) == Wait(100, 110)


def test_a_move_is_followed_at_once_unless_the_queue_never_drains():
    assert not next_wake(Outcome("acted"), 1, State(), [], 100).holds(100)
    assert next_wake(Outcome("acted"), BURST, State(), [], 100).holds(100)


def test_an_error_after_a_paid_call_backs_off_rather_than_paying_again(loop):
    loop.then("echo x > runs/blocked; rm -r runs; echo x > runs\n" + says(NOOP))
    with pytest.raises(OSError, match="runs"):
        loop.tick()
    (loop.root / "runs").unlink()
    assert loop.tick().kind == "backoff"
    assert loop.costs == [0.01]
