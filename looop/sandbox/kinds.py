"""The three sandboxes: bubblewrap, Seatbelt, and none."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from looop.gateway.proxy import PROXY_URL, Gateway
from looop.host import bubblewrap, process
from looop.host.bubblewrap import Mount
from looop.model.workers import Grants
from looop.sandbox import seatbelt
from looop.sandbox.base import Access, Sandbox, path_variable
from looop.sandbox.limits import bounding_forks
from looop.sandbox.mounts import mounts_for
from looop.sandbox.unmapped import laid_out
from looop.store.profile import Profile

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def open_sandbox(profile: Profile, grants: Grants, *, confined: bool) -> Sandbox:
    if not confined:
        return NoSandbox(profile, grants)
    return Seatbelt(profile, grants) if seatbelt.is_installed() else Bubblewrap(profile, grants)


class Bubblewrap(Sandbox):
    confines = True
    maps_paths = True

    def has_overlays(self, folder: Path) -> bool:
        return bubblewrap.has_overlays(self.profile.search_path, folder)

    def _confine(self, job: process.Command, access: Access, stack: ExitStack) -> tuple[process.Command, list[Mount]]:
        env = dict(job.env)
        mounts = mounts_for(self.profile, self.grants, access, env)
        argv = [*bounding_forks(self.grants, self.profile.search_path, in_own_namespace=True), *job.argv]
        if access.network.needs_a_gateway:
            gateway = stack.enter_context(Gateway(access.network, self.profile.environ))
            mounts += [Mount("read", path) for path in gateway.files]
            argv = [*gateway.entry, *argv]
            env |= gateway.variables
            job = replace(job, pass_fds=(gateway.descriptor,))
        entry = bubblewrap.command(self.profile.search_path, mounts, job.cwd)
        return replace(job, argv=[*entry, *argv], cwd=Path("/"), env=env | path_variable(env, access)), mounts


class Seatbelt(Sandbox):
    confines = True
    maps_paths = False

    def _confine(self, job: process.Command, access: Access, stack: ExitStack) -> tuple[process.Command, list[Mount]]:
        env, port = dict(job.env), None
        mounts = mounts_for(self.profile, self.grants, access, env)
        if access.network.needs_a_gateway:
            gateway = stack.enter_context(Gateway(access.network, self.profile.environ, on_this_loopback=True))
            mounts += [Mount("read", path) for path in gateway.files]
            env, port = _only_through(gateway, env), gateway.port
        layout = stack.enter_context(laid_out(mounts, self.profile.home))
        entry = seatbelt.command(layout.mounts, port)
        entry += bounding_forks(self.grants, self.profile.search_path, in_own_namespace=False)
        on_disk = [replace(each, how="write") if each.how == "scratch" else each for each in layout.mounts]
        return replace(job, argv=[*entry, *job.argv], env=layout.variables(env) | path_variable(env, access)), on_disk


class NoSandbox(Sandbox):
    confines = False
    maps_paths = False

    def _confine(self, job: process.Command, access: Access, stack: ExitStack) -> tuple[process.Command, list[Mount]]:
        env = dict(job.env)
        if access.network.always_proxied:
            env |= {name: value for name, value in self.profile.environ.items() if name in _PROXY_VARIABLES}
        if access.network.is_metered:
            network = replace(access.network, is_open=True)
            env |= stack.enter_context(Gateway(network, self.profile.environ, on_this_loopback=True)).variables
        entry = bounding_forks(self.grants, self.profile.search_path, in_own_namespace=False)
        mounts = [*access.mounts, *(Mount("write", Path(path)) for path in self.grants.write)]
        return replace(job, argv=[*entry, *job.argv], env=env | path_variable(env, access)), mounts


def _only_through(gateway: Gateway, env: dict[str, str]) -> dict[str, str]:
    """No port is forwarded on this machine's own loopback, so a granted one has to be asked of the proxy too."""
    address = f"127.0.0.1:{gateway.port}"
    proxies = {name: f"http://{address}" for name, value in env.items() if value == PROXY_URL}
    return env | proxies | gateway.variables | dict.fromkeys(("no_proxy", "NO_PROXY"), address)
