"""Pairing one account with the profile by a one-time code, and ending that."""

import secrets
from collections.abc import Callable
from contextlib import closing, suppress

from looop.host import files
from looop.model.errors import BadInput, Refused
from looop.model.text import one_line
from looop.model.waiting import MINUTE_S, Wait
from looop.store import chat, records, requests
from looop.store.chat import Pairing
from looop.store.profile import Profile
from looop.telegram.api import ApiError, Bot
from looop.telegram.record import Record
from looop.telegram.text import Text
from looop.telegram.troubles import trouble_of
from looop.telegram.updates import Message, User

CODE_LIFE_S = 10 * MINUTE_S
CODE_LENGTH = 10
MAX_TRIES = 5
POLL_S = 10

_CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"
_WELCOME = "Paired with looop. Questions, approvals, ready tasks and alerts come here while its pulse runs."
_START_ANEW = "nothing was paired; run the command again for a new code"


def pair(profile: Profile, address: str, token: str, show_code: Callable[[str, str], None]) -> Pairing:
    """Waits for the code, which `show_code` is given after the bot's name. Until it comes, nothing is stored."""
    _require_a_bot_of_its_own(profile, token)
    with closing(Bot(address, token)) as bot:
        try:
            name = one_line(bot.me().username, 64)
            offset = _skip_old_updates(bot)
            code = "".join(secrets.choice(_CODE_LETTERS) for _ in range(CODE_LENGTH))
            life = Wait(profile.clock(), profile.clock() + CODE_LIFE_S)
            show_code(name, code)
            user, offset = _wait_for(profile, bot, code, life, offset)
        except ApiError as error:
            raise Refused(_in_words(error)) from None
        user_name = one_line(user.first_name, 64)
        pairing = Pairing(api=address, token=token, bot=name, user_id=user.id, user_name=user_name)
        with suppress(ApiError):
            bot.send(user.id, Text(_WELCOME))
    files.remove_tree(profile.chat)
    Record(offset=offset).save(profile)
    files.write(profile.pairing, records.dump(pairing))
    requests.ring(profile)
    return pairing


def unpair(profile: Profile) -> None:
    """The buttons are dead from here on, whether or not Telegram can be reached to remove them."""
    pairing = None
    with suppress(BadInput):
        pairing = chat.read_pairing(profile)
    files.remove(profile.pairing)
    with files.locked(profile.chat_lock):  # The chat's process holds it until it has ended.
        record = Record.read(profile)
        for card in list(record.cards):
            if card.request:
                requests.release(profile.requests / card.request)
            record.close(card, "This chat is no longer paired.")
        files.remove_tree(profile.chat)
    if pairing:
        _remove_buttons(pairing, record)


def _remove_buttons(pairing: Pairing, record: Record) -> None:
    with suppress(BadInput), closing(Bot(pairing.api, pairing.token)) as bot:
        for each in record.closings:
            try:
                bot.rewrite(pairing.user_id, each.message_id, each.text)
            except ApiError as error:
                if not error.is_about_the_message:
                    return


def _require_a_bot_of_its_own(profile: Profile, token: str) -> None:
    for path in profile.keys.glob("telegram-*.json"):
        with suppress(BadInput):
            other = records.load(Pairing, path)
            if other and other.token.partition(":")[0] == token.partition(":")[0]:
                raise Refused(
                    f"@{other.bot} is paired with another profile, and a bot can serve only one;"
                    f" unpair that profile, or delete {path} if it is gone"
                )


def _skip_old_updates(bot: Bot) -> int:
    """What was sent before there was a code is no try at it. An offset of -1 has Telegram forget all but the last."""
    last = bot.updates(-1, 0)
    return last[-1].update_id + 1 if last else 0


def _wait_for(profile: Profile, bot: Bot, code: str, life: Wait, offset: int) -> tuple[User, int]:
    """Returns who sent it, and the offset after their message."""
    tries = 0
    while True:
        updates = bot.updates(offset, POLL_S)
        if not life.holds(profile.clock()):
            raise Refused(f"the code has expired, so {_START_ANEW}")
        for update in updates:
            offset, message = update.update_id + 1, update.message
            if not (message and message.sender and _guess_in(message)):
                continue
            is_right = secrets.compare_digest(_guess_in(message).encode(errors="replace"), code.encode())
            if not message.is_in_private_with(message.sender):
                if is_right:
                    raise Refused(f"the code was sent to a group, where others can read it, so {_START_ANEW}")
                continue
            if is_right:
                return message.sender, offset
            tries += 1
            if tries == MAX_TRIES:
                raise Refused(f"the bot was sent {MAX_TRIES} wrong codes, so {_START_ANEW}")


def _guess_in(message: Message) -> str:
    """The link sends `/start CODE`. A bare `/start`, with which every chat begins, is no guess."""
    words = [word for word in message.text.split() if not word.startswith("/start")]
    return "".join(words).upper()


def _in_words(error: ApiError) -> str:
    if error.status in (401, 404):
        return "Telegram does not accept that token; @BotFather shows a bot's under /mybots"
    if error.status == 409:
        trouble = trouble_of(error)
        return f"{trouble.message}; {trouble.fix}"
    return f"nothing was paired: {error}"
