"""How often a turn on a node sends a heartbeat."""

from itertools import pairwise

import pytest

from looop.cluster.heartbeats import Heartbeats

CARRIED_BYTES = 32_000


def beats_in_an_hour(lost_after_s=120, bytes_per_s=0, stirs=()):
    heartbeats, times = Heartbeats(lost_after_s, CARRIED_BYTES, 0), []
    for now in (look / 2 for look in range(7_200)):
        if now in stirs:
            heartbeats.stir(now)
        if heartbeats.is_due(now, log_end := int(now * bytes_per_s)):
            heartbeats.sent(now, log_end)
            times.append(now)
    return times


def longest_gap(times):
    return max(later - earlier for earlier, later in pairwise(times))


def test_an_hour_of_steady_work_takes_few():
    assert len(beats_in_an_hour(bytes_per_s=200)) < 150


@pytest.mark.parametrize("lost_after_s", [4, 120, 600])
def test_a_live_node_is_never_near_being_lost(lost_after_s):
    assert longest_gap(beats_in_an_hour(lost_after_s)) == lost_after_s / 4


def test_they_are_quick_at_the_start_and_after_a_person_has_spoken():
    times = beats_in_an_hour(stirs=[1_000])
    for start in (0, 1_000):
        assert start in times
        assert longest_gap([time for time in times if start <= time <= start + 10]) <= 2.5


def test_no_part_of_a_busy_log_falls_between_two():
    assert longest_gap(beats_in_an_hour(bytes_per_s=10_000)) * 10_000 <= CARRIED_BYTES
