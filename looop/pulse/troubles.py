"""The troubles that can be read from the profile's files."""

from collections.abc import Iterator

from looop.host import files
from looop.model.settings import Settings
from looop.model.state import State
from looop.model.text import plural, usd
from looop.model.troubles import Trouble, troubles_in
from looop.model.waiting import local_day
from looop.store import allowances, chat, fleet, landings, outbox, syncs
from looop.store.ledger import Ledger
from looop.store.profile import Profile


def stored_troubles(
    profile: Profile, state: State, settings: Settings, ledger: Ledger, damaged_asks: list[str]
) -> Iterator[Trouble]:
    now = profile.clock()
    yield from troubles_in(state, settings, allowances.budget_for(profile, ledger, settings, settings.runner), now)
    yield from fleet.troubles(profile)
    yield from fleet.troubles_of_retries(profile)
    yield from landings.troubles(profile)
    yield from syncs.troubles(profile, settings)
    yield from chat.troubles(profile)
    for message in damaged_asks[:1]:
        yield Trouble("ask", message, "delete the file; `looop task revise` lets a task that asked go on")
    if error := outbox.delivery_error(profile):
        yield Trouble("notify", f"alerts cannot be delivered: {error}", "they are tried again", alerts=False)
    if damaged := files.names_in(profile.damaged):
        message = (
            f"{plural(len(damaged), 'damaged state file')} set aside in {profile.damaged}: {', '.join(damaged[:5])}"
        )
        yield Trouble("damaged", message, "the journal says what was wrong; empty that folder to clear this")
    if lost := ledger.totals().lost.get(str(local_day(now))):
        yield Trouble("ledger", f"{profile.ledger}: rows for {usd(lost)} have gone; they still count today")
