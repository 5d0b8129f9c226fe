"""The three sandboxes: bubblewrap, Seatbelt, and none."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from looop.gateway.proxy import PROXY_URL, Gateway
from looop.host import bubblewrap, process
from looop.host.bubblewrap import Mount
from looop.model.workers import Grants
from looop.sandbox import seatbelt
from looop.sandbox.base import Access, Sandbox, base_environment, path_variable
from looop.sandbox.limits import bounding_forks, run_within
from looop.sandbox.mounts import mounts_for
from looop.sandbox.unmapped import laid_out
from looop.store.profile import Profile

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def open_sandbox(profile: Profile, grants: Grants, *, confined: bool) -> Sandbox:
    if not confined:
        return NoSandbox(profile, grants)
    return Seatbelt(profile, grants) if seatbelt.is_installed() else Bubblewrap(profile, grants)


@dataclass(frozen=True)
class Bubblewrap:
    profile: Profile
    grants: Grants
    confines = True
    maps_paths = True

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
        env |= path_variable(env, access)
        argv = [*bounding_forks(self.grants, self.profile.search_path, in_own_namespace=True), *job.argv]
        with ExitStack() as stack:
            if gateway := _gateway_for(self.profile, self.grants, access, on_this_loopback=False):
                stack.enter_context(gateway)
                mounts += [Mount("read", path) for path in gateway.files]
                argv = [*gateway.entry, *argv]
                env |= gateway.variables
                job = replace(job, pass_fds=(gateway.descriptor,))
            entry = bubblewrap.command(self.profile.search_path, mounts, job.cwd)
            confined = replace(job, argv=[*entry, *argv], cwd=Path("/"), env=env)
            return run_within(self.grants, mounts, confined, should_stop, *on_lines)


@dataclass(frozen=True)
class Seatbelt:
    profile: Profile
    grants: Grants
    confines = True
    maps_paths = False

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
        mounts = mounts_for(self.profile, self.grants, access, env)
        with ExitStack() as stack:
            if gateway := _gateway_for(self.profile, self.grants, access, on_this_loopback=True):
                stack.enter_context(gateway)
                mounts += [Mount("read", path) for path in gateway.files]
                env = _only_through(gateway, env)
            layout = stack.enter_context(laid_out(mounts, self.profile.home))
            entry = seatbelt.command(layout.mounts, gateway.port if gateway else None)
            entry += bounding_forks(self.grants, self.profile.search_path, in_own_namespace=False)
            confined = replace(job, argv=[*entry, *job.argv], env=layout.variables(env) | path_variable(env, access))
            on_disk = [replace(each, how="write") if each.how == "scratch" else each for each in layout.mounts]
            return run_within(self.grants, on_disk, confined, should_stop, *on_lines)


@dataclass(frozen=True)
class NoSandbox:
    profile: Profile
    grants: Grants
    confines = False
    maps_paths = False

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
        env |= path_variable(env, access)
        if access.network.always_proxied:
            env |= {name: value for name, value in self.profile.environ.items() if name in _PROXY_VARIABLES}
        entry = bounding_forks(self.grants, self.profile.search_path, in_own_namespace=False)
        mounts = [*access.mounts, *(Mount("write", Path(path)) for path in self.grants.write)]
        with ExitStack() as stack:
            if access.network.is_metered:
                network = replace(access.network, hosts=[*self.grants.hosts, *access.network.hosts], is_open=True)
                env |= stack.enter_context(Gateway(network, self.profile.environ, on_this_loopback=True)).variables
            bounded = replace(job, argv=[*entry, *job.argv], env=env)
            return run_within(self.grants, mounts, bounded, should_stop, *on_lines)


def _gateway_for(profile: Profile, grants: Grants, access: Access, *, on_this_loopback: bool) -> Gateway | None:
    network = replace(access.network, hosts=[*grants.hosts, *access.network.hosts])
    is_needed = network.hosts or network.is_open or network.always_proxied or network.is_metered
    return Gateway(network, profile.environ, on_this_loopback=on_this_loopback) if is_needed else None


def _only_through(gateway: Gateway, env: dict[str, str]) -> dict[str, str]:
    """No port is forwarded on this machine's own loopback, so a granted one has to be asked of the proxy too."""
    address = f"127.0.0.1:{gateway.port}"
    proxies = {name: f"http://{address}" for name, value in env.items() if value == PROXY_URL}
    return env | proxies | gateway.variables | dict.fromkeys(("no_proxy", "NO_PROXY"), address)
