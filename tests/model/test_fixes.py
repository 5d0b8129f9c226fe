"""A task that waits for money names the command that lets it go on."""

import re

import pytest

from looop.model.admission import Go, Need, Situation, admit
from looop.model.money import Budget
from tests.support.loop import NOON

NEED = Need("t", runner="paid", limit_usd=3, left_usd=10)


def admitted(cap_usd, spent_usd, need=NEED):
    return admit(need, Situation(NOON, free_seats=1, budget=Budget(cap_usd, spent_usd, 0), decider_usd=1))


@pytest.mark.parametrize(("cap_usd", "spent_usd"), [(0, 0), (1, 0), (10, 8.9), (10, 12.5)])
def test_the_cap_that_it_names_is_enough_for_a_whole_turn(cap_usd, spent_usd):
    [named] = re.findall(r"`looop config set max_daily_usd (\d+)`", admitted(cap_usd, spent_usd).why)
    assert admitted(int(named), spent_usd) == Go(3, 3)


@pytest.mark.parametrize(("takes_a_seat", "key"), [(True, "max_worker_usd"), (False, "max_tick_usd")])
def test_a_limit_of_nothing_is_named(takes_a_seat, key):
    need = Need("t", runner="paid", takes_a_seat=takes_a_seat, limit_usd=0, left_usd=10)
    assert admitted(10, 0, need).why == f"{key} is 0; `looop config unset {key}` lets it go on"
