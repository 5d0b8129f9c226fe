"""Schedules: one-shot, interval and cron. Cron is in local time."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from looop.model.frozen import frozen
from looop.model.schema import Line, Strict
from looop.model.state import Note, State, Timer
from looop.model.waiting import DAY_S, HOUR_S, parse_duration, span

LONGEST_CLOCK_STEP_S = 6 * HOUR_S

_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


def next_cron(expression: str, after: float) -> float:
    """A time that daylight saving skips fires an hour later. In an hour that it repeats, a job fires once."""
    from cronsim import CronSim, CronSimError

    fields = _NICKNAMES.get(expression.strip(), expression).split()
    try:
        if len(fields) != 5:
            raise CronSimError("it needs five fields: minute, hour, day, month and weekday")
        now, folds = datetime.fromtimestamp(after), (0, 1) if fields[1].startswith("*") else (0,)
        found: list[float] = []
        for moment in CronSim(" ".join(fields), now - timedelta(hours=1, minutes=1)):
            found += [ts for fold in folds if (ts := moment.replace(fold=fold).timestamp()) > after]
            if found and moment > now + timedelta(hours=1):
                return min(found)
        raise CronSimError("it never fires")
    except CronSimError as error:
        raise ValueError(f"{expression[:60]!r} is not a usable cron expression: {error}") from None


def check_cron(expression: str) -> str:
    next_cron(expression, 365 * DAY_S)
    return expression


WholeSeconds = Annotated[int, BeforeValidator(lambda value: round(parse_duration(value))), Field(ge=1)]


class Schedule(Strict):
    in_s: WholeSeconds | None = None
    every_s: WholeSeconds | None = None
    cron: Annotated[Line, AfterValidator(check_cron)] | None = None
    note: Annotated[str, Field(max_length=4_000)] | None = None

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        if [self.in_s, self.every_s, self.cron].count(None) != 2:
            raise ValueError("give exactly one of in_s, every_s and cron")
        return self

    @property
    def when(self) -> str:
        if self.cron:
            return f"cron {self.cron}"
        return f"{'once in' if self.in_s else 'every'} {span(self.period_s)}"

    @property
    def period_s(self) -> int:
        return self.in_s or self.every_s or 0

    def timer(self, earlier: Timer | None, zone: str, now: float) -> Timer:
        """The timer as it stands now. A clock that stepped back lengthens no wait, and repeats no cron job."""
        setting = f"{self.cron} in {zone}" if self.cron else f"{self.in_s} {self.every_s}"
        if earlier is None or earlier.setting != setting or earlier.armed - now > LONGEST_CLOCK_STEP_S:
            return Timer(setting, now, next_cron(self.cron, now) if self.cron else now + self.period_s)
        if not self.cron and earlier.due > now + self.period_s:
            return Timer(setting, now, now + self.period_s)
        return earlier

    def rearmed(self, timer: Timer, now: float) -> Timer:
        """However many times were missed, the next is the first still to come."""
        if self.cron:
            return Timer(timer.setting, now, next_cron(self.cron, now))
        return Timer(timer.setting, now, now + self.period_s - (now - timer.due) % self.period_s)


@frozen
class Fired:
    state: State
    keys: list[str]


def fire(state: State, schedules: Mapping[str, Schedule | None], zone: str, now: float) -> Fired:
    """Each schedule that is due leaves a note for the decider. None stands for one that cannot be read just now."""
    timers, fired = {}, []
    for key, schedule in schedules.items():
        timer = schedule.timer(state.timers.get(key), zone, now) if schedule else state.timers.get(key)
        if schedule and timer and timer.due <= now:
            fired.append(key)
            state = state.noting(Note(key, "schedule", f"{key} fell due ({schedule.when})", schedule.note or ""))
            timer = None if schedule.in_s else schedule.rearmed(timer, now)
        if timer:
            timers[key] = timer
    return Fired(state if timers == state.timers else replace(state, timers=timers), fired)
