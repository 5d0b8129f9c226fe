"""Schedules, across sleep, clock steps and daylight saving."""

from datetime import datetime

import pytest

from looop.model.schedules import next_cron
from looop.model.waiting import DAY_S, HOUR_S
from tests.support.loop import until


def schedule(loop, **when):
    loop.then({"action": "write_schedule", "name": "job", "note": "Water the plants", **when})
    assert loop.tick(force=True).kind == "acted"
    assert loop.tick().kind == "unchanged"


def firings(expression, start, count):
    found = [datetime.fromisoformat(start).timestamp()]
    for _ in range(count):
        found.append(next_cron(expression, found[-1]))
    return [f"{datetime.fromtimestamp(ts).astimezone():%d %H:%M %Z}" for ts in found[1:]]


def test_a_one_shot_fires_once_with_its_note_across_a_restart_and_is_gone(loop):
    schedule(loop, in_s=600)
    loop.restart()
    assert [loop.tick(s).kind for s in (599, 1, 0, DAY_S)] == ["unchanged", "acted", "unchanged", "unchanged"]
    assert "Water the plants" in loop.prompt
    assert not loop.read("schedules/job.json")


def test_after_eight_hours_of_sleep_a_missed_schedule_fires_once_and_keeps_its_beat(loop):
    schedule(loop, every_s=HOUR_S)
    assert [loop.tick(s).kind for s in (8 * HOUR_S + 600, 0, 2_999, 1)] == ["acted", "unchanged", "unchanged", "acted"]


def test_a_firing_is_kept_while_the_decider_is_held_back(loop):
    schedule(loop, in_s=60)
    loop.then("exit 1")
    assert [loop.tick(60).kind, loop.tick(60).kind] == ["failed", "acted"]
    assert "Water the plants" in loop.prompt


def test_a_clock_that_steps_back_lengthens_no_interval_and_repeats_no_daily_job(loop):
    schedule(loop, every_s=600)
    assert [loop.tick(s).kind for s in (-3 * HOUR_S, 600)] == ["unchanged", "acted"]
    schedule(loop, cron="0 10 * * *")
    assert [loop.tick(s).kind for s in (HOUR_S, -3 * HOUR_S, 4 * HOUR_S, DAY_S)] == [
        "acted",
        "unchanged",
        "unchanged",
        "acted",
    ]


def test_a_clock_that_was_a_year_ahead_does_not_silence_a_job_for_a_year(loop):
    schedule(loop, cron="0 13 * * *")
    assert [loop.tick(s).kind for s in (365 * DAY_S, -365 * DAY_S, HOUR_S)] == ["acted", "unchanged", "acted"]


@pytest.mark.parametrize(
    ("expression", "start", "expected"),
    [
        ("0 9 * * *", "2026-03-28T00:00", ["28 09:00 CET", "29 09:00 CEST", "30 09:00 CEST"]),
        ("30 2 * * *", "2026-03-28T00:00", ["28 02:30 CET", "29 03:30 CEST", "30 02:30 CEST"]),
        ("30 2 * * *", "2026-10-24T00:00", ["24 02:30 CEST", "25 02:30 CEST", "26 02:30 CET"]),
        ("30 * * * *", "2026-10-25T01:45", ["25 02:30 CEST", "25 02:30 CET", "25 03:30 CET"]),
        ("30 * * * *", "2026-03-29T01:00", ["29 01:30 CET", "29 03:30 CEST", "29 04:30 CEST"]),
    ],
)
def test_daylight_saving(zone, expression, start, expected):
    zone("Europe/Berlin")
    assert firings(expression, start, 3) == expected


@pytest.mark.slow
def test_the_loops_own_schedule_can_spin_but_a_persons_cannot(loop):
    schedule(loop, every_s=10)
    assert loop.ticks(6, every_s=10)[-1] == "backoff"
    loop.cli("schedule", "drop", "job")
    loop.write("schedules/mine.json", '\ufeff{"every_s": "10s"}\r\n')
    loop.tick()
    assert set(loop.ticks(8, every_s=10)) == {"acted"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"cron": "61 * * * *"}', "cron"),
        ('{"in_s": 5, "every_s": 5}', "exactly one"),
        ("{", "line 1"),
        ('{"cron": "0 0 30 2 *"}', "cron"),
    ],
)
def test_a_bad_schedule_is_named(loop, text, cause):
    loop.write("schedules/bad.json", text)
    loop.tick()
    assert "schedules/bad.json" in loop.troubles
    assert cause in loop.troubles


@pytest.mark.slow
def test_it_wakes_a_real_pulse_whose_timer_is_far_off(loop):
    loop.configure(interval="1h")
    loop.pulse()
    loop.cli("schedule", "write", "daily", "--cron", "@daily")
    loop.cli("schedule", "write", "soon", "--in", "1s", "--note", "Time for tea")
    until(lambda: "Time for tea" in loop.prompt)
    assert [each["name"] for each in loop.json("schedule", "list")] == ["daily"]
