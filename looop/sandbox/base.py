"""What every sandbox does alike."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import field, replace
from pathlib import Path
from typing import ClassVar

from looop.gateway.network import Network
from looop.host import git, process
from looop.host.bubblewrap import Mount
from looop.model.frozen import frozen
from looop.model.workers import Grants
from looop.sandbox.limits import run_within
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


@frozen
class Access:
    """What one command gets beside the system, the toolchains and the person's grants."""

    mounts: Sequence[Mount] = ()
    network: Network = field(default_factory=Network)
    programs: Sequence[str] = ()
    """Shown with their installations."""
    first_on_path: Sequence[Path] = ()
    """Folders among the `mounts`."""


@frozen
class Sandbox(ABC):
    profile: Profile
    grants: Grants

    confines: ClassVar[bool]
    """If not, a command runs as the person, with their own home."""
    maps_paths: ClassVar[bool]
    """If not, a mount's `source` can be found only through the home, or through a variable that names its path."""

    def has_overlays(self, folder: Path) -> bool:
        """Whether an overlay can keep its changes in `folder`."""
        return False

    def run(
        self,
        job: process.Command,
        access: Access,
        should_stop: Callable[[], process.Stop | None],
        *on_lines: Callable[[bytes], None],
    ) -> process.Exit:
        """`job.env` is added to a small base environment. A command that passes a limit of the grants is stopped."""
        job = replace(job, env=_base_environment(self.profile) | dict(job.env))
        network = replace(access.network, hosts=[*self.grants.hosts, *access.network.hosts])
        with ExitStack() as stack:
            confined, mounts = self._confine(job, replace(access, network=network), stack)
            return run_within(self.grants, mounts, confined, should_stop, *on_lines)

    @abstractmethod
    def _confine(self, job: process.Command, access: Access, stack: ExitStack) -> tuple[process.Command, list[Mount]]:
        """The command that runs `job` in here, and its mounts. What has to last while it runs goes on `stack`."""


def _base_environment(profile: Profile) -> dict[str, str]:
    names = (*_PLAIN_VARIABLES, *PATH_VARIABLES)
    inherited = {name: profile.environ[name] for name in names if name in profile.environ}
    # Tests of terminal programs fail under TERM=dumb, though they pass for the person.
    return inherited | {"HOME": str(profile.home), "TERM": "xterm-256color", **git.IDENTITY, **profile.variables}


def path_variable(env: dict[str, str], access: Access) -> dict[str, str]:
    return {"PATH": os.pathsep.join([*map(str, access.first_on_path), env.get("PATH", os.defpath)])}
