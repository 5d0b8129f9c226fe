"""The spin guards: what keeps waking the loop for the same move is slowed on the backoff schedule.

A cause is whatever woke a move: a changed item's key, a follow-up, a command's result, or a rule.
"""

from collections.abc import Iterable, Mapping

from looop.model.frozen import frozen
from looop.model.waiting import HOUR_S, Wait, backoff_wait

REPEATS = 5
FORGOTTEN_AFTER_S = 2 * HOUR_S
DECIDER = "decider"


@frozen
class Streak:
    """One move, made again and again."""

    fingerprint: str
    headline: str
    causes: tuple[str, ...]
    times: tuple[float, ...]
    slowed: int = 0
    """How often it has been slowed; 0 until it spins."""

    @property
    def wait(self) -> Wait | None:
        return backoff_wait(self.times[-1], self.slowed) if self.slowed else None

    def is_live(self, now: float) -> bool:
        return 0 <= now - self.times[-1] < FORGOTTEN_AFTER_S


Streaks = Mapping[str, Streak]


def extended(earlier: Streak | None, latest: Streak) -> Streak:
    [now] = latest.times
    if earlier is None or earlier.fingerprint != latest.fingerprint or not earlier.is_live(now):
        return latest
    times = (*earlier.times, now)[-REPEATS:]
    spinning = earlier.slowed or (len(times) == REPEATS and now - times[0] <= HOUR_S)
    causes = tuple(sorted({*earlier.causes, *latest.causes}))
    return Streak(latest.fingerprint, latest.headline, causes, times, earlier.slowed + 1 if spinning else 0)


def after_decision(streaks: Streaks, move: Streak, *, noop: bool) -> dict[str, Streak]:
    """Noops are counted against each of their causes; any other action has one count, whatever caused it."""
    [now] = move.times
    latest = {cause: Streak(move.fingerprint, move.headline, (cause,), (now,)) for cause in move.causes}
    kept = {
        key: streak
        for key, streak in streaks.items()
        if streak.is_live(now)
        and set(streak.causes).isdisjoint(move.causes)
        and (streak.slowed or streak.fingerprint == move.fingerprint or key.startswith("rule:"))
    }
    return kept | {key: extended(streaks.get(key), new) for key, new in (latest if noop else {DECIDER: move}).items()}


def slowed_until(streaks: Streaks, causes: Iterable[str], now: float) -> float | None:
    """When the first of `causes` may wake the loop again; None if one of them may now."""
    waits = [(streak.causes, wait.until) for streak in streaks.values() if (wait := streak.wait) and wait.holds(now)]
    ends = (max((until for slowed, until in waits if cause in slowed), default=0) for cause in causes)
    return min(ends, default=0) or None
