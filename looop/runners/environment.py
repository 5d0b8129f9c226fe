"""A runner's environment. A key that happens to be exported must not switch a subscriber to metered billing."""

import os
import shutil

from looop.model.settings import Runner
from looop.runners.kinds import KINDS
from looop.store.profile import Profile

_BASE = {
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "DBUS_SESSION_BUS_ADDRESS"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
}
_BASE_PREFIXES = ("LOOOP_", "LC_", "XDG_")


def runner_env(profile: Profile, runner: Runner, role: str) -> dict[str, str]:
    wanted = {*_BASE, *KINDS[runner.kind].variables, *runner.env}
    env = {name: value for name, value in profile.environ.items() if name in wanted or name.startswith(_BASE_PREFIXES)}
    return env | profile.variables | {"LOOOP_ROLE": role, "PATH": search_path(profile, runner)}


def search_path(profile: Profile, runner: Runner) -> str:
    """A program named by its path also brings its folder, which is where a version manager keeps its `node`."""
    path = profile.search_path
    folder = os.path.dirname(os.path.expanduser(runner.program or ""))
    return f"{folder}{os.pathsep}{path}" if folder else path


def find_program(profile: Profile, runner: Runner) -> str | None:
    return shutil.which(os.path.expanduser(runner.program or runner.kind), path=search_path(profile, runner))
