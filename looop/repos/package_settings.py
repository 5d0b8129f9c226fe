"""The person's settings for pip, npm and the like, as a set-up sees them.

Without their private index, a set-up would fetch a stranger's package of the same name.
"""

import netrc
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from looop.host import files
from looop.host.bubblewrap import Mount
from looop.model.frozen import frozen
from looop.model.hosts import entry_for
from looop.model.text import canonical, digest
from looop.store.profile import Profile

MAX_FILE_BYTES = 1024 * 1024

_IN_HOME = (".pip/pip.conf", ".npmrc", ".yarnrc", ".yarnrc.yml", ".cargo/config.toml", ".cargo/config", ".bunfig.toml")
_IN_CONFIG = ("pip/pip.conf", "uv/uv.toml", "pypoetry/config.toml", "pnpm/rc", "go/env")
_ONLY_CREDENTIALS = (".config/pypoetry/auth.toml", ".cargo/credentials.toml", ".netrc")
_FOR_RUNNING = (".npmrc", ".config/pnpm/rc")
_OF_THE_SYSTEM = ("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/uv/uv.toml", "/etc/npmrc", "/usr/etc/npmrc")
_NAMED_BY = {
    "PIP_CONFIG_FILE": ".config/pip/pip.conf",
    "UV_CONFIG_FILE": ".config/uv/uv.toml",
    "NPM_CONFIG_USERCONFIG": ".npmrc",
    "npm_config_userconfig": ".npmrc",
}

_VARIABLE = re.compile(
    r"(PIP|UV|POETRY|NPM_CONFIG|npm_config|YARN|COREPACK|CARGO_(REGISTRY|REGISTRIES|HTTP|NET))_.+"
    r"|GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|INSECURE)|NPM_TOKEN|NODE_AUTH_TOKEN"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO|NODE_EXTRA_CA_CERTS"
)
# These say where a tool puts things on the person's own disk.
_NAMES_A_PLACE = re.compile(r"(?i).*_(cache|cache_dir|cache_folder|home|prefix|target|user|active|project_environment)")
_CREDENTIAL = re.compile(
    r"(?i)_auth|auth_?(token|ident)|token|password|secret|username|client.?(cert|key)|:(key|cert)file"
)
_NAMES_A_PATH = re.compile(
    r"(?i)cert|ca.?(bundle|file|info)|keyfile|find.links|constraint|index|registry|goproxy|^url$"
)
_SETTING = re.compile(r"(?m)^[ \t]*([^\s#;\[][^\n=]*?)[ \t]*(?:=|: | (?=\"))[ \t]*(.*(?:\n[ \t]+[^\s=]+$)*)")
_LOGIN_IN_URL = re.compile(r"(?<=://)([^\s/@\"']+)@")


def variables_in(environ: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in environ.items()
        if _VARIABLE.fullmatch(name) and not _NAMES_A_PLACE.fullmatch(name)
    }


@frozen
class PackageSettings:
    texts: dict[str, str]
    """Each file, by its place below the sandbox's home."""
    variables: dict[str, str]
    of_the_system: str
    """What /etc says, which the sandbox shows as it is."""

    @classmethod
    def of(cls, profile: Profile) -> Self:
        environ, home = profile.environ, profile.home
        places = {name: home / name for name in (*_IN_HOME, *_ONLY_CREDENTIALS)}
        places |= {f".config/{name}": profile.keys.parent / name for name in (*_IN_CONFIG, "pypoetry/auth.toml")}
        places |= {name: Path(environ[variable]) for variable, name in _NAMED_BY.items() if variable in environ}
        texts = {name: _text(path) for name, path in places.items() if name != ".netrc" and path.is_file()}
        referred_to = set(re.findall(r"\$\{(\w+)", "\n".join(texts.values()))) - {"HOME", "PATH"}
        variables = {name: value for name, value in variables_in(environ).items() if name not in _NAMED_BY}
        system = [_text(Path(path)) for path in _OF_THE_SYSTEM if os.access(path, os.R_OK)]
        found = cls(
            {name: _filled(text, referred_to, environ) for name, text in texts.items()}, variables, "\n".join(system)
        )
        logins = _logins(places[".netrc"], found.hosts)
        return replace(found, texts=found.texts | {".netrc": logins}) if logins else found

    def without_credentials(self) -> Self:
        def public(setting: re.Match[str]) -> str:
            return "" if _CREDENTIAL.search(setting[1]) else setting[0]

        texts = {name: _SETTING.sub(public, text) for name, text in self.texts.items() if name not in _ONLY_CREDENTIALS}
        variables = {name: value for name, value in self.variables.items() if not _CREDENTIAL.search(name)}
        return replace(
            self,
            texts={name: _LOGIN_IN_URL.sub("", text) for name, text in texts.items()},
            variables={name: _LOGIN_IN_URL.sub("", value) for name, value in variables.items()},
        )

    def for_running(self) -> Self:
        """What a worker or a check gets: those that say how npm and pnpm run a script, with no address among them."""
        public = self.without_credentials()
        texts = {name: re.sub(r"(?m)^.*//.*$", "", text) for name, text in public.texts.items() if name in _FOR_RUNNING}
        return replace(self, texts=texts, variables={})

    def mounts(self, home: Path, scratch: Path) -> list[Mount]:
        """Each file is written below `scratch`, and shown in the sandbox's home."""
        for name, text in self.texts.items():
            files.write(scratch / name, text, sync=False)
        return [Mount("read", home / name, scratch / name) for name in self.texts]

    @property
    def secrets(self) -> set[str]:
        found = {value.strip("\"' ") for key, value in self._settings() if re.search(r"(?i)auth|token|password", key)}
        found |= {login.rpartition(":")[2] for _, value in self._settings() for login in _LOGIN_IN_URL.findall(value)}
        found |= set(re.findall(r'password "(.*)"', self.texts.get(".netrc", "")))
        return {secret for secret in found if len(secret) >= 8}

    @property
    def digest(self) -> str:
        """Of where packages come from. A new token changes nothing."""
        return digest(canonical(sorted({url for _, url in self.without_credentials()._urls()})))

    @property
    def hosts(self) -> list[str]:
        found = set()
        for url in (urlsplit(url) for key, url in self._urls() if not _is_proxy(key)):
            with suppress(ValueError):
                if re.fullmatch(r"[\w.:-]+", url.hostname or "", re.ASCII):
                    found.add(entry_for(str(url.hostname), url.port or (443 if url.scheme == "https" else 80)))
        return sorted(found)

    @property
    def proxy(self) -> str | None:
        return next((url for key, url in self._urls() if _is_proxy(key)), None)

    def paths(self, home: Path) -> list[Path]:
        """The certificates and local indexes that the settings name."""
        values = (value for key, value in self._settings() if _NAMES_A_PATH.search(key))
        words = (word for value in values for word in re.split(r"[\s\"',\[\]]+|file://", value))
        paths = {
            home / word[2:] if word.startswith("~/") else Path(word) for word in words if word.startswith(("/", "~/"))
        }
        return sorted(path for path in paths if path.exists() and not home.is_relative_to(path))

    def _urls(self) -> Iterator[tuple[str, str]]:
        for key, value in self._settings():
            yield from ((key, url) for url in re.findall(r"https?://[^\s\"',|\[\]]+", value))

    def _settings(self) -> Iterator[tuple[str, str]]:
        yield from self.variables.items()
        for text in (*self.texts.values(), self.of_the_system):
            yield from _SETTING.findall(text)


def _is_proxy(key: str) -> bool:
    return bool(re.search(r"(?i)(^|[-_]|https?)proxy$", key))


def _text(path: Path) -> str:
    return files.read_text(path, MAX_FILE_BYTES) or ""


def _filled(text: str, names: set[str], environ: Mapping[str, str]) -> str:
    """npm and yarn fill in `${NAME}` from an environment that the set-up does not have."""
    for name in names & environ.keys():
        text = text.replace(f"${{{name}}}", environ[name])
    return text


def _logins(path: Path, hosts: list[str]) -> str:
    """Of a .netrc, only the entries of package hosts."""
    names = {host.rpartition(":")[0] for host in hosts}
    with suppress(OSError, ValueError, netrc.NetrcParseError):
        known = netrc.netrc(path).hosts
        return "".join(
            f'machine {name} login "{known[name][0]}" password "{known[name][2]}"\n' for name in names & known.keys()
        )
    return ""
