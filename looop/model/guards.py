"""The guards: pure functions that say whether the runner may be called now, and if not, why and until when."""

from collections.abc import Collection

from looop.model import spin
from looop.model.frozen import frozen
from looop.model.money import Budget
from looop.model.outcomes import Outcome
from looop.model.settings import Settings
from looop.model.state import FOLLOW_UP, PERSON, State
from looop.model.text import canonical, digest, plural, usd
from looop.model.waiting import HOUR_S, local_time, next_midnight
from looop.model.world import Change, World, diff


@frozen
class Wake:
    """Why a decision is wanted. With no causes, none is."""

    changes: dict[str, Change]
    causes: tuple[str, ...]
    situation: str
    """The world hash, mixed with any results that wait to be seen."""
    forced: bool = False


def what_woke(state: State, world: World, ruled: Collection[str], now: float, *, force: bool) -> Wake:
    """`ruled` are the signals that a rule matches: those are the rules' business, and wake no decider."""
    changes = {} if world.hash == state.hash else diff(state.seen, world.items)
    causes = {key for key in changes if key not in ruled}
    causes |= {note.cause for note in state.notes if note.kind != "remark"}
    if force or (world.hash != state.hash and not changes):
        causes.add(PERSON)
    if state.follow_up and not state.follow_up.holds(now):
        causes.add(FOLLOW_UP)
    results = [note.id for note in state.notes if note.kind not in ("remark", PERSON)]
    situation = digest(canonical([world.hash, results])) if results else world.hash
    return Wake(changes, tuple(sorted(causes)), situation, force)


def hold(state: State, wake: Wake, settings: Settings, budget: Budget | None, now: float) -> Outcome | None:
    """The guard that holds a call back longest, if any does. `budget` is None for a free runner."""
    holds = (
        _backoff(state, wake, now),
        _spinning(state, wake, now),
        usage_limit(state, settings.runner, now),
        hourly_cap(state, settings, now),
        daily_cap(budget, settings, now) if budget else None,
    )
    return max(filter(None, holds), key=lambda held: held.until or 0, default=None)


def _backoff(state: State, wake: Wake, now: float) -> Outcome | None:
    if wake.forced or state.fresh_attempt or not (state.backoff and state.backoff.holds(wake.situation, now)):
        return None
    until = state.backoff.wait.until
    return Outcome("backoff", f"{plural(state.backoff.fails, 'failure')}; next try at {local_time(until)}", until)


def _spinning(state: State, wake: Wake, now: float) -> Outcome | None:
    if not (until := spin.slowed_until(state.streaks, wake.causes, now)):
        return None
    return Outcome("backoff", f"{', '.join(wake.causes)} slowed for spinning until {local_time(until)}", until)


def usage_limit(state: State, runner: str, now: float) -> Outcome | None:
    if not ((wait := state.usage_limits.get(runner)) and wait.holds(now)):
        return None
    used = max((each.used for each in state.quotas.get(runner, []) if each.resets_at == wait.until), default=1)
    why = "is at its usage limit" if used >= 1 else f"has used {used:.0%} of its subscription, and leaves you the rest"
    return Outcome("backoff", f"runner {runner} {why} until {local_time(wait.until)}", wait.until)


def hourly_cap(state: State, settings: Settings, now: float) -> Outcome | None:
    calls, cap = state.calls_within_hour(now), settings.max_decisions_per_hour
    if len(calls) < cap:
        return None
    until = (calls[-cap] if cap else now) + HOUR_S
    return Outcome("budget", f"max_decisions_per_hour ({cap}) is reached until {local_time(until)}", until)


def daily_cap(budget: Budget, settings: Settings, now: float) -> Outcome | None:
    if budget.allowance_usd(settings.max_tick_usd) > 0:
        return None
    until = next_midnight(now)
    if not (settings.max_tick_usd and budget.cap_usd != 0):
        key = "max_daily_usd" if settings.max_tick_usd else "max_tick_usd"
        return Outcome("budget", f"{key} is 0, which allows no paid call", until)
    spent = f"{usd(budget.spent_usd)} of {usd(budget.cap_usd or 0)} spent"
    return Outcome("budget", f"the daily budget is used up ({spent}); it reopens at {local_time(until)}", until)
