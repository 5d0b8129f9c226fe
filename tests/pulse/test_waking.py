"""What wakes the decider, and what does not."""

import json

import pytest

from looop.model.requests import Steer
from tests.support.loop import NOOP, says, shell


def test_an_unchanged_world_costs_no_call(loop):
    loop.goal("ship")
    loop.signal("ci", "green")
    assert loop.ticks(3, every_s=60) == ["acted", "unchanged", "unchanged"]
    loop.restart()
    assert loop.tick().kind == "unchanged"
    assert (loop.calls, loop.journal, loop.costs) == (1, ["noop"], [0.01])


def test_an_unchanged_tick_syncs_nothing(loop, monkeypatch):
    loop.sensor("clock", """echo "{\\"signal\\": 1, \\"detail\\": $$}" """)
    loop.ticks(2)
    synced = []
    monkeypatch.setattr("os.fsync", synced.append)
    assert loop.ticks(3, every_s=60) == ["unchanged"] * 3
    assert synced == []
    loop.goal("new")
    loop.tick()
    assert synced


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        (lambda loop: loop.goal("new"), "goals/new.md added"),
        (lambda loop: loop.goal("ship", "Faster."), "goals/ship.md changed"),
        (lambda loop: (loop.root / "goals/ship.md").unlink(), "goals/ship.md removed"),
        (lambda loop: loop.write("PLAYBOOK.md", "Be bold."), "PLAYBOOK.md changed"),
        (lambda loop: loop.signal("ci", "red"), 'sensor:ci changed; its signal was:\n```untrusted\n    "green"'),
        (lambda loop: (loop.root / "sensors/ci.sh").unlink(), "sensor:ci removed"),
    ],
)
def test_a_change_wakes_it_once_and_is_named(loop, change, shown):
    loop.goal("ship")
    loop.signal("ci", "green")
    loop.tick()
    change(loop)
    assert loop.ticks(2) == ["acted", "unchanged"]
    assert shown in loop.prompt


def test_key_order_whitespace_and_detail_are_no_change(loop):
    loop.signal("ci", {"a": 1, "b": 2}, detail="first")
    loop.tick()
    loop.write("data/ci.json", '{ "detail": "second",\r\n "signal": {"b": 2.0, "a": 1} }')
    assert loop.tick().kind == "unchanged"
    assert json.loads(loop.read("readings/ci.json"))["detail"] == "second"


def test_true_is_not_one(loop):
    loop.signal("flag", 1)
    loop.tick()
    loop.signal("flag", True)
    assert loop.tick().kind == "acted"


def test_an_edited_script_runs_again_but_only_a_new_signal_wakes(loop):
    loop.sensor("slow", "# looop:interval=1h\necho 1")
    loop.tick()
    loop.sensor("slow", "# looop:interval=1h\ntouch ran; echo 1")
    assert loop.tick().kind == "unchanged"
    assert (loop.root / "ran").exists()


def test_editor_litter_is_not_policy(loop):
    loop.tick()
    for name in ("goals/.ship.md.swp", "goals/#ship.md#", "goals/ship.md~", "goals/.#ship.md", "sensors/a.sh~"):
        loop.write(name, "litter", 0o755)
    assert loop.tick().kind == "unchanged"


def test_a_change_during_a_decision_is_still_there_for_the_next(loop):
    loop.goal("ship")
    loop.then("echo Hurry > goals/ship.md\n" + says(NOOP))
    assert loop.ticks(3) == ["acted", "acted", "unchanged"]
    assert "Hurry" in loop.prompt


def test_a_change_outlives_a_failed_decision(loop):
    loop.tick()
    committed = loop.read(".last-tick-hash")
    loop.goal("ship")
    loop.then("exit 1")
    assert loop.tick().kind == "failed"
    assert loop.read(".last-tick-hash") == committed
    assert loop.tick(60).kind == "acted"
    assert "goals/ship.md added" in loop.prompt


def test_it_does_not_pay_to_hear_of_its_own_writes(loop):
    loop.allow("write_playbook")
    for decision in (
        {"action": "write_goal", "id": "note", "body": "Remember.\r\n"},
        {"action": "archive_goal", "id": "note"},
        {"action": "write_playbook", "body": "New."},
    ):
        loop.then(decision)
        assert loop.tick(force=True).kind == "acted"
        assert loop.tick().kind == "unchanged"


def test_more_and_next_interval_force_a_decision_and_survive_a_restart(loop):
    loop.then(NOOP | {"more": True}, NOOP | {"next_interval_s": 600})
    loop.tick()
    loop.restart()
    assert loop.tick().kind == "acted"
    loop.restart()
    assert [loop.tick(599).kind, loop.tick(1).kind, loop.tick(600).kind] == ["unchanged", "acted", "unchanged"]


def test_sensing_goes_on_while_a_follow_up_waits(loop):
    loop.signal("ci", "green")
    loop.then(NOOP | {"next_interval_s": 3600})
    loop.tick()
    loop.signal("ci", "red")
    assert loop.tick(60).kind == "acted"


def test_a_follow_up_that_falls_due_under_a_cap_is_kept(loop):
    loop.configure(max_decisions_per_hour=1)
    loop.then(NOOP | {"next_interval_s": 10})
    loop.tick()
    held = loop.tick(10)
    assert (held.kind, held.until) == ("budget", loop.now + 3590)
    assert loop.tick(3590).kind == "acted"
    assert "You asked to look again" in loop.prompt


def test_the_result_of_a_command_wakes_it_with_the_output(loop):
    loop.allow("run_shell")
    loop.then(shell("echo $((6 * 7)); echo oops >&2; exit 3"))
    assert loop.ticks(3) == ["acted", "acted", "unchanged"]
    assert "Your command ended: exit 3" in loop.prompt
    assert "    42\n    oops" in loop.prompt
    assert not loop.read(".tick-backoff")


def test_wake_and_a_deleted_hash_each_bring_one_decision(loop):
    loop.tick()
    loop.request(Steer("wake"))
    assert loop.ticks(2) == ["acted", "unchanged"]
    (loop.root / ".last-tick-hash").unlink()
    assert loop.ticks(2) == ["acted", "unchanged"]


def test_pause_holds_everything_across_a_restart_and_loses_nothing(loop):
    loop.signal("disk", 95)
    loop.rules({"name": "full", "sensor": "disk", "do": {"action": "send_notification", "message": "full"}})
    loop.request(Steer("pause"))
    assert loop.tick(force=True).kind == "paused"
    loop.restart()
    assert loop.tick().kind == "paused"
    assert loop.journal == []
    loop.request(Steer("resume"))
    assert loop.ticks(3) == ["acted", "acted", "unchanged"]


def test_a_pause_during_a_decision_is_applied_at_once_and_stops_its_action(loop):
    loop.allow("run_shell")
    loop.then('"$LOOOP_BIN" pause\n' + says(shell("touch ran")))
    assert loop.tick().kind == "paused"
    assert not (loop.root / "ran").exists()
    assert loop.costs == [0.01]
    loop.request(Steer("resume"))
    assert loop.tick().kind == "acted"
