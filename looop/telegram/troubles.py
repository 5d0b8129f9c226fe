"""What a failure of the chat means for the person, and how long it is left alone."""

from looop.model.troubles import Trouble
from looop.model.waiting import DAY_S, MINUTE_S, Wait
from looop.store import chat
from looop.store.profile import Profile
from looop.telegram.api import ApiError

SECOND_POLLER = "telegram:poller"
SECOND_POLLER_FOR_S = 5 * MINUTE_S
"""Two pollers take turns to win, so one good poll does not show that the other has gone."""


def trouble_of(error: ApiError) -> Trouble:
    status = error.status
    if status in (401, 404):
        fix = f"get its token from @BotFather; then {chat.PAIR_AGAIN}"
        return Trouble("telegram:token", "Telegram does not accept the bot's token", fix)
    if status == 409 and "webhook" in str(error).lower():
        fix = "remove it with the Bot API's deleteWebhook, or give looop a bot of its own"
        return Trouble("telegram:webhook", "Telegram sends the bot's taps and replies to a webhook, not to looop", fix)
    if status == 409:
        fix = "stop that program, or give looop a bot of its own"
        return Trouble(SECOND_POLLER, "Telegram: another program collects the same bot's taps and replies", fix)
    if status in (400, 403):
        fix = "open the chat with the bot, unblock it and send /start"
        return Trouble("telegram:refused", f"Telegram does not let the bot write to you: {error}", fix)
    fix = "it is tried again; nothing else waits for it"
    return Trouble("telegram", f"Telegram: {error}", fix, alerts=False)


class Line:
    """One direction of the chat: whether it fails, and when it may be tried again."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._fails = 0
        self._stays = Wait(0, 0)
        self.hold = Wait(0, 0)
        self.trouble: Trouble | None = None

    @property
    def is_open(self) -> bool:
        return not self.hold.holds(self._profile.clock())

    def failed(self, error: ApiError) -> None:
        now = self._profile.clock()
        self._fails += 1
        wait_s = min(2.0 ** min(self._fails, 10), MINUTE_S)
        if error.retry_after_s > 0:
            wait_s = min(error.retry_after_s, DAY_S)
        self.hold = Wait(now, now + wait_s)
        self.trouble = trouble_of(error)
        if self.trouble.key == SECOND_POLLER:
            self._stays = Wait(now, now + SECOND_POLLER_FOR_S)

    def worked(self) -> None:
        if not self._stays.holds(self._profile.clock()):
            self._fails, self.trouble = 0, None
