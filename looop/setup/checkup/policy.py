"""The files that a person writes."""

import concurrent.futures
from collections.abc import Iterator
from contextlib import closing

from looop.loops.catalog import Catalog
from looop.model.errors import BadInput
from looop.model.rules import Matches
from looop.model.settings import Settings
from looop.model.text import plural
from looop.model.world import PLAYBOOK, World
from looop.policy.documents import Documents
from looop.policy.schedules import Schedules
from looop.policy.strays import strays
from looop.pulse.report import problems_of_rules, problems_of_sensors
from looop.sensors.scripts import Scripts
from looop.sensors.sensors import Sensors
from looop.setup.checkup.finding import Finding, failures
from looop.store.profile import Profile
from looop.store.rules import watch_rules


def check_policy(profile: Profile, _settings: Settings) -> Iterator[Finding]:
    documents, schedules, scripts = Documents(profile), Schedules(profile), Scripts(profile)
    found = documents.refresh()
    for key, document in found.items():
        if document.problem:
            yield Finding("policy", "fail", document.problem, "mend or remove the file")
        elif not document.whole:
            yield Finding("policy", "note", f"{key} is so long that the decider sees only its start")
    problems = [file.problem for file in schedules.refresh().values() if file.problem]
    problems += Catalog(profile).refresh().problems.values()
    yield from (Finding("policy", "fail", problem, "mend or remove the file") for problem in problems)
    scripts.refresh()
    troubles = strays(
        profile, goals=documents.goals.unread, schedules=schedules.listing.unread, sensors=scripts.listing.unread
    )
    unread = failures("policy", troubles)
    yield from unread
    if not (documents.problems or problems or unread):
        goals = plural(len(found.keys() - {PLAYBOOK}), "goal")
        yield Finding("policy", "ok", f"{'a' if PLAYBOOK in found else 'no'} PLAYBOOK and {goals}")


def check_sensors_and_rules(profile: Profile, settings: Settings) -> Iterator[Finding]:
    with closing(Sensors(profile, stores=False)) as sensors:
        concurrent.futures.wait(sensors.start_due(settings, everything=True))
        world = World({}, sensors.latest())
    failed = failures("sensors", problems_of_sensors(sensors.scripts, world))
    yield from failed or [Finding("sensors", "ok", f"{plural(len(world.readings), 'sensor')} gave a reading")]
    try:
        rules = watch_rules(profile).value
    except BadInput as error:
        yield Finding("rules", "fail", str(error), f"edit {profile.rules}")
        return
    failed = failures("rules", problems_of_rules(sensors.scripts, Matches.of(rules, world)))
    yield from failed or [Finding("rules", "ok", plural(len(rules), "rule"))]
