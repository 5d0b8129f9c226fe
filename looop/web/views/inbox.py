"""The first screen: all that needs the person, and beside it what is going on."""

from collections import Counter
from contextlib import suppress

from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.tasks import Task
from looop.status.inbox import Inbox, Item, ItemKind
from looop.store import fleet
from looop.web.site import Screen, Visit
from looop.web.views import history
from looop.web.views.asks import AskCard, cards_of
from looop.web.views.spend import Chart
from looop.web.views.task_list import OPEN_STATES

SHOWN_IN_A_GROUP = 6
SHOWN_MOVES = 5

_HEADINGS: dict[ItemKind, str] = {
    "ready": "Ready to land",
    "doubt": "Read these first",
    "review": "In review",
    "no-money": "Out of money",
    "waits": "Held up",
    "gave-up": "Given up",
    "failed": "Failed",
}


@frozen
class Group:
    kind: ItemKind
    heading: str
    items: list[Item]


def view(visit: Visit) -> Screen:
    health, shelves = visit.health, visit.site.shelves
    needy, active = shelves.read("inbox"), shelves.read("active")
    inbox = Inbox.given(health, needy)
    groups = [Group(kind, heading, [i for i in inbox.items if i.kind == kind]) for kind, heading in _HEADINGS.items()]
    limit = None if visit.params.get("all") else SHOWN_IN_A_GROUP
    cards: list[AskCard] = []
    with suppress(BadInput):  # A damaged state is among the troubles.
        cards = cards_of(health, health.asks[:limit])
    values = {
        "headline": inbox.headline,
        "limit": limit,
        "cards": cards,
        "groups": [group for group in groups if group.items],
        "commits": {task.id: task.change[1] for task in needy if task.change},
        "open_states": OPEN_STATES,
        "counts": _open_states(visit, [*needy, *active]),
        "workers": [fleet.status_of(visit.profile, task) for task in active if task.turn],
        "chart": Chart.of(health),
        "moves": history.moves(visit.profile, SHOWN_MOVES),
    }
    return Screen("inbox.html", "Inbox", values)


def _open_states(visit: Visit, begun: list[Task]) -> Counter[str]:
    """The other two shelves each hold one state, and so are only counted."""
    on_a_shelf = visit.health.task_counts
    return Counter(queued=on_a_shelf["queued"], landing=on_a_shelf["landing"]) + Counter(task.state for task in begun)
