"""What a worker's agent is given in the sandbox, beyond what a check of its work gets."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from looop.gateway.dialing import can_dial
from looop.gateway.network import Network
from looop.host import process
from looop.host.bubblewrap import Mount
from looop.model.hosts import is_local, split_entry
from looop.repos.package_settings import PackageSettings
from looop.repos.shell import View
from looop.runners.logins import Login
from looop.runners.wire import models_for
from looop.sandbox.base import Access
from looop.supervisor.logins import AgentHome
from looop.supervisor.turn import Turn


class Confinement:
    """For one process of the agent. Its stand-ins end with it."""

    def __init__(self, turn: Turn, view: View) -> None:
        self._turn, self._view = turn, view
        agent, environ, confined = turn.agent, turn.profile.environ, turn.job.confined
        self._given = {name: environ[name] for name in agent.passed_on if name in environ}
        self._login = Login(turn.profile, agent.stream, agent.model, agent.args, self._given)
        self.home = AgentHome(turn, self._login)
        self.models = None
        if self._login.hosts and (confined or can_dial(environ)):
            self.models = models_for(
                self._login, agent.flat_usd, agent.rates, turn.job.keep_quota, is_confined=confined, log=turn.log
            )

    def run(
        self, job: process.Command, should_stop: Callable[[], process.Stop | None], *on_lines: Callable[[bytes], None]
    ) -> process.Exit:
        turn, view, given = self._turn, self._view, self._given
        if self._hides_keys:
            given = self._login.hidden_variables(only_given=not self.home.inside)
            job = replace(job, argv=self._login.hidden_arguments(job.argv))
        self.home.prepare()
        network = Network(models=self.models, on_refused=turn.refused, always_proxied=True)
        access = Access([*view.mounts, *self._mounts()], network, turn.agent.programs, view.first_on_path)
        access, of_packages = self._with_package_hosts(access)
        env = {**of_packages, **view.env, **given, **self._own_variables()}
        try:
            return turn.sandbox.run(replace(job, env=env), access, should_stop, *on_lines)
        finally:
            self.home.leave()

    @property
    def _hides_keys(self) -> bool:
        """With no sandbox, a CLI may go straight to a server on this machine, where a stand-in would fail."""
        is_near = any(is_local(split_entry(entry)[0]) for entry in self._login.own_servers)
        return bool(self.models) and (self._turn.job.confined or not is_near)

    def _own_variables(self) -> dict[str, str]:
        profile = self._turn.profile
        switches = {
            name: f"{profile.home}{value[1:]}" if value.startswith("~/") else value
            for name, value in self._turn.agent.switches.items()
        }
        return profile.variables | self._turn.variables | switches | {"LOOOP_ROLE": "work"}

    def _mounts(self) -> list[Mount]:
        turn, folder = self._turn, self._turn.folder
        mounts = [Mount("read", folder.launch), Mount("read", folder.told)]
        mounts += [Mount("write", folder.reports), Mount("write", folder.mail)]
        if _has_own_cache(turn, self._view):
            folder.cache.mkdir(exist_ok=True)
            mounts.append(Mount("write", turn.profile.home / ".cache", folder.cache))
        if self.home.inside:
            mounts.append(Mount("write", self.home.inside, folder.agent))
        return mounts

    def _with_package_hosts(self, access: Access) -> tuple[Access, dict[str, str]]:
        """It may read from the hosts that `setup` has reached, by the person's package settings less their logins."""
        profile, job = self._turn.profile, self._turn.job
        hosts = self._turn.repo_folder.learned_hosts() if job.repo and job.confined else []
        if not hosts:
            return access, {}
        persons = PackageSettings.of(profile)
        public = persons.without_credentials()
        network = replace(
            access.network, read_only_hosts=hosts, proxy=persons.proxy, certificates=public.paths(profile.home)
        )
        mounts = public.mounts(profile.home, self._turn.folder.cache.with_name("package-settings"))
        return replace(access, mounts=[*access.mounts, *mounts], network=network), public.variables


def _has_own_cache(turn: Turn, view: View) -> bool:
    """A `~/.cache` on disk, unless that would cover something else that the agent is to see there."""
    home, grants = turn.profile.home, turn.job.grants
    others = [*(mount.path for mount in view.mounts), *map(Path, (*grants.read, *grants.write))]
    return not any(path == home or path.is_relative_to(home / ".cache") for path in others)
