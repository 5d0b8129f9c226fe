"""The chat's process. The pulse starts it, and it ends with that pulse or with the pairing."""

import os
import queue
import sys
import threading
import time
from contextlib import suppress

from looop.host import files
from looop.model.errors import LooopError, cause_of
from looop.store import chat
from looop.store.chat import Pairing
from looop.store.profile import Profile
from looop.telegram.api import ApiError, Bot
from looop.telegram.conversation import Conversation
from looop.telegram.updates import Update

POLL_S = 25
LOOK_EVERY_S = 0.5
SEND_EVERY_S = 1.0
"""What Telegram asks of a bot in one chat."""


def main(pulse_pid: int) -> None:
    profile = Profile.locate(None, os.environ)
    with files.locked(profile.chat_lock, while_waiting=lambda: _end_if_orphaned(pulse_pid)):
        pairing = chat.read_pairing(profile)
        if pairing:
            threading.Thread(target=_watch, args=(profile, pairing, pulse_pid), daemon=True).start()
            _converse(Conversation(profile, pairing, Bot(pairing.api, pairing.token)))


def _converse(conversation: Conversation) -> None:
    """A poll waits in a thread. The next begins only once its updates are on disk, as it has Telegram forget them."""
    polls: queue.SimpleQueue[list[Update] | ApiError] = queue.SimpleQueue()
    is_polling = False
    while True:
        if conversation.may_poll and not is_polling:
            threading.Thread(target=lambda: polls.put(conversation.poll(POLL_S)), daemon=True).start()
            is_polling = True
        pause_s = SEND_EVERY_S if conversation.send() else LOOK_EVERY_S
        pause_ends = time.monotonic() + pause_s
        with suppress(queue.Empty):
            conversation.receive(polls.get(timeout=pause_s))
            is_polling = False
        time.sleep(max(pause_ends - time.monotonic(), 0))


def _watch(profile: Profile, pairing: Pairing, pulse_pid: int) -> None:
    """Ends the process even in the middle of a call to Telegram."""
    with suppress(LooopError):
        while chat.read_pairing(profile) == pairing:
            _end_if_orphaned(pulse_pid)
            time.sleep(LOOK_EVERY_S)
    os._exit(0)


def _end_if_orphaned(pulse_pid: int) -> None:
    if os.getppid() != pulse_pid:
        os._exit(0)


def _end_with_the_thread(failure: threading.ExceptHookArgs) -> None:
    threading.__excepthook__(failure)
    os._exit(1)


if __name__ == "__main__":
    threading.excepthook = _end_with_the_thread
    try:
        main(int(sys.argv[1]))
    except (LooopError, OSError) as error:
        sys.exit(cause_of(error))
