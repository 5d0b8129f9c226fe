"""The prompt that a tick would send now, made with no lock, no call and no write."""

import concurrent.futures
from contextlib import closing

from looop.decider.prompt import build_prompt
from looop.loops.catalog import Catalog
from looop.model.guards import what_woke
from looop.model.rules import Matches
from looop.model.world import World
from looop.policy.documents import Documents
from looop.sensors.sensors import Sensors
from looop.store.allowances import budget_for
from looop.store.ledger import Ledger
from looop.store.profile import Profile
from looop.store.rules import watch_rules
from looop.store.settings import read_settings
from looop.store.writer import read_state


def dry_run(profile: Profile) -> tuple[str, str]:
    """The prompt, and a remark on whether a real tick would send it."""
    settings, rules, state = read_settings(profile), watch_rules(profile).value, read_state(profile)
    with closing(Sensors(profile, stores=False)) as sensors:
        concurrent.futures.wait(sensors.start_due(settings))
        world = World(Documents(profile).refresh(), sensors.latest(), {}, Catalog(profile).refresh().goals)
    matches = Matches.of(rules, world)
    wake = what_woke(state, world, matches.signals, profile.clock(), force=False)
    if due := matches.due(state):
        remark = f"a real tick would first follow rule {due[0].name}"
    elif not settings.decider:
        remark = "the runner is none, so a real tick would send nothing"
    else:
        remark = "" if wake.causes else "nothing has changed, so a real tick would send nothing"
    budget = budget_for(profile, Ledger(profile, keeps_cache=False), settings, settings.runner)
    return build_prompt(profile, settings, state, world, wake, budget).question.text, remark
