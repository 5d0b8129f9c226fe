"""What the decider works from: goals, the PLAYBOOK, schedules and the sensors' readings."""

from looop.model.frozen import frozen
from looop.model.text import digest
from looop.model.world import PLAYBOOK
from looop.sensors.reading import stored_reading
from looop.sensors.scripts import Scripts
from looop.status.goals import goals_as_json
from looop.status.schedules import schedules_of
from looop.store import policy
from looop.store.profile import Profile
from looop.web.site import Screen, Visit


@frozen
class Text:
    """A policy file, as its form shows it."""

    body: str
    base: str

    @classmethod
    def of(cls, profile: Profile, key: str) -> "Text":
        body = policy.read(profile, key)
        return cls("", "") if body is None else cls(body, digest(body))


def view(visit: Visit) -> Screen:
    profile, goals = visit.profile, goals_as_json(visit.profile)
    opened = next((goal["id"] for goal in goals if goal["id"] == visit.params.get("goal")), None)
    values = {
        "goals": goals,
        "opened": opened,
        "goal_text": Text.of(profile, f"goals/{opened}.md") if opened else None,
        "playbook": Text.of(profile, PLAYBOOK),
        "schedules": schedules_of(profile),
        "sensors": [(script, stored_reading(profile, script.name)) for script in Scripts(profile).refresh().values()],
    }
    return Screen("goals.html", "Goals", values)
