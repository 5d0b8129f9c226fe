"""What a worker's agent is given in the sandbox, beyond what a check of its work gets."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from looop.host import process
from looop.host.bubblewrap import Mount
from looop.model.hosts import allows
from looop.repos.shell import View
from looop.sandbox.base import Access, Network
from looop.supervisor.logins import LoginCopy
from looop.supervisor.request_gate import RequestGate
from looop.supervisor.turn import Turn


def run_agent(
    turn: Turn,
    job: process.Command,
    view: View,
    login: LoginCopy | None,
    gate: RequestGate,
    should_stop: Callable[[], process.Stop | None],
    *on_lines: Callable[[bytes], None],
) -> process.Exit:
    model_hosts = [*turn.agent.hosts, *(login.hosts if login else [])]

    def before_sending(host: str, port: int) -> None:
        if allows(model_hosts, host, port):
            gate.wait()

    network = Network(model_hosts, on_refused=turn.refused, before_sending=before_sending, always_proxied=True)
    access = Access([*view.mounts, *_mounts(turn, view, login)], network, turn.agent.programs, view.first_on_path)
    return turn.sandbox.run(replace(job, env={**view.env, **_variables(turn)}), access, should_stop, *on_lines)


def _variables(turn: Turn) -> dict[str, str]:
    profile, agent = turn.profile, turn.agent
    passed_on = {name: profile.environ[name] for name in agent.passed_on if name in profile.environ}
    switches = {
        name: f"{profile.home}{value[1:]}" if value.startswith("~/") else value
        for name, value in agent.switches.items()
    }
    return passed_on | profile.variables | turn.variables | switches | {"LOOOP_ROLE": "work"}


def _mounts(turn: Turn, view: View, login: LoginCopy | None) -> list[Mount]:
    folder = turn.folder
    mounts = [Mount("read", folder.launch), Mount("read", folder.told)]
    mounts += [Mount("write", folder.reports), Mount("write", folder.mail)]
    if _has_own_cache(turn, view):
        folder.cache.mkdir(exist_ok=True)
        mounts.append(Mount("write", turn.profile.home / ".cache", folder.cache))
    if login:
        mounts.append(Mount("write", login.inside, folder.agent))
    return mounts


def _has_own_cache(turn: Turn, view: View) -> bool:
    """A `~/.cache` on disk, unless that would cover something else that the agent is to see there."""
    home, grants = turn.profile.home, turn.job.grants
    others = [*(mount.path for mount in view.mounts), *map(Path, (*grants.read, *grants.write))]
    return not any(path == home or path.is_relative_to(home / ".cache") for path in others)
