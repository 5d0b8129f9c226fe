"""What the chat sends next. It is one message at a time, and only so many cards are open at once."""

import secrets
from collections import Counter
from contextlib import suppress
from pathlib import Path

from looop.alerts.targets import TITLES
from looop.host import files
from looop.model.errors import BadInput, LooopError
from looop.model.requests import ChangeTask
from looop.model.text import printable
from looop.model.waiting import MINUTE_S, Wait
from looop.store import chat, records
from looop.store.outbox import Alert
from looop.store.profile import Profile
from looop.telegram.api import ApiError, Bot, keyboard
from looop.telegram.cards import Button, Draft, bare_draft, draft_of
from looop.telegram.layout import File
from looop.telegram.record import Card, Note, Record
from looop.telegram.text import MAX_UNITS, Text, clipped, units
from looop.telegram.waiting import Subject, Waiting

MAX_OPEN_CARDS = 10
"""Of asks, and as many again of tasks, so that a flood of one kind does not hide the other."""
MAX_ALERTS_IN_A_MESSAGE = 20
ANNOUNCE_EVERY_S = 10 * MINUTE_S
ROOM_FOR_A_LABEL = 40


class Sender:
    def __init__(self, profile: Profile, bot: Bot, chat_id: int, record: Record, waiting: Waiting) -> None:
        self._profile, self._bot, self._chat_id = profile, bot, chat_id
        self._record, self._waiting = record, waiting
        self._files_sent: list[File] = []
        """For the card that is being sent, which a rate limit may part from them."""

    def send_next(self) -> bool:
        """Whether there was anything. What the person is waiting to see goes first."""
        return (
            self._send_a_prompt()
            or self._send_a_note()
            or self._close_a_card()
            or self._send_alerts()
            or self._send_a_card()
            or self._announce_the_rest()
        )

    def _send_a_prompt(self) -> bool:
        card = next((card for card in self._record.cards if card.wants_a_prompt), None)
        if card is None:
            return False
        words = "What should change in " if isinstance(card.typed, ChangeTask) else "What is your answer to "
        text = Text(words).code(card.name).say("?")
        card.prompt_id = self._bot.send(self._chat_id, text, markup={"force_reply": True}, reply_to=card.message_id)
        card.wants_a_prompt = False
        return True

    def _send_a_note(self) -> bool:
        if not self._record.notes:
            return False
        self._say(self._record.notes[0])
        del self._record.notes[0]
        return True

    def _close_a_card(self) -> bool:
        if not self._record.closings:
            return False
        closing = self._record.closings[0]
        try:
            self._bot.rewrite(self._chat_id, closing.message_id, closing.text)
        except ApiError as error:
            if not error.is_about_the_message:  # It may be deleted, or be so already.
                raise
        del self._record.closings[0]
        return True

    def _send_alerts(self) -> bool:
        """Those that have piled up share a message."""
        text, taken = Text(), []
        for path in chat.waiting_alerts(self._profile)[:MAX_ALERTS_IN_A_MESSAGE]:
            alert = _alert_in(path)
            message = clipped(printable(alert.message), MAX_UNITS - ROOM_FOR_A_LABEL)
            if text.size + ROOM_FOR_A_LABEL + units(message) > MAX_UNITS:
                break
            text.block(TITLES[alert.kind], message)
            taken.append(path)
        if text.content:
            self._say(Note(text))
        for path in taken:
            files.remove(path)
        return bool(taken)

    def _send_a_card(self) -> bool:
        record, without_a_card = self._record, self._without_a_card()
        open_cards = Counter(_kind_of(card.key) for card in record.cards)
        record.asked_for = min(record.asked_for, len(without_a_card))
        for key, subject in without_a_card.items():
            if record.asked_for or open_cards[_kind_of(key)] < MAX_OPEN_CARDS:
                record.cards.append(self._post(key, subject))
                record.asked_for = max(record.asked_for - 1, 0)
                return True
        return False

    def _announce_the_rest(self) -> bool:
        record, now = self._record, self._profile.clock()
        count = len(self._without_a_card())
        record.announced = min(record.announced, count)
        if count == record.announced or record.no_announcement.holds(now):
            return False
        text = Text().bold(f"Waiting behind these: {count:,}.")
        self._bot.send(self._chat_id, text.say(" They come as you settle these, or ten at a time with /more."))
        record.announced = count
        record.no_announcement = Wait(now, now + ANNOUNCE_EVERY_S)
        return True

    def _say(self, note: Note) -> None:
        """One that Telegram will never take must not block those behind it."""
        try:
            self._bot.send(self._chat_id, note.text, reply_to=note.reply_to, silent=note.silent)
        except ApiError as error:
            if not error.is_about_the_message:
                raise
            self._bot.send(self._chat_id, Text("A message cannot be shown here. See ").code("looop status"))

    def _without_a_card(self) -> dict[str, Subject]:
        shown = {card.key for card in self._record.cards}
        return {key: subject for key, subject in self._waiting.now().items() if key not in shown}

    def _post(self, key: str, subject: Subject) -> Card:
        try:
            draft = draft_of(self._profile, subject)
        except (LooopError, OSError):
            draft = bare_draft(subject)
        try:
            card = self._post_draft(key, subject, draft)
        except ApiError as error:
            if not error.is_about_the_message:
                raise
            card = self._post_draft(key, subject, bare_draft(subject))
        self._files_sent = []
        return card

    def _post_draft(self, key: str, subject: Subject, draft: Draft) -> Card:
        """The files go first, so that there is no button for what has not arrived."""
        for file in draft.files:
            if file not in self._files_sent:
                self._bot.send_file(self._chat_id, file.name, file.content)
                self._files_sent.append(file)
        buttons: dict[str, Button] = {}
        rows = []
        for row in draft.rows:
            named = {secrets.token_urlsafe(16): button for button in row}
            rows.append([(button.label, data) for data, button in named.items()])
            buttons |= named
        message_id = self._bot.send(self._chat_id, draft.text, markup=keyboard(rows))
        return Card(
            key=key, name=subject.id, message_id=message_id, text=draft.text, buttons=buttons, typed=draft.typed
        )


def _kind_of(key: str) -> str:
    return key.partition(" ")[0]


def _alert_in(path: Path) -> Alert:
    with suppress(BadInput):
        if alert := records.load(Alert, path):
            return alert
    return Alert("trouble", f"an alert was lost before it could be sent: {path.name}")
