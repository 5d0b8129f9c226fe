"""The one function that lets paid work start."""

import random

from looop.model.admission import SMALLEST_SHARE, Go, Later, Need, Situation, admit
from looop.model.money import Budget
from tests.support.loop import NOON


def test_no_start_passes_a_limit_or_gets_a_sliver():
    draw, answers = random.Random(1), set()
    for _ in range(5_000):
        cap, spent, reserved, kept, limit, left = (draw.choice([0, 0.1, 1, 3, 10]) for _ in range(6))
        seats = draw.randrange(3)
        need = Need("t", runner="r", limit_usd=limit, left_usd=left)
        answer = admit(need, Situation(NOON, seats, Budget(cap, spent, reserved), kept))
        answers.add(answer.waits_for if isinstance(answer, Later) else type(answer).__name__)
        if isinstance(answer, Go):
            wanted = min(limit, left, cap - kept)
            assert (seats > 0, 0 < answer.usd <= min(wanted, cap - spent - reserved - kept) + 1e-9) == (True, True)
            assert answer.usd >= (wanted if reserved else SMALLEST_SHARE * wanted) - 1e-9
    assert answers == {"Go", "Never", "room", "money"}


def test_a_check_needs_a_seat_but_no_money():
    broke = Budget(1, 5)
    assert admit(Need("t", left_usd=0), Situation(NOON, 1, broke)) == Go()
    assert admit(Need("t"), Situation(NOON, 0, broke)).waits_for == "room"
