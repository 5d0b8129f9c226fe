"""The pulse as a systemd user unit or a launchd agent. Either stops only the pulse, so workers outlive a restart."""

import os
import plistlib
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from looop.host import files, process
from looop.model.errors import BadInput, LooopError, Refused
from looop.model.settings import Settings
from looop.model.text import one_line
from looop.repos.package_settings import PackageSettings, variables_in
from looop.runners.kinds import KINDS
from looop.store.profile import Profile

Manager = Literal["systemd", "launchd"]
NATIVE: Manager = "launchd" if sys.platform == "darwin" else "systemd"

_PASSED_ON = ("LOOOP_CONFIG", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "LANG", "TZ", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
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


@dataclass(frozen=True)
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

    def text(self) -> str:
        launcher = '[ ! -f "$0" ] || { set -a; . "$0"; }; exec "$@"'
        pulse = [self.profile.variables["LOOOP_BIN"], "--data-dir", str(self.profile.root), "pulse", "--quiet"]
        argv, env = ["/bin/sh", "-c", launcher, str(self.secrets_file), *pulse], self._environment()
        if self.manager == "launchd":
            job = {"Label": self.name, "ProgramArguments": argv, "EnvironmentVariables": env, "RunAtLoad": True}
            keeping = {"KeepAlive": {"SuccessfulExit": False}, "ThrottleInterval": 15, "AbandonProcessGroup": True}
            return plistlib.dumps(job | keeping).decode()
        return _UNIT.format(
            command=" ".join(_quoted(word.replace("$", "$$")) for word in argv),
            environment="\n".join(f"Environment={_quoted(f'{name}={value}')}" for name, value in env.items()),
        )

    def lacking(self, settings: Settings) -> list[str]:
        """The variables that runners and package managers need, and that the service would not have."""
        given = files.read_from(self.secrets_file, 0).decode(errors="replace")
        needed = {name for runner in settings.runners.values() for name in runner.env} - self._environment().keys()
        needed |= {name for name, _ in variables_in(self.profile.environ).items() - self._environment().items()}
        return sorted(name for name in needed if f"{name}=" not in given)

    def write(self) -> None:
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
        return {"PATH": path} | packages | {name: environ[name] for name in names if environ.get(name)} | config

    def _tell(self, *args: str, must: bool = True) -> None:
        argv = ["launchctl", *args] if self.manager == "launchd" else ["systemctl", "--user", *args]
        ended = process.run(process.Command(argv, Path("/"), self.profile.environ, 60, sweep=False))
        if must and not ended.ok:
            said = one_line(ended.stderr.decode(errors="replace")) or ended.in_words
            raise LooopError(f"wrote {self.path}, but `{' '.join(argv)}` failed: {said}")


def _quoted(word: str) -> str:
    if not word.isprintable():
        raise BadInput(f"{word!r} cannot go into a unit")
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
