"""The ledger, allowances and the caps."""

import json
from datetime import datetime

import psutil
import pytest

from looop.model.waiting import DAY_S, HOUR_S, utc_time
from looop.store.ledger import Ledger
from tests.support.loop import NOOP, is_alive, says


def row(ts, usd):
    return json.dumps({"ts": utc_time(ts), "kind": "tick", "id": "x", "runner": "old", "cost_usd": usd}) + "\n"


def forced(loop, count):
    return [loop.tick(force=True).kind for _ in range(count)]


def today_usd(loop):
    return Ledger(loop.profile).totals().today_usd(loop.now)


def test_the_breaker_opens_at_the_cap_alerts_once_and_outlasts_a_restart(loop):
    loop.configure(max_daily_usd=0.3)
    loop.always(says(NOOP, 0.1))
    assert forced(loop, 5) == ["acted"] * 3 + ["budget"] * 2
    loop.restart()
    (loop.root / ".state/cost-cache").unlink()
    assert forced(loop, 1) == ["budget"]
    assert (loop.calls, len(loop.events("alert"))) == (3, 1)
    assert loop.events("tick.budget")
    assert "$0.30 of $0.30" in loop.troubles


def test_the_cap_is_on_by_default_zero_means_zero_and_null_lifts_it(loop):
    loop.write("cost.jsonl", row(loop.now, 10))
    assert loop.tick().kind == "budget"
    loop.configure(max_daily_usd=None)
    assert loop.tick().kind == "acted"
    loop.configure(max_daily_usd=0)
    assert loop.tick(2 * DAY_S, force=True).kind == "budget"


@pytest.mark.parametrize(("settings", "limit"), [({"max_tick_usd": 0.25}, 0.25), ({"max_daily_usd": 0.15}, 0.15)])
def test_a_runner_that_spends_without_end_is_stopped_within_one_response(loop, settings, limit):
    loop.configure(**settings)
    loop.then("""trap '' TERM; echo $$ > pid; while :; do echo '{"cost_usd": 0.1}'; sleep 0.3; done""")
    assert "stopped at its allowance" in loop.tick().detail
    [spent] = loop.costs
    assert limit < spent <= limit + 0.1
    assert not is_alive(loop.read("pid"))


def test_cost_lines_add_up_and_are_no_part_of_the_answer(loop):
    loop.then("""echo '{"cost_usd": 0.02}'; echo '{"action": "noop"}'; printf '{"cost_usd": 0.03}' """)
    assert loop.tick().kind == "acted"
    [booked] = loop.ledger
    assert booked == booked | {"ts": "2026-06-15T12:00:00Z", "kind": "tick", "runner": "scripted", "cost_usd": 0.05}
    assert not booked["estimated"]


@pytest.mark.parametrize("cost", [None, -5, "0.01", True])
def test_a_call_that_reports_no_usable_cost_is_estimated_never_free(loop, cost):
    loop.then(says(NOOP, cost))
    assert loop.tick().kind == "acted"
    assert [(booked["cost_usd"], booked["estimated"]) for booked in loop.ledger] == [(0.05, True)]


def test_a_free_runner_runs_under_a_zero_cap_until_it_turns_out_to_cost(loop):
    loop.runner["usd_per_call"] = 0
    loop.configure(max_daily_usd=0)
    loop.then(says(NOOP, None), says(NOOP, 0.5))
    forced(loop, 2)
    assert forced(loop, 1) == ["budget"]
    assert loop.costs == [0, 0.5]


def test_the_hourly_cap_counts_failed_calls_too_and_slides(loop):
    loop.configure(max_decisions_per_hour=2)
    loop.then("exit 1")
    assert [loop.tick(600, force=True).kind for _ in range(3)] == ["failed", "acted", "budget"]
    loop.restart()
    assert [loop.tick(s, force=True).kind for s in (2399, 1, 1)] == ["budget", "acted", "budget"]


@pytest.mark.parametrize("name", ["Pacific/Kiritimati", "Pacific/Pago_Pago", "Asia/Kathmandu"])
def test_the_breaker_reopens_at_local_midnight_as_shown(loop, zone, name):
    zone(name)
    loop.now = datetime(2026, 6, 15, 23, 30).timestamp()
    loop.configure(max_daily_usd=0.01)
    loop.tick()
    loop.goal("later")
    assert "reopens at 2026-06-16 00:00" in loop.tick().detail
    assert [loop.tick(1799).kind, loop.tick(1).kind] == ["budget", "acted"]
    assert {day: spend["usd"] for day, spend in Ledger(loop.profile).totals().days.items()} == {
        "2026-06-15": 0.01,
        "2026-06-16": 0.01,
    }


def test_the_day_on_which_daylight_saving_ends_has_25_hours(loop, zone):
    zone("Europe/Berlin")
    loop.now = datetime(2026, 10, 25).timestamp()
    loop.write("cost.jsonl", row(loop.now, 10))
    assert loop.tick().until == loop.now + 25 * HOUR_S


def test_a_clock_that_steps_back_over_midnight_refunds_nothing(loop):
    loop.now += 13 * HOUR_S
    loop.configure(max_daily_usd=0.01)
    loop.tick()
    assert loop.tick(-3 * HOUR_S, force=True).kind == "budget"


def test_a_torn_last_line_spoils_no_other_row(loop):
    loop.write("cost.jsonl", row(loop.now, 2) + row(loop.now, 3)[:30])
    loop.tick()
    assert json.loads(loop.read("cost.jsonl").splitlines()[2])["cost_usd"] == 0.01
    assert today_usd(loop) == 2.01
    assert "line 2" in loop.cli("doctor", code=1).stdout


def test_a_ledger_as_an_editor_saves_it_counts_in_full(loop):
    loop.write("cost.jsonl", "\ufeff" + (row(loop.now, 1) + "\n" + row(loop.now, 2)).replace("\n", "\r\n").rstrip())
    loop.tick()
    assert (today_usd(loop), Ledger(loop.profile).totals().bad_lines) == (3.01, 0)


@pytest.mark.parametrize("damage", ["", "junk\n"])
def test_spend_does_not_fall_to_zero_with_the_ledger(loop, damage):
    loop.configure(max_daily_usd=0.01)
    loop.tick()
    loop.restart()
    loop.write("cost.jsonl", damage)
    assert forced(loop, 1) == ["budget"]
    assert "rows for $0.01 have gone" in loop.troubles


def test_the_cache_follows_edits_damage_and_the_time_zone(loop, zone):
    loop.write("cost.jsonl", row(loop.now, 1) + row(loop.now - 11 * HOUR_S, 2) * 9)
    assert today_usd(loop) == 19
    loop.write("cost.jsonl", loop.read("cost.jsonl").replace(": 1}", ": 5}"))
    assert today_usd(loop) == 23
    loop.write(".state/cost-cache", loop.read(".state/cost-cache").replace("23.0", "0.0"))
    assert today_usd(loop) == 23
    zone("America/New_York")
    assert today_usd(loop) == 5


def test_no_tick_or_command_reads_the_whole_ledger_or_journal(loop):
    if not hasattr(psutil.Process, "io_counters"):
        pytest.skip("this system does not count the bytes that a process reads")
    loop.write("cost.jsonl", row(loop.now - DAY_S, 0.001) * 50_000)
    loop.write("journal.md", "- 2026-01-01 00:00 noop, and a long reason for it\n" * 100_000)
    loop.tick()
    loop.restart()
    before = psutil.Process().io_counters().read_chars
    assert forced(loop, 1) == ["acted"]
    assert not loop.troubles
    assert psutil.Process().io_counters().read_chars - before < 1_000_000
