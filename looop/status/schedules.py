"""The schedules, and when each is next due."""

from typing import Any

from looop.model.frozen import frozen
from looop.model.schedules import Schedule
from looop.model.waiting import local_time, utc_time
from looop.policy.schedules import Schedules
from looop.store.profile import Profile
from looop.store.writer import read_state


@frozen
class ScheduleStatus:
    name: str
    schedule: Schedule | None
    due: float = 0.0
    problem: str = ""

    @property
    def in_words(self) -> list[str]:
        if not self.schedule:
            return [self.problem, "", ""]
        return [self.schedule.when, f"next at {local_time(self.due)}", self.schedule.note or ""]

    def as_json(self) -> dict[str, Any]:
        if not self.schedule:
            return {"name": self.name, "error": self.problem}
        return {"name": self.name, **self.schedule.model_dump(), "next": utc_time(self.due)}


def schedules_of(profile: Profile) -> list[ScheduleStatus]:
    timers, found = read_state(profile).timers, []
    for key, file in Schedules(profile).refresh().items():
        name = key.removeprefix("schedules/").removesuffix(".json")
        if file.schedule:
            due = file.schedule.timer(timers.get(key), profile.zone, profile.clock()).due
            found.append(ScheduleStatus(name, file.schedule, due))
        else:
            found.append(ScheduleStatus(name, None, problem=file.problem))
    return found
