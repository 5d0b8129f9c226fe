"""A confined worker's own home for its CLI. Copies go in, with stand-ins for keys, and nothing is ever read back."""

import json
from contextlib import suppress
from pathlib import Path

from looop.host import files
from looop.runners.kinds import KINDS
from looop.runners.logins import Login
from looop.supervisor.turn import Turn


class AgentHome:
    def __init__(self, turn: Turn, login: Login) -> None:
        self._turn, self._login = turn, login
        self._home = KINDS[turn.agent.kind].home if turn.job.confined else None
        self._copied: object = None

    @property
    def inside(self) -> Path | None:
        """Where the sandbox shows it."""
        return self._turn.profile.home / self._home.folder if self._home else None

    def prepare(self) -> None:
        if self._home:
            files.make_folder(self._turn.folder.agent)
            for name, settings in self._login.settings.items():
                self._copy(name, settings)
            self.follow_the_login()

    def follow_the_login(self) -> None:
        """A refresh elsewhere has spent the token that the worker has."""
        if self._home and (stored := self._login.subscription.read()) and stored != self._copied:
            with suppress(OSError):
                self._copy(self._home.login, stored)
                self._copied = stored

    def leave(self) -> None:
        """No copy of the login stays behind in the profile."""
        if not self._home:
            return
        for name in (self._home.login, *self._login.settings):
            with suppress(OSError):
                (self._turn.folder.agent / name).unlink()

    def _copy(self, name: str, document: object) -> None:
        files.write(self._turn.folder.agent / name, json.dumps(self._login.hidden(document)), sync=False)
