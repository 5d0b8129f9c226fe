"""What an agent needs to reach its model, from the person's variables and files, with a stand-in for each API key."""

import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from looop.gateway.keys import Key, Keys
from looop.gateway.subscription import Subscription
from looop.host import files, process
from looop.model.errors import LooopError
from looop.model.hosts import base_urls_in
from looop.model.text import digest, one_line
from looop.runners.base import KeyCommand
from looop.runners.documents import merged, read_document
from looop.runners.kinds import KINDS
from looop.runners.providers import hosts_of, provider_named
from looop.store.profile import Profile

KEY_LASTS_S = 5 * 60
KEY_COMMAND_TIMEOUT_S = 30

_LIKE_A_KEY = re.compile(r"\w+_(API_KEY|API_TOKEN|AUTH_TOKEN)")
_HOLDS_A_KEY = re.compile(r"(?i).*api[-_]?key|key|auth_?token|authorization")
_NAMES_A_VARIABLE = re.compile(r"\{env:(\w+)}|\$\{?(\w+)}?")
_KEY_IN_ARGUMENT = re.compile(r"""(?<=experimental_bearer_token=")[^"]+|(?<=^--api-key=).+""")
_OF_A_SUBSCRIPTION = "sk-ant-oat"


class Login:
    def __init__(
        self, profile: Profile, kind: str, model: str | None, args: Sequence[str], variables: Mapping[str, str]
    ) -> None:
        """Reading it runs nothing. Raises BadInput if one of the CLI's files cannot be read."""
        self._profile, self._kind, self._model, self._args = profile, KINDS[kind], model, args
        home = self._kind.home
        self.folder = Path(profile.environ.get(home.variable or "") or profile.home / home.folder) if home else None
        self._given = variables
        self.variables: dict[str, str | KeyCommand] = dict(variables)
        self.settings: dict[str, Any] = {}
        path = self.folder / home.login if home and self.folder else None
        self.subscription = Subscription(path, profile.keys / f"login-{digest(str(path))[:12]}.lock")
        self.stored = self.subscription.read() or {}
        if home and self.folder:
            self.variables = home.variables_of(self.folder, profile.home) | self.variables
            self._read_settings(home.settings)
        self.subscription.tokens |= {value for name, value in self._texts.items() if _is_a_token(name, value)}
        self.keys = Keys()
        self._stand_ins: dict[object, str] = {}

    @cached_property
    def own_servers(self) -> list[str]:
        lines = [*self._args, *(f"{name}={value}" for name, value in self._texts.items()), json.dumps(self.settings)]
        return base_urls_in("\n".join(lines))

    @cached_property
    def named_provider(self) -> str | None:
        """For a CLI that speaks to many: the one that its model or its settings name, in its own words."""
        if len(self._kind.providers) == 1 or not self._kind.home:
            return None
        defaults = [each.get("defaultProvider") or each.get("model") for each in self.settings.values()]
        flagged = [value for flag, value in zip(self._args, self._args[1:], strict=False) if flag == "--provider"]
        names = [*flagged, self._model if "/" in (self._model or "") else None, *defaults]
        return next((str(name).partition("/")[0] for name in names if name), None)

    @cached_property
    def hosts(self) -> list[str]:
        """With those of any other provider whose key the person has named, which a task may need for its own ends."""
        if self.named_provider:
            found = {provider_named(self.named_provider)}
        elif len(self._kind.providers) == 1:
            found = {*self._kind.providers}
        else:
            found = {*self._kind.providers, *map(provider_named, [*self.variables, *self.stored])}
        found |= {provider_named(name) for name in self._given if name.endswith("_API_KEY")}
        return [*(host for provider in sorted(filter(None, found)) for host in hosts_of(provider)), *self.own_servers]

    def hidden_variables(self, *, only_given: bool) -> dict[str, str]:
        """With `only_given`, without those that the CLI would find in its own files."""
        names = self._given if only_given else self.variables
        return {name: self._hidden_variable(name, self.variables[name]) for name in names}

    def hidden_arguments(self, argv: Sequence[str]) -> list[str]:
        def hide(key: str) -> str:
            return self._stand_in(key, None)

        pairs = zip(["", *argv], argv, strict=False)
        return [
            hide(word) if flag == "--api-key" else _KEY_IN_ARGUMENT.sub(lambda m: hide(m[0]), word)
            for flag, word in pairs
        ]

    def hidden(self, value: Any, place: tuple[str, ...] = ()) -> Any:
        """A copy of settings or of a login file."""
        if isinstance(value, dict):
            return {name: self.hidden(inner, (*place, name)) for name, inner in value.items()}
        is_a_header = place[-2:-1] == ("headers",) and re.search("(?i)key|auth|token", place[-1])
        if not (isinstance(value, str) and value and (is_a_header or _HOLDS_A_KEY.fullmatch(place[-1]))):
            return value
        if is_a_header:
            self.keys.headers.add(place[-1].lower())
        if _NAMES_A_VARIABLE.search(value) or value in self.variables or _is_a_token(place[-1], value):
            self.subscription.tokens |= {value} if _is_a_token(place[-1], value) else set()
            return value
        source: str | KeyCommand = KeyCommand(value[1:]) if value.startswith("!") else value
        if named := re.fullmatch(r"\{file:(.+)}", value):
            source = (files.read_text(self._profile.expand(named[1]), 64 * 1024) or "").strip()
        return self._stand_in(source, next(filter(None, map(provider_named, place)), None))

    @property
    def _texts(self) -> dict[str, str]:
        return {name: value for name, value in self.variables.items() if isinstance(value, str)}

    def _read_settings(self, wanted: Mapping[str, tuple[str, ...] | None]) -> None:
        assert self.folder is not None
        for name, keys in wanted.items():
            if document := read_document(self.folder / self._profile.expand(name)):
                copy = f"{Path(name).stem}.json"
                kept = {key: value for key, value in document.items() if keys is None or key in keys}
                self.settings[copy] = merged(self.settings.get(copy, {}), kept)

    def _hidden_variable(self, name: str, value: str | KeyCommand) -> str:
        if isinstance(value, str) and (not value or _is_a_token(name, value) or not self._is_a_models_key(name)):
            return value
        return self._stand_in(value, provider_named(name))

    def _is_a_models_key(self, name: str) -> bool:
        """A token for some other service, which the person has named for the worker's own use, is left alone."""
        if provider := provider_named(name):
            return not set(hosts_of(provider)).isdisjoint(self.hosts) or name not in self._given
        is_named = re.search(rf"\b{name}\b", "\n".join([*self._args, json.dumps(self.settings)]))
        has_no_other = self.own_servers and not any(map(provider_named, self.variables))
        return bool(_LIKE_A_KEY.fullmatch(name) and has_no_other) or bool(is_named and re.search("KEY|TOKEN", name))

    def _stand_in(self, source: str | KeyCommand, provider: str | None) -> str:
        if (source, provider) not in self._stand_ins:
            real = self._running(source) if isinstance(source, KeyCommand) else lambda: source
            hosts = [*hosts_of(provider), *self.own_servers] if provider else self.own_servers or self.hosts
            self._stand_ins[source, provider] = self.keys.add(Key(real, hosts))
        return self._stand_ins[source, provider]

    def _running(self, source: KeyCommand) -> Callable[[], str]:
        key, until = "", 0.0

        def real() -> str:
            nonlocal key, until
            if time.monotonic() > until:
                argv, profile = ["/bin/sh", "-c", source.command], self._profile
                ended = process.run(
                    process.Command(argv, profile.home, profile.environ, KEY_COMMAND_TIMEOUT_S, sweep=False)
                )
                if not (ended.ok and ended.stdout.strip()):
                    raise LooopError(f"no API key: `{one_line(source.command, 80)}` gave none ({ended.in_words})")
                key, until = ended.stdout.decode(errors="replace").strip(), time.monotonic() + KEY_LASTS_S
            return key

        return real


def _is_a_token(name: str, value: str) -> bool:
    """Of a subscription, which no third party may broker."""
    return name.endswith("OAUTH_TOKEN") or value.startswith(_OF_A_SUBSCRIPTION)
