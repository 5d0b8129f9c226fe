"""What the pulse, the commands and the chat's process share: the pairing, alerts on their way, and troubles."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, field
from pathlib import Path

from looop.host import files
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.troubles import Trouble
from looop.store import records
from looop.store.outbox import Alert
from looop.store.profile import Profile

MAX_WAITING_ALERTS = 200
PAIR_AGAIN = "`looop notify telegram --unpair`, and then `looop notify telegram`"


@frozen
class Pairing:
    _: KW_ONLY
    api: str
    """It is kept with the token, so that no edit of the settings can send the token elsewhere."""
    token: str = field(repr=False)
    bot: str
    user_id: int
    """Also the id of the user's private chat with the bot."""
    user_name: str

    @property
    def account(self) -> str:
        return f"{self.user_name} (id {self.user_id})"

    @property
    def in_words(self) -> str:
        return f"@{self.bot} is paired with {self.account}"


def is_paired(profile: Profile) -> bool:
    return profile.pairing.exists()


def read_pairing(profile: Profile) -> Pairing | None:
    try:
        return records.load(Pairing, profile.pairing)
    except BadInput as error:
        raise BadInput(f"{error}; {PAIR_AGAIN}") from None


def hand_over(profile: Profile, alert: Alert) -> None:
    files.write(profile.chat / "alerts" / f"{time.time_ns()}.json", records.dump(alert))
    for path in waiting_alerts(profile)[:-MAX_WAITING_ALERTS]:
        files.remove(path)


def waiting_alerts(profile: Profile) -> list[Path]:
    folder = profile.chat / "alerts"
    return [folder / name for name in files.names_in(folder)]


def troubles(profile: Profile) -> list[Trouble]:
    with suppress(BadInput):
        return records.load(list[Trouble], profile.chat_troubles) or []
    return []


def record_troubles(profile: Profile, found: Sequence[Trouble]) -> None:
    with suppress(OSError):
        if found:
            files.write(profile.chat_troubles, records.dump(found), sync=False)
        else:
            files.remove(profile.chat_troubles)
