"""The chat with the paired account, a step at a time. It may be killed between any two lines, and loses no reply."""

from looop.store import chat
from looop.store.chat import Pairing
from looop.store.profile import Profile
from looop.telegram.api import ApiError, Bot
from looop.telegram.receiving import Receiver
from looop.telegram.record import Record
from looop.telegram.sending import Sender
from looop.telegram.troubles import Line
from looop.telegram.updates import Update
from looop.telegram.waiting import Waiting


class Conversation:
    """Any error but the Bot API's is raised, and must end it: its record may then be ahead of the one on disk."""

    def __init__(self, profile: Profile, pairing: Pairing, bot: Bot) -> None:
        self._profile, self._bot = profile, bot
        self._record = record = Record.read(profile)
        waiting = Waiting(profile)
        self._receiver = Receiver(profile, pairing, record, waiting)
        self._sender = Sender(profile, bot, pairing.user_id, record, waiting)
        self._incoming, self._outgoing = Line(profile), Line(profile)
        self._outgoing.hold = record.no_sending
        self._incoming.trouble = next(iter(chat.troubles(profile)), None)  # It is not over until a poll shows that.
        self._receiver.release_requests()

    @property
    def may_poll(self) -> bool:
        return self._incoming.is_open

    def poll(self, wait_s: int) -> list[Update] | ApiError:
        """The one method that another thread may call."""
        try:
            return self._bot.updates(self._record.offset, wait_s)
        except ApiError as error:
            return error

    def receive(self, polled: list[Update] | ApiError) -> None:
        if isinstance(polled, ApiError):
            self._incoming.failed(polled)
        else:
            self._incoming.worked()
            self._forget_the_offset()
            for update in polled:
                self._take(update)
        self._record_troubles()

    def send(self) -> bool:
        """Whether it sent anything."""
        if self._receiver.close_what_is_over():
            self._record.save(self._profile)
        if not self._outgoing.is_open:
            return False
        try:
            has_sent = self._sender.send_next()
        except ApiError as error:
            self._hold_back(error)
            return False
        if has_sent:
            self._record.save(self._profile)
        self._outgoing.worked()
        self._record_troubles()
        return has_sent

    def _take(self, update: Update) -> None:
        """A stranger gets no answer of any kind."""
        receiver, tap, message = self._receiver, update.tap, update.message
        self._record.offset = update.update_id + 1
        if tap and receiver.is_the_persons(tap.sender, tap.message):
            words = receiver.take_tap(tap)
            self._commit()
            self._acknowledge(tap.id, words)
        elif message and receiver.is_the_persons(message.sender, message):
            receiver.take_message(message)
            self._commit()

    def _commit(self) -> None:
        self._record.save(self._profile)
        self._receiver.release_requests()

    def _acknowledge(self, tap_id: str, words: str) -> None:
        """Telegram refuses this for a tap of some seconds ago, which counts all the same."""
        if not self._outgoing.is_open:
            return
        try:
            self._bot.acknowledge(tap_id, words)
        except ApiError as error:
            if error.retry_after_s:
                self._hold_back(error)

    def _forget_the_offset(self) -> None:
        """Once Telegram has had it. After a quiet week, ids start anew at random, and may be lower."""
        if self._record.offset:
            self._record.offset = 0
            self._record.save(self._profile)

    def _hold_back(self, error: ApiError) -> None:
        self._outgoing.failed(error)
        if error.retry_after_s:
            self._record.no_sending = self._outgoing.hold
            self._record.save(self._profile)
        self._record_troubles()

    def _record_troubles(self) -> None:
        both = (self._incoming.trouble, self._outgoing.trouble)
        troubles = list({trouble.key: trouble for trouble in both if trouble}.values())
        if troubles != chat.troubles(self._profile):
            chat.record_troubles(self._profile, troubles)
