"""Durations, waits and backoff. Times are seconds since the epoch, and the clock may step either way."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta

from looop.model.frozen import frozen

Clock = Callable[[], float]

MINUTE_S, HOUR_S, DAY_S = 60, 3_600, 86_400
LONGEST_DURATION_S = 366 * DAY_S
FRESH_ATTEMPTS = 3

_UNITS = {"": 1, "s": 1, "m": MINUTE_S, "h": HOUR_S, "d": DAY_S}


def parse_duration(value: object) -> float:
    if isinstance(value, str) and (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd]?)", value.strip())):
        value = float(found[1]) * _UNITS[found[2]]
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= LONGEST_DURATION_S:
        raise ValueError('should be a number of seconds above 0, or a duration such as "90s", "5m" or "2h"')
    return float(value)


@frozen
class Wait:
    """A span of time. If the clock steps back to before its start it is over, so no step can double a wait."""

    since: float
    until: float

    def holds(self, now: float) -> bool:
        return self.since <= now < self.until


def backoff_wait(since: float, times: int) -> Wait:
    """A minute after the first time, twice as long after each further one, an hour at most."""
    return Wait(since, since + min(MINUTE_S * 2 ** min(times - 1, 10), HOUR_S))


@frozen
class Backoff:
    """Failures in a row, with the world and the time of the last."""

    hash: str
    fails: int
    ts: float

    @property
    def wait(self) -> Wait:
        return backoff_wait(self.ts, self.fails)

    def holds(self, world_hash: str, now: float) -> bool:
        return self.wait.holds(now) and (world_hash == self.hash or self.fails >= FRESH_ATTEMPTS)


def one_more_failure(earlier: Backoff | None, world_hash: str, now: float) -> Backoff:
    return Backoff(world_hash, earlier.fails + 1 if earlier else 1, int(now))


def local_day(ts: float) -> date:
    return datetime.fromtimestamp(ts).date()


def next_midnight(now: float) -> float:
    return datetime.combine(local_day(now) + timedelta(days=1), datetime.min.time()).timestamp()


def local_time(ts: float) -> str:
    return f"{datetime.fromtimestamp(ts):%Y-%m-%d %H:%M}"


def utc_time(ts: float) -> str:
    return f"{datetime.fromtimestamp(ts, UTC):%Y-%m-%dT%H:%M:%SZ}"


def span(seconds: float) -> str:
    """A length of time in its largest fitting unit, such as "5 min"."""
    for unit, size in (("days", DAY_S), ("h", HOUR_S), ("min", MINUTE_S)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 2 else f"{round(max(seconds, 0), 1):g} s"
