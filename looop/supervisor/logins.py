"""A confined worker's copy of its runner's login and provider settings.

Refreshing a subscription's token spends the old one, so a refresh on either side is copied to the other. Only tokens
and their times are ever copied back: a login file can also name a command to run, or a server to trust.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from looop.host import files
from looop.model.errors import BadInput
from looop.model.hosts import base_urls_in
from looop.model.text import parse_json
from looop.runners.kinds import KINDS
from looop.supervisor.turn import Turn

MAX_BYTES = 256 * 1024

_TOKEN_KEY = re.compile(r"(access|refresh|id)(_?token)?|.*expir\w*|last_refresh", re.IGNORECASE)
_TOKEN = re.compile(r"[\w.+/=~:-]{1,16384}", re.ASCII)


@dataclass(frozen=True)
class LoginCopy:
    """Where the worker's copy goes inside the sandbox, and the model hosts that its settings name."""

    inside: Path
    hosts: list[str]


class AgentHome:
    def __init__(self, turn: Turn) -> None:
        self._turn, self._home = turn, KINDS[turn.agent.kind].home
        self._users: Path | None = None
        if home := self._home:
            self._users = Path(turn.profile.environ.get(home.variable or "") or turn.profile.home / home.folder)
        self._synced: tuple[Any, Any] = (None, None)

    @property
    def folder(self) -> Path | None:
        """Where the agent keeps its conversations."""
        folder = self._turn.folder.agent if self._turn.job.confined else self._users
        return folder and folder.resolve()

    def prepare(self) -> LoginCopy | None:
        if not (self._home and self._users and self._turn.job.confined):
            return None
        own, copied = self._turn.folder.agent, []
        files.make_folder(own)
        for name, keys in self._home.settings.items():
            if isinstance(settings := _read(self._users / self._turn.profile.expand(name), follow=True), dict):
                copied.append(json.dumps({key: settings[key] for key in keys or settings if key in settings}))
                files.write(own / Path(name).name, copied[-1], sync=False)
        self.sync_login()
        return LoginCopy(self._turn.profile.home / self._home.folder, base_urls_in("\n".join(copied)))

    def sync_login(self) -> None:
        if not (self._home and self._users and self._turn.job.confined):
            return
        users_file, copy_file = self._users / self._home.login, self._turn.folder.agent / self._home.login
        users, copy = _read(users_file, follow=True), _read(copy_file, follow=False)
        with suppress(OSError):
            if users is not None and users != self._synced[0]:
                files.write(copy_file, json.dumps(copy := users), sync=False)
            elif None not in (users, copy) and copy != self._synced[1] and (fresh := refreshed(users, copy)) != users:
                files.write(users_file.resolve(), json.dumps(users := fresh, indent=2))
            self._synced = users or self._synced[0], copy

    def leave(self) -> None:
        """No copy of the login stays behind in the profile."""
        self.sync_login()
        if self._home and self._turn.job.confined:
            for name in (self._home.login, *self._home.settings):
                with suppress(OSError):
                    (self._turn.folder.agent / Path(name).name).unlink()


def refreshed(users: Any, copy: Any, key: str = "") -> Any:
    """The user's login, with the tokens and times that the copy has changed, and nothing else of the copy's."""
    if isinstance(users, dict) and isinstance(copy, dict):
        return {name: refreshed(value, copy.get(name), name) for name, value in users.items()}
    is_token = type(copy) is type(users) and isinstance(copy, str | int | float) and _TOKEN.fullmatch(str(copy))
    return copy if is_token and _TOKEN_KEY.fullmatch(key) else users


def _read(path: Path, *, follow: bool) -> Any:
    with suppress(BadInput, ValueError):
        return parse_json(files.read_text(path, MAX_BYTES, follow=follow) or "")
    return None
