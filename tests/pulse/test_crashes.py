"""Crashes, damaged state and a full disk."""

import errno
import json
import os
import signal
from itertools import count

import pytest

from looop.host import files
from looop.model.errors import BadInput
from looop.model.requests import Steer
from looop.model.waiting import HOUR_S
from tests.support.disk import Crash, break_disk
from tests.support.loop import NOOP, Loop, is_alive, says, shell, until

COUNT = shell("echo x >> count")


@pytest.mark.parametrize("error", [Crash(), OSError(errno.ENOSPC, "No space left on device")], ids=["crash", "full"])
@pytest.mark.slow
def test_a_failure_at_any_write_repeats_nothing_and_loses_nothing(tmp_path, error):
    once = f"{says(NOOP)}else\n{says(COUNT)}fi"
    for after in count():
        (tmp_path / str(after)).mkdir()
        loop = Loop(tmp_path / str(after))
        loop.allow("run_shell")
        loop.always(f'if grep -q "echo x" "{loop.script}/prompt.$(cat "{loop.script}/count")"; then\n{once}')
        session = loop.session
        with pytest.MonkeyPatch.context() as patch:
            writes = break_disk(patch, after, error)
            try:
                loop.tick()
            except type(error):
                if isinstance(error, Crash):
                    loop.restart()
        outcomes = loop.ticks(4, every_s=HOUR_S)
        loop.close()
        assert outcomes[-1] == "unchanged"
        assert loop.read("count") == "x\n", f"after {after} writes"
        assert len([line for line in loop.journal if line.startswith("run_shell")]) == 1
        assert len({row["id"] for row in loop.ledger}) == len(loop.ledger) >= loop.calls
        assert sum(loop.costs) >= 0.01 * loop.calls - 1e-9
        assert not session.profile.damaged.exists()
        if len(writes) <= after:
            break
    assert after > 15


def test_sigkill_during_an_effect_is_journaled_and_never_run_again_by_itself(loop):
    loop.allow("run_shell")
    slow = shell("echo x >> count; echo $$ > pid; exec sleep 600")
    loop.always(slow)
    pulse = loop.start("pulse")
    pid = until(lambda: loop.read("pid"))
    pulse.kill()
    pulse.wait()
    assert "the pulse died" in loop.cli("status", code=1).stdout
    assert loop.ticks(2) == ["parked", "unchanged"]
    assert f"run_shell `{slow['cmd']}`: outcome unknown" in loop.journal[0]
    assert "its outcome is unknown" in loop.prompt
    assert loop.read("count") == "x\n"
    assert not is_alive(pid)


def test_an_interrupted_item_that_comes_up_again_runs_only_once_approved(loop):
    item = "it's $HOME; `a`"
    send = shell('echo "$ITEM" >> sent; test -e mended || kill -9 $(cat .lock/pid)')
    loop.rules({"name": "send", "sensor": "queue", "env": {"ITEM": "signal"}, "do": send})
    loop.signal("queue", item)
    loop.cli("tick", code=-signal.SIGKILL)
    loop.write("mended", "")
    loop.signal("queue", "newer")
    loop.ticks(3)
    loop.signal("queue", item)
    parked = loop.tick()
    assert (parked.kind, loop.ticks(2)[-1], loop.read("sent")) == ("parked", "unchanged", f"{item}\nnewer\n")
    loop.respond("approve", parked.ask)
    loop.ticks(3)
    for again in ("newer", item):
        loop.signal("queue", again)
        loop.ticks(2)
    assert loop.read("sent").splitlines() == [item, "newer", item, "newer", item]


def test_an_interrupted_item_that_a_person_denied_is_not_parked_again(loop):
    send = shell('echo "$ITEM" >> sent; test "$ITEM" = newer || kill -9 $(cat .lock/pid)')
    loop.rules({"name": "send", "sensor": "queue", "env": {"ITEM": "signal"}, "do": send})
    loop.signal("queue", "first")
    loop.cli("tick", code=-signal.SIGKILL)

    def comes_up_again():
        loop.signal("queue", "newer")
        loop.ticks(3)
        loop.signal("queue", "first")
        return loop.tick()

    loop.respond("deny", comes_up_again().ask)
    assert (comes_up_again().kind, loop.json("asks")) == ("refused", [])
    assert loop.read("sent").split() == ["first", "newer", "newer"]


@pytest.mark.parametrize("by", ["approval", "rule"])
def test_sigkill_just_after_an_effect_repeats_neither_an_approval_nor_a_rule(loop, by):
    fatal = shell("echo x >> count; kill -9 $(cat .lock/pid)")
    if by == "rule":
        loop.signal("ci", 1)
        loop.rules({"name": "once", "sensor": "ci", "do": fatal})
    else:
        loop.then(fatal)
        loop.respond("approve", loop.tick().ask)
    loop.cli("tick", code=-signal.SIGKILL)
    assert loop.ticks(3)[-1] == "unchanged"
    assert loop.read("count") == "x\n"
    assert sum("outcome unknown" in line for line in loop.journal) == 1


def test_sigkill_during_a_decision_books_its_spend_once_and_ends_the_runner_first(loop):
    late = f"while :; do echo '{json.dumps(COUNT)}' > .decision.json; sleep 0.01; done"
    loop.allow("run_shell")
    loop.then(f"""echo '{{"cost_usd": 0.3}}'; echo $$ > pid; {late}""", "sleep 0.2\n" + says(NOOP))
    pulse = loop.start("pulse")
    until(lambda: any("0.3" in path.read_text() for path in loop.root.glob(".state/allowances/[!.]*.json")))
    pid = until(lambda: loop.read("pid"))
    pulse.kill()
    pulse.wait()
    assert loop.tick().kind == "acted"
    assert not is_alive(pid)
    assert not loop.read("count")
    assert loop.costs == [0.3, 0.01]


@pytest.mark.parametrize("text", ["", "{]", "null", '{"from_the_future": 1}', "\0\0\0\0"])
@pytest.mark.parametrize(
    "name", [".state/state.json", ".tick-backoff", ".last-tick-hash", ".state/intent.json", ".state/commit.json"]
)
def test_a_damaged_state_file_is_loud_and_kept_and_backoff_and_spend_stay(loop, name, text):
    loop.then(NOOP, "exit 1")
    loop.tick()
    loop.goal("ship")
    loop.tick()
    loop.restart()
    loop.write(name, text)
    assert loop.tick().kind == "backoff"
    [kept] = (loop.root / "damaged").iterdir()
    assert kept.read_text() == text
    assert "damaged state file" in loop.troubles
    assert any(f"{name}: damaged" in line for line in loop.journal)
    assert loop.costs == [0.01, 0.05]
    assert loop.tick(HOUR_S).kind == "acted"


def test_state_damaged_under_a_running_loop_is_restored_from_memory(loop):
    loop.tick()
    loop.write(".state/state.json", "")
    assert loop.tick().kind == "unchanged"
    loop.restart()
    assert loop.tick().kind == "unchanged"


def test_an_ask_that_is_damaged_under_a_running_loop_raises_an_alert_until_it_is_deleted(loop):
    loop.then(shell("true"))
    name = f"asks/{loop.tick().ask}.json"
    assert not loop.events("alert")
    path = loop.write(name, "{")
    loop.tick()
    [alert] = loop.events("alert")
    assert f"{name}: damaged" in alert["detail"]
    path.unlink()
    loop.tick()
    assert len(loop.events("recovered")) == 1


def test_a_damaged_allowance_is_booked_in_full_and_a_damaged_request_blocks_no_other(loop):
    loop.write(".state/allowances/lost.json", "")
    loop.write("requests/1.json", '{"request": {"kind": "explode"}}')
    loop.request(Steer("pause"))
    assert loop.tick().kind == "paused"
    assert loop.costs == [1]
    assert sorted(os.listdir(loop.root / "damaged")) == ["1.json", "lost.json"]


def test_a_durable_write_syncs_its_text_before_it_takes_the_name_and_its_folder_after(tmp_path, monkeypatch):
    path, synced = tmp_path / "file", []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append((os.fstat(descriptor).st_ino, path.exists())))
    files.write(path, "text")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_a_profile_from_a_newer_looop_is_left_untouched(loop):
    loop.tick()
    assert loop.read(".format") == "2\n"
    loop.write(".format", "3\n")
    loop.goal("new")
    loop.restart()
    before = loop.everything_stored()
    for command in ("tick", "pulse", "pause", "init", "status"):
        assert "a newer looop wrote this profile" in loop.cli(command, code=2).stderr
    assert loop.everything_stored() == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"max_dayly_usd": 1}', "max_dayly_usd: unknown key; did you mean 'max_daily_usd'?"),
        ('{"max_daily_usd": true}', "max_daily_usd: should be a valid number"),
        ('{"max_daily_usd": "5"}', "max_daily_usd: should be a valid number"),
        ('{"max_daily_usd": -1}', "greater than or equal to 0"),
        ('{"max_daily_usd": NaN}', "not a finite number"),
        ('{"max_daily_usd": 1, "max_daily_usd": 99}', "appears twice"),
        ('{"interval": "soon"}', 'interval: should be a number of seconds above 0, or a duration such as "90s"'),
        ('{"runner": "cluade"}', "did you mean 'claude'?"),
        ('{"runners": {"a": {"kind": "openai"}}}', "runners.a: an openai runner needs"),
        ('{"runners": {"a": {"kind": "claude", "tick": "x"}}}', "takes no 'tick'"),
        ('{"permissions": {"run_shel": "allow"}}', "did you mean 'run_shell'?"),
        ('{"allow_commands": ["*"]}', "would allow every command"),
        ('{"interval": 5\n"runner": "none"}', "line 2"),
        ("", "the file is empty"),
        ("[]", "should be an object"),
        (None, "is missing"),
    ],
)
def test_bad_settings_are_named_and_the_last_good_ones_stay_in_force(loop, text, message):
    loop.configure(max_daily_usd=0.02)
    loop.tick()
    path = loop.write("looop.json", text or "")
    if text is None:
        path.unlink()
    assert [loop.tick(force=True).kind for _ in range(2)] == ["acted", "budget"]
    [alert] = [event["detail"] for event in loop.events("alert") if "looop.json" in event["detail"]]
    assert message in alert
    if text is not None:
        assert message in loop.troubles
        loop.restart()
        with pytest.raises(BadInput):
            loop.tick()
