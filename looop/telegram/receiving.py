"""What the person's taps and words do, and what came of them. It changes the record, and never speaks to Telegram."""

from dataclasses import replace

from looop.model.frozen import frozen
from looop.model.requests import Reply
from looop.model.text import printable
from looop.store import requests
from looop.store.chat import Pairing
from looop.store.profile import Profile
from looop.telegram.cards import ChatRequest
from looop.telegram.record import Card, Record
from looop.telegram.sending import MAX_OPEN_CARDS
from looop.telegram.text import Text, clipped
from looop.telegram.updates import Message, Tap, User
from looop.telegram.waiting import Waiting

_HELP = (
    "Nothing was done. To answer a question or revise a task, reply to its message. /more shows what else is waiting."
)


@frozen
class Receiver:
    profile: Profile
    pairing: Pairing
    record: Record
    waiting: Waiting

    def is_the_persons(self, sender: User | None, message: Message | None) -> bool:
        if sender is None or message is None:
            return False
        return sender.id == self.pairing.user_id and message.is_in_private_with(sender)

    def take_tap(self, tap: Tap) -> str:
        """Returns the few words that pop up for it."""
        card = self._live_card(tap.message)
        if card is None or tap.data not in card.buttons:
            return "This button no longer works."
        button = card.buttons[tap.data]
        if button.request:
            self._spend(card, button.request)
            return "Sent to looop."
        card.wants_a_prompt = card.prompt_id is None
        return "Type it as a reply."

    def take_message(self, message: Message) -> None:
        words = message.text.strip()
        if words == "/more":
            self._ask_for_more()
        elif words == "/start":
            self.record.note(Text("This chat is paired with looop. /more shows what else is waiting."))
        elif message.reply_to_message is None:
            self.record.note(Text(_HELP), message.message_id)
        elif why_not := self._take_reply(message.reply_to_message, words):
            self.record.note(Text(f"Nothing was done: {why_not}."), message.message_id)

    def release_requests(self) -> None:
        """Only once the record is saved."""
        for card in self.record.cards:
            if card.request:
                requests.release(self.profile.requests / card.request)

    def close_what_is_over(self) -> bool:
        """Whether there was any."""
        waiting, before = self.waiting.now(), len(self.record.cards)
        for card in list(self.record.cards):
            if card.request:
                self._close_if_answered(card, card.request)
            elif card.key not in waiting:
                self.record.close(card, "Settled elsewhere.")
        return len(self.record.cards) < before

    def _live_card(self, message: Message | None) -> Card | None:
        for card in self.record.cards:
            if message and message.message_id in (card.message_id, card.prompt_id):
                is_live = card.request is None and card.key in self.waiting.now()
                return card if is_live else None
        return None

    def _take_reply(self, replied_to: Message, words: str) -> str:
        """Returns why it did nothing."""
        card = self._live_card(replied_to)
        if card is None:
            return "that message does not wait for a reply"
        if card.typed is None:
            return "that message takes only its buttons"
        if not words:
            return "looop reads only text"
        self._spend(card, replace(card.typed, text=words))
        return ""

    def _spend(self, card: Card, request: ChatRequest) -> None:
        card.request = requests.prepare(self.profile, request, f"{self.pairing.account} on Telegram").name

    def _ask_for_more(self) -> None:
        without_a_card = self.waiting.now().keys() - {card.key for card in self.record.cards}
        self.record.asked_for = min(len(without_a_card), MAX_OPEN_CARDS)
        if not without_a_card:
            self.record.note(Text("Nothing else is waiting."))

    def _close_if_answered(self, card: Card, request: str) -> None:
        """The reply is one of several changes in a commit. Until all are made, its subject may seem to wait still."""
        path = self.profile.requests / request
        if path.exists() or self.profile.commit.exists():
            return
        reply = requests.read_reply(path)
        self.record.close(card, _last_line(reply))
        self.record.note(_outcome(reply), card.message_id, silent=bool(reply and reply.ok))


def _last_line(reply: Reply | None) -> str:
    if reply and not reply.ok:
        return "Refused."
    return "Settled here."


def _outcome(reply: Reply | None) -> Text:
    if reply is None:  # Replies are kept for an hour.
        return Text("looop has dealt with this. What came of it is in ").code("looop journal")
    return Text().block("Done" if reply.ok else "Nothing was done", clipped(printable(reply.message), 1_000))
