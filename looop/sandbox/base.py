"""The interface of every sandbox."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from looop.gateway.network import Network
from looop.host import git, process
from looop.host.bubblewrap import Mount
from looop.store.profile import Profile

# Variables that name a path, which the sandbox then shows too.
PATH_VARIABLES = (
    *("PYENV_ROOT", "NVM_DIR", "RUSTUP_HOME", "GOROOT", "JAVA_HOME"),
    *("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"),
)
_PLAIN_VARIABLES = (
    *("PATH", "USER", "LOGNAME", "SHELL", "TZ", "LANG", "LC_ALL", "LC_CTYPE"),
    *("PYENV_VERSION", "RUSTUP_TOOLCHAIN", "GOOGLE_CLOUD_PROJECT"),
)


@dataclass(frozen=True)
class Access:
    """What one command gets beside the system, the toolchains and the person's grants."""

    mounts: Sequence[Mount] = ()
    network: Network = field(default_factory=Network)
    programs: Sequence[str] = ()
    """Shown with their installations."""
    first_on_path: Sequence[Path] = ()
    """Folders among the `mounts`."""


class Sandbox(Protocol):
    @property
    def confines(self) -> bool:
        """If not, a command runs as the person, with their own home."""

    @property
    def maps_paths(self) -> bool:
        """If not, a mount's `source` can be found only through the home, or through a variable that names its path."""

    def has_overlays(self, folder: Path) -> bool:
        """Whether an overlay can keep its changes in `folder`."""

    def run(
        self,
        job: process.Command,
        access: Access,
        should_stop: Callable[[], process.Stop | None],
        *on_lines: Callable[[bytes], None],
    ) -> process.Exit:
        """`job.env` is added to a small base environment. A command that passes a limit of the grants is stopped."""


def base_environment(profile: Profile) -> dict[str, str]:
    inherited = {
        name: profile.environ[name] for name in (*_PLAIN_VARIABLES, *PATH_VARIABLES) if name in profile.environ
    }
    # Tests of terminal programs fail under TERM=dumb, though they pass for the person.
    return inherited | {"HOME": str(profile.home), "TERM": "xterm-256color", **git.IDENTITY, **profile.variables}


def path_variable(env: dict[str, str], access: Access) -> dict[str, str]:
    return {"PATH": os.pathsep.join([*map(str, access.first_on_path), env.get("PATH", os.defpath)])}
