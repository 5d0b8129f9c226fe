"""The pulse as a systemd user unit or a launchd agent. Either stops only the pulse, so workers outlive a restart."""

import os
import plistlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from looop.host import files, process
from looop.model.errors import BadInput, LooopError, Refused
from looop.model.frozen import frozen
from looop.model.settings import Settings
from looop.model.text import one_line
from looop.repos.package_settings import PackageSettings, variables_in
from looop.runners.kinds import KINDS
from looop.setup import env_files
from looop.store.profile import Profile

Manager = Literal["systemd", "launchd"]
NATIVE: Manager = "launchd" if sys.platform == "darwin" else "systemd"

NO_DESKTOP = (
    "launchd can start a service only while you are logged in at this Mac's screen, and SSH is not enough",
    "log in there or by Screen Sharing, and run `looop service install`; `looop up` works over SSH",
)

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_PASSED_ON = (
    *("LOOOP_CONFIG", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "LANG", "TZ"),
    *_PROXIES,
    *map(str.lower, _PROXIES),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAPATH", "AWS_CA_BUNDLE"),
    *("NODE_USE_ENV_PROXY", "NODE_USE_SYSTEM_CA"),
)
_UNIT = """\
[Unit]
Description=looop, a control loop for agent work
StartLimitIntervalSec=0

[Service]
ExecStart={command}
{environment}
KillMode=process
Restart=on-failure
RestartSec=15

[Install]
WantedBy=default.target
"""


@frozen
class Service:
    profile: Profile
    manager: Manager = NATIVE

    @property
    def name(self) -> str:
        is_default = self.profile.root == (self.profile.home / ".local/state/looop").resolve()
        return "looop" if is_default else f"looop-{self.profile.mark[:8]}"

    @property
    def path(self) -> Path:
        if self.manager == "launchd":
            return self.profile.home / f"Library/LaunchAgents/{self.name}.plist"
        return self.profile.keys.parent / f"systemd/user/{self.name}.service"

    @property
    def secrets_file(self) -> Path:
        """A unit can be read by others, and is often shared. Keys go here."""
        return self.profile.keys / "service.env"

    @property
    def proxies_file(self) -> Path:
        """Written anew by each install, unlike `secrets_file`, which is the person's and has the last word."""
        return self.profile.keys / f"{self.name}-proxies.env"

    @property
    def private_proxies(self) -> dict[str, str]:
        environ = self.profile.environ
        names = filter(str.isidentifier, (*_PASSED_ON, *variables_in(environ)))  # No other name is read back.
        return {name: environ[name] for name in names if _is_a_proxy_with_a_login(name, environ)}

    def command(self, *words: str) -> list[str]:
        return [self.profile.variables["LOOOP_BIN"], "--data-dir", str(self.profile.root), *words]

    def private_variables(self) -> tuple[dict[str, str], list[str]]:
        """What both files give the pulse, and what is wrong with each line that is left out."""
        (proxies, faults), (own, own_faults) = env_files.read(self.proxies_file), env_files.read(self.secrets_file)
        return proxies | own, faults + own_faults

    def text(self) -> str:
        argv = self.command("service", "run")
        env = self._environment()
        if self.manager == "launchd":
            job = {"Label": self.name, "ProgramArguments": argv, "EnvironmentVariables": env, "RunAtLoad": True}
            keeping = {"KeepAlive": {"SuccessfulExit": False}, "ThrottleInterval": 15, "AbandonProcessGroup": True}
            return plistlib.dumps(job | keeping | {"StandardErrorPath": str(self.profile.pulse_log)}).decode()
        return _UNIT.format(
            command=" ".join(_quoted(word.replace("$", "$$")) for word in argv),
            environment="\n".join(f"Environment={_quoted(f'{name}={value}')}" for name, value in env.items()),
        )

    def lacking(self, settings: Settings) -> list[str]:
        """The variables that runners and package managers need, and that the service would not have."""
        given, _ = env_files.read(self.secrets_file)
        needed = {name for runner in settings.runners.values() for name in runner.env} - self._environment().keys()
        needed |= {name for name, _ in variables_in(self.profile.environ).items() - self._environment().items()}
        return sorted(name for name in needed - self.private_proxies.keys() if not given.get(name))

    def has_a_desktop(self) -> bool:
        """launchd keeps a person's agents in a domain that exists only while they are logged in at the screen."""
        return self._tell("print", f"gui/{os.getuid()}", must=False)

    def write(self) -> None:
        if problems := env_files.read(self.secrets_file)[1]:
            raise BadInput("\n".join([*problems, "nothing was installed"]))
        if self.manager == "launchd":
            if not self.has_a_desktop():
                raise Refused("; ".join(NO_DESKTOP))
            files.make_folder(self.profile.pulse_log.parent)
        files.remove(self.proxies_file)
        if proxies := self.private_proxies:
            files.write(self.proxies_file, env_files.text_of(proxies))
        files.write(self.path, self.text(), mode=0o644)
        if self.manager == "systemd":
            self._tell("daemon-reload")
            self._tell("enable", self.path.name)

    def start(self) -> None:
        if self.manager == "systemd":
            self._tell("restart", self.path.name)
        else:
            self._tell("bootout", f"gui/{os.getuid()}/{self.name}", must=False)
            self._tell("bootstrap", f"gui/{os.getuid()}", str(self.path))

    def remove(self) -> None:
        if not self.path.exists():
            raise Refused(f"there is no service at {self.path}")
        if self.manager == "systemd":
            self._tell("disable", "--now", self.path.name, must=False)
        else:
            self._tell("bootout", f"gui/{os.getuid()}/{self.name}", must=False)
        files.remove(self.path)
        files.remove(self.proxies_file)

    def _environment(self) -> dict[str, str]:
        """A service manager's own PATH is too short to find a runner, or the `node` that it needs."""
        environ = self.profile.environ
        folders = [folder for folder in self.profile.search_path.split(os.pathsep) if os.path.isabs(folder)]
        # A version manager may put a link on PATH that lasts only as long as one shell.
        found = map(self.profile.which, ("node", *KINDS))
        lasting = [os.path.realpath(os.path.dirname(program)) for program in found if program]
        path = os.pathsep.join(dict.fromkeys([*folders, *lasting, "/usr/local/bin", "/usr/bin", "/bin"]))
        names = (*_PASSED_ON, *(name for kind in KINDS.values() for name in kind.variables))
        config = {"LOOOP_CONFIG": str(self.profile.settings)} if environ.get("LOOOP_CONFIG") else {}
        packages = PackageSettings({}, variables_in(environ), "").without_credentials().variables
        passed_on = {"PATH": path} | packages | {name: environ[name] for name in names if environ.get(name)} | config
        return {name: value for name, value in passed_on.items() if not _is_a_proxy_with_a_login(name, environ)}

    def _tell(self, *args: str, must: bool = True) -> bool:
        argv = ["launchctl", *args] if self.manager == "launchd" else ["systemctl", "--user", *args]
        ended = process.run(process.Command(argv, Path("/"), self.profile.environ, 60, sweep=False))
        if must and not ended.ok:
            said = one_line(ended.stderr.decode(errors="replace")) or ended.in_words
            raise LooopError(f"wrote {self.path}, but `{' '.join(argv)}` failed: {said}")
        return ended.ok


def _is_a_proxy_with_a_login(name: str, environ: Mapping[str, str]) -> bool:
    return name.upper().endswith("PROXY") and "@" in environ.get(name, "")


def _quoted(word: str) -> str:
    if not word.isprintable():
        raise BadInput(f"{word!r} cannot go into a unit")
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
