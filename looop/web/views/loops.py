"""The loops, each with its latest runs."""

from looop.loops.breakers import Breakers
from looop.loops.catalog import Catalog
from looop.loops.wording import breaker_in_words
from looop.model.frozen import frozen
from looop.model.loop_runs import Run
from looop.model.loopspec import Loop
from looop.status.runs import state_in_words
from looop.store import loop_runs
from looop.web.site import Screen, Visit

SHOWN_RUNS = 10


@frozen
class LoopCard:
    loop: Loop
    breaker: str
    """Why it approves nothing, if so."""
    resets: str | None
    """What a reset has to name to close that breaker, if one can."""
    runs: list[Run]


def view(visit: Visit) -> Screen:
    profile = visit.profile
    catalog, breakers = Catalog(profile).refresh(), Breakers.read(profile)
    cards = []
    for name, loop in catalog.loops.items():
        breaker = breakers.holding(name, loop.version)
        resets = {"policy_suspended": name, "circuit_open": ""}.get(breaker)
        runs = loop_runs.of_loop(profile, name, SHOWN_RUNS)[::-1]
        cards.append(LoopCard(loop, breaker_in_words(breaker, name), resets, runs))
    return Screen(
        "loops.html", "Loops", {"cards": cards, "problems": catalog.problems, "state_in_words": state_in_words}
    )
