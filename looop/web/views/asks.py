"""An ask, as the inbox and a task's page show it."""

from collections.abc import Iterable

from looop.model.asks import Ask
from looop.model.frozen import frozen
from looop.status.asks import Preview, is_about_a_change, preview_of
from looop.status.health import Health
from looop.store import asks


@frozen
class AskCard:
    ask: Ask
    preview: Preview
    reply: str
    """One that has been given, and has yet to take effect: approve, deny or answer."""

    @property
    def needs_the_diff(self) -> bool:
        return is_about_a_change(self.ask)


def cards_of(health: Health, shown: Iterable[Ask]) -> list[AskCard]:
    on_their_way = asks.replies_on_their_way(health.profile)
    cards = []
    for ask in shown:
        replies = ["" if ask.id in health.waiting_asks else "approve"]
        replies += (reply.kind for reply in on_their_way if ask.id.startswith(reply.ask))
        cards.append(AskCard(ask, preview_of(health.profile, ask, with_its_diff=False), replies[-1]))
    return cards
