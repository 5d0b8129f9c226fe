"""The two sandboxes: bubblewrap, and none."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from looop.host import bubblewrap, process
from looop.model.workers import Grants
from looop.sandbox.base import Access, Sandbox, base_environment, path_variable
from looop.sandbox.gateway import Gateway
from looop.sandbox.mounts import mounts_for
from looop.store.profile import Profile

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def open_sandbox(profile: Profile, grants: Grants, *, confined: bool) -> Sandbox:
    return Bubblewrap(profile, grants) if confined else NoSandbox(profile)


@dataclass(frozen=True)
class Bubblewrap:
    profile: Profile
    grants: Grants
    confines = True

    def has_overlays(self, folder: Path) -> bool:
        return bubblewrap.has_overlays(self.profile.search_path, folder)

    def run(
        self,
        job: process.Command,
        access: Access,
        should_stop: Callable[[], process.Stop | None],
        *on_lines: Callable[[bytes], None],
    ) -> process.Exit:
        env = base_environment(self.profile) | dict(job.env)
        mounts = mounts_for(self.profile, self.grants, access, env)
        entry: Sequence[str] = []
        env |= path_variable(env, access)
        network = replace(access.network, hosts=[*self.grants.hosts, *access.network.hosts])
        with ExitStack() as stack:
            if network.hosts or network.is_open or network.always_proxied:
                gateway = stack.enter_context(Gateway(network, self.profile.environ))
                entry = gateway.entry
                mounts += [bubblewrap.Mount("read", path) for path in gateway.files]
                env |= gateway.variables
                job = replace(job, pass_fds=(gateway.descriptor,))
            entry = [*bubblewrap.command(self.profile.search_path, mounts, job.cwd), *entry]
            confined = replace(job, argv=[*entry, *job.argv], cwd=Path("/"), env=env)
            return process.run(confined, should_stop, *on_lines)


@dataclass(frozen=True)
class NoSandbox:
    profile: Profile
    confines = False

    def has_overlays(self, folder: Path) -> bool:
        return False

    def run(
        self,
        job: process.Command,
        access: Access,
        should_stop: Callable[[], process.Stop | None],
        *on_lines: Callable[[bytes], None],
    ) -> process.Exit:
        env = base_environment(self.profile) | dict(job.env)
        if access.network.is_metered:
            with Gateway(access.network, self.profile.environ, on_this_loopback=True) as gateway:
                env |= gateway.variables
                return process.run(replace(job, env=env | path_variable(env, access)), should_stop, *on_lines)
        if access.network.always_proxied:
            env |= {name: value for name, value in self.profile.environ.items() if name in _PROXY_VARIABLES}
        return process.run(replace(job, env=env | path_variable(env, access)), should_stop, *on_lines)
