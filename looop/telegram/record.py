"""All that the chat remembers, in one file, so that a tap spends its card and commits to its request in one write."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from looop.host import files
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.requests import ChangeTask, Respond
from looop.model.waiting import Wait
from looop.store import records
from looop.store.profile import Profile
from looop.telegram.cards import Button
from looop.telegram.text import Text

MAX_NOTES = 50


@dataclass(kw_only=True)
class Card:
    key: str
    """Of its subject."""
    name: str
    message_id: int
    text: Text
    buttons: dict[str, Button]
    """By their data, which is random."""
    typed: Respond | ChangeTask | None
    prompt_id: int | None = None
    """The message that asks for typed words. A reply to it counts as one to the card."""
    wants_a_prompt: bool = False
    request: str | None = None
    """The file name of the request that has spent it."""


@frozen
class Note:
    """A message that is yet to be sent."""

    text: Text
    reply_to: int | None = None
    silent: bool = False


@frozen
class Closing:
    """A card that is yet to lose its buttons, with the text that it then has."""

    message_id: int
    text: Text


@dataclass
class Record:
    offset: int = 0
    """Updates before this have been handled, and Telegram may not know it yet."""
    cards: list[Card] = field(default_factory=list)
    closings: list[Closing] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    asked_for: int = 0
    """How many more cards the person has asked for, beyond the usual number."""
    announced: int = 0
    """How many they know to be waiting without a card."""
    no_announcement: Wait = field(default=Wait(0, 0))
    no_sending: Wait = field(default=Wait(0, 0))
    """Telegram's rate limit outlasts a restart."""

    @classmethod
    def read(cls, profile: Profile) -> Self:
        """If it is damaged, the old buttons are dead, and what still waits gets a new card."""
        with suppress(BadInput):
            return records.load(cls, _path(profile)) or cls()
        return cls()

    def save(self, profile: Profile) -> None:
        files.write(_path(profile), records.dump(self))

    def note(self, text: Text, reply_to: int | None = None, *, silent: bool = False) -> None:
        self.notes = [*self.notes, Note(text, reply_to, silent)][-MAX_NOTES:]

    def close(self, card: Card, own_words: str) -> None:
        self.cards.remove(card)
        self.closings.append(Closing(card.message_id, card.text.copy().paragraph().bold(own_words)))


def _path(profile: Profile) -> Path:
    return profile.chat / "record.json"
