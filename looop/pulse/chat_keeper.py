"""Keeps the chat's process alive while an account is paired. The pulse itself never speaks to Telegram."""

import os
import subprocess
from contextlib import suppress

from looop.host import process
from looop.model.errors import cause_of
from looop.model.troubles import Trouble
from looop.model.waiting import MINUTE_S, Wait
from looop.store import chat
from looop.store.profile import Profile

STOP_WITHIN_S = 2


class ChatKeeper:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._child: subprocess.Popen[bytes] | None = None
        self._probation = Wait(0, 0)
        """Follows a failure."""
        self._hold = Wait(0, 0)

    def keep(self) -> None:
        if self._child:
            code = self._child.poll()
            if code is None:
                return
            self._child = None
            if code != 0:
                self._note_failure(f"it ended with code {code}")
        if chat.is_paired(self._profile) and not self._hold.holds(self._profile.clock()):
            self._start()

    def close(self) -> None:
        """The process loses nothing by being killed. It also ends by itself when the pulse is gone."""
        if self._child:
            self._child.kill()
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(STOP_WITHIN_S)

    def _start(self) -> None:
        profile = self._profile
        try:
            argv = process.python("looop.telegram.main", str(os.getpid()))
            self._child = process.detach(argv, profile.user_env, profile.chat_log)
        except OSError as error:
            self._note_failure(cause_of(error))

    def _note_failure(self, cause: str) -> None:
        """The first failure is made good at once. One that soon follows it is a trouble, and waits a minute."""
        profile, now = self._profile, self._profile.clock()
        if self._probation.holds(now):
            self._hold = Wait(now, now + MINUTE_S)
            fix = f"see {profile.chat_log}; it is started again each minute"
            chat.record_troubles(profile, [Trouble("telegram", f"Telegram: its process keeps failing: {cause}", fix)])
        self._probation = Wait(now, now + 2 * MINUTE_S)
