"""The cap across the fleet."""

import time
from datetime import datetime

import pytest

from looop.model.waiting import HOUR_S
from looop.store import fleet
from looop.store.ledger import Ledger
from tests.support.loop import NOOP, says, until

pytestmark = pytest.mark.usefixtures("sandboxed")

RESPONSE_USD = 0.07
ENDLESS = f"""trap '' TERM; while :; do echo '{{"cost_usd": {RESPONSE_USD}}}'; sleep 0.2; done"""
ON_CUE = """echo '{"cost_usd": 0.5}'; until [ -n "$(ls ../told)" ]; do sleep 0.05; done; looop told"""


@pytest.mark.slow
def test_three_endless_workers_stop_within_a_response_each_with_no_pulse_and_the_breaker_stays_open(loop):
    loop.works(ENDLESS)
    loop.configure(max_daily_usd=1.3, max_worker_usd=0.4, max_tick_usd=0.05)
    assert [loop.start_worker(name).kind for name in "abc"] == ["acted"] * 3
    loop.restart()
    until(lambda: all(each.state != "running" for each in fleet.everyone(loop.profile)))
    loop.ticks(3)
    assert loop.tick(force=True).kind == "budget"
    loop.restart()
    assert loop.tick(force=True).kind == "budget"
    assert 1.2 <= sum(loop.costs) <= 1.3 + 3 * RESPONSE_USD
    assert sorted(row["id"] for row in loop.ledger if row["kind"] == "worker") == [*"abc"]


def test_workers_leave_the_decider_a_tick_and_none_starts_on_a_sliver(loop):
    loop.works("sleep 600")
    loop.always(says(NOOP, 0))
    loop.configure(max_daily_usd=5)
    assert [loop.start_worker(name).detail for name in "ab"] == [
        "start_worker a: started on scripted with $3.00",
        "start_worker b: queued: running workers hold what is left of today's budget",
    ]
    assert loop.tick(force=True).kind == "acted"


def test_lowering_the_cap_stops_running_workers(loop):
    loop.works(ENDLESS)
    loop.start_worker()
    loop.configure(max_daily_usd=0)
    loop.tick()
    assert loop.finish().cost_usd < 1


def test_over_midnight_each_cent_belongs_to_one_day_and_the_allowance_stays_reserved(loop, zone):
    zone("Pacific/Kiritimati")
    loop.now = datetime(2026, 6, 15, 23, 30).timestamp()
    loop.works(ON_CUE)
    loop.configure(max_daily_usd=4.5)
    loop.start_worker()
    loop.now += HOUR_S
    assert "queued: running workers hold" in loop.start_worker("second").detail
    loop.cli("task", "drop", "second")
    loop.then({"action": "tell_worker", "id": "w", "message": "go"})
    loop.tick(force=True)
    loop.finish()
    days = Ledger(loop.profile).totals().days
    assert {day: spend["kinds"].get("worker") for day, spend in days.items()} == {"2026-06-15": None, "2026-06-16": 0.5}


def test_a_worker_that_reports_nothing_is_not_free(loop):
    assert loop.work("true").cost_usd == 0.05


@pytest.mark.parametrize("name", ["progress.json", "job.json"])
def test_a_worker_whose_files_are_damaged_is_booked_in_full(loop, name):
    loop.works("true")
    loop.start_worker()
    until(lambda: loop.worker().state == "done")
    loop.write(f"workers/w/{name}", "")
    loop.ticks(2)
    assert [row["cost_usd"] for row in loop.ledger if row["kind"] == "worker"] == [3]
    assert loop.work("true").state == "done"


@pytest.mark.parametrize("ends_in_s", [-1, 600], ids=["before it is read", "before it is booked"])
def test_a_usage_limit_that_is_over_holds_its_task_for_a_backoff_only(loop, ends_in_s):
    loop.now = time.time()
    loop.works(f"echo 'Claude AI usage limit reached|{loop.now + ends_in_s:.0f}' >&2; exit 1")
    loop.start_worker()
    until(lambda: loop.worker().state != "running")
    loop.works("true")
    loop.tick(ends_in_s + 2)
    assert "usage limit" in loop.troubles
    loop.tick(60)
    assert loop.finish().state == "done"


def test_a_workers_usage_limit_pauses_its_runner(loop):
    found = loop.work("echo 'Usage limit reached. Try again in 2 hours.' >&2; exit 1")
    assert found.progress.resets_at
    loop.now = found.progress.resets_at - 60
    assert "usage limit" in loop.troubles
