"""Whether a step of a task may start now. All paid work passes through `admit`."""

import math
from collections.abc import Collection, Mapping
from dataclasses import field

from looop.model import fixes
from looop.model.frozen import frozen
from looop.model.money import PRECISION, Budget
from looop.model.tasks import WaitsFor
from looop.model.text import usd
from looop.model.waiting import local_time, next_midnight

SMALLEST_SHARE = 0.25


@frozen
class Go:
    usd: float = 0.0
    limit_usd: float = 0.0
    """What it could have had if the day's cap were no object."""


@frozen
class Later:
    waits_for: WaitsFor
    why: str
    until: float | None = None
    """None if time alone will not end it."""
    is_trouble: bool = False


@frozen
class Never:
    why: str


@frozen
class Need:
    task: str
    repo: str | None = None
    runner: str | None = None
    """None if no model is called."""
    takes_a_seat: bool = True
    """As a worker's turn does, and a review does not."""
    limit_usd: float = 0.0
    left_usd: float = math.inf
    """Of the task's own budget."""
    blocked: Later | None = None
    """What the task itself waits for."""


@frozen
class Situation:
    now: float
    free_seats: int
    budget: Budget
    decider_usd: float = 0.0
    """Kept back, so that workers never leave the decider without a tick."""
    free_runners: Collection[str] = ()
    held_runners: Mapping[str, Later] = field(default_factory=dict)
    broken_repos: Mapping[str, str] = field(default_factory=dict)
    """Each with the task that found it so, and that alone tries it again."""


def admit(need: Need, situation: Situation) -> Go | Later | Never:
    is_paid = need.runner is not None and need.runner not in situation.free_runners
    if is_paid and need.left_usd <= 0:
        return Never("it has used up its budget")
    if need.blocked:
        return need.blocked
    if need.takes_a_seat and (finder := situation.broken_repos.get(need.repo or "", need.task)) != need.task:
        return Later("repo", f"{need.repo} is in trouble; see task {finder}")
    if held := situation.held_runners.get(need.runner or ""):
        return held
    money = _money(need, situation, is_paid=is_paid) if need.runner else Go()
    if isinstance(money, Later) and money.is_trouble:
        return money
    if need.takes_a_seat and situation.free_seats <= 0:
        return Later("room", "every seat is taken")
    return money


def _money(need: Need, situation: Situation, *, is_paid: bool) -> Go | Later:
    budget, limit_usd = situation.budget, min(need.limit_usd, need.left_usd)
    kept_usd = situation.decider_usd if need.takes_a_seat else 0
    spare_usd = round(max(budget.left_usd - kept_usd, 0), PRECISION)
    wanted_usd = min(limit_usd, math.inf if budget.cap_usd is None else round(budget.cap_usd - kept_usd, PRECISION))
    go = Go(round(max(min(wanted_usd, spare_usd), 0), PRECISION), limit_usd)
    if not is_paid or 0 < wanted_usd <= spare_usd:
        return go
    if limit_usd <= 0:
        key = "max_worker_usd" if need.takes_a_seat else "max_tick_usd"
        return Later("money", f"{key} is 0; {fixes.to_unset(key)} lets it go on", is_trouble=True)
    raising = fixes.to_set("max_daily_usd", math.ceil(budget.spent_usd + budget.reserved_usd + kept_usd + limit_usd))
    if wanted_usd <= 0:
        why = f"the caps leave nothing for it, after {usd(kept_usd)} for the decider" if kept_usd else "a cap is 0"
        return Later("money", f"{why}; {raising} lets it go on", is_trouble=True)
    if not need.takes_a_seat and spare_usd:
        return go
    if budget.reserved_usd:
        return Later("money", "running workers hold what is left of today's budget")
    if spare_usd >= SMALLEST_SHARE * wanted_usd:
        return go
    until = next_midnight(situation.now)
    why = f"today's budget has {usd(spare_usd)} left for it; it goes on at {local_time(until)}, or after {raising}"
    return Later("money", why, until, is_trouble=True)
