"""Trouble is loud: what is wrong right now, as `status` shows it and alerts announce it."""

import math
from collections.abc import Iterator

from looop.model import fixes, guards
from looop.model.frozen import frozen
from looop.model.money import Budget
from looop.model.settings import Settings
from looop.model.state import State
from looop.model.text import plural
from looop.model.waiting import FRESH_ATTEMPTS, local_time


@frozen
class Trouble:
    key: str
    """The same for as long as it is the same trouble. Each key gets one alert, and one when it is over."""
    message: str
    fix: str = ""
    alerts: bool = True


def troubles_in(state: State, settings: Settings, budget: Budget | None, now: float) -> Iterator[Trouble]:
    if settings.decider:
        yield from _of_the_runner(state, settings, budget, now)
    for key, streak in state.streaks.items():
        if streak.slowed and streak.is_live(now):
            causes = ", ".join(streak.causes) or "the decider"
            message = f"spinning, so slowed: {causes} keeps leading to {streak.headline}"
            yield Trouble(f"spin:{key}", message, "keep times and counters out of signals; any policy edit clears this")
    for name, message in state.breakers.items():
        yield Trouble(f"breaker:{name}", message, "`looop loop reset` closes the breaker")
    for name, failure in state.rule_failures.items():
        fix = f"it is tried again at {local_time(max(failure.backoff.wait.until, now))}, or when you edit it"
        yield Trouble(f"rule:{name}", f"rule {name} failed: {failure.detail}", fix)


def _of_the_runner(state: State, settings: Settings, budget: Budget | None, now: float) -> Iterator[Trouble]:
    name = settings.runner
    if state.backoff:
        fails, fault = state.backoff.fails, state.fault
        message = f"runner {name}: {fault or 'failed'} ({plural(fails, 'failure')} in a row)"
        if fault and fault.kind == "login":
            naming = fixes.to_add(f"runners.{name}.env", "VARIABLE")
            fix = f"log in again, or name your key's variable with {naming}; then `looop wake`"
            yield Trouble("runner", message, fix)
        else:
            fix = f"see runs/; it tries again at {local_time(state.backoff.wait.until)}, or on `looop wake`"
            yield Trouble("runner", message, fix, alerts=fails >= FRESH_ATTEMPTS)
    if held := guards.usage_limit(state, name, now):
        yield Trouble("usage-limit", held.detail, "it goes on by itself then; `looop resume` tries sooner")
    if budget and (held := guards.daily_cap(budget, settings, now)):
        if settings.max_tick_usd:
            raising = fixes.to_set("max_daily_usd", math.ceil(max(2 * (budget.cap_usd or 0), budget.spent_usd + 1)))
        else:
            raising = fixes.to_unset("max_tick_usd")
        yield Trouble("budget", held.detail, f"{raising} lets it go on today")
    if held := guards.hourly_cap(state, settings, now):
        more = fixes.to_set("max_decisions_per_hour", max(2 * settings.max_decisions_per_hour, 1))
        yield Trouble(
            "hourly-cap", held.detail, f"see `looop journal --tail` for what keeps it busy; {more} allows more"
        )
