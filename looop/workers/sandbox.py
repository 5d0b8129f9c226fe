"""What a worker, or a check of its work, can see and reach. All else of the machine is simply not there."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import looop
from looop.host import bubblewrap, git, process
from looop.host.bubblewrap import Mount
from looop.model.hosts import allows
from looop.model.workers import Agent
from looop.store.profile import Profile
from looop.workers import mailbox
from looop.workers.gateway import Gateway
from looop.workers.logins import Lodging
from looop.workers.turn import Turn
from looop.workers.turnstile import Turnstile

# Below the user's home, read-only. Only parts of .cargo and the like: the rest holds registry tokens.
TOOLCHAINS = (
    *(".pyenv", ".nvm", ".rustup", ".cargo/bin", ".asdf", ".rbenv", ".volta", ".bun/bin", ".deno/bin", ".ghcup"),
    *(".sdkman/candidates", ".npm-global", "go/bin", ".local/bin", ".local/lib", ".local/pipx/venvs"),
    *(f".local/share/{name}" for name in ("uv/python", "uv/tools", "pipx/venvs", "mise/installs", "fnm", "claude")),
)
# Variables that name a path which the sandbox needs too.
_PATH_VARIABLES = (
    "PYENV_ROOT",
    "NVM_DIR",
    "RUSTUP_HOME",
    "GOROOT",
    "JAVA_HOME",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
)
_PLAIN_VARIABLES = ("PATH", "USER", "LOGNAME", "SHELL", "TZ", "LANG", "LC_ALL", "LC_CTYPE", "GOOGLE_CLOUD_PROJECT")


@dataclass(frozen=True)
class Place:
    """A check has no agent, and so neither a login nor a model to reach."""

    agent: Agent | None = None
    lodging: Lodging | None = None
    turnstile: Turnstile | None = None

    @property
    def model_hosts(self) -> list[str]:
        return [*(self.agent.hosts if self.agent else []), *(self.lodging.hosts if self.lodging else [])]

    def before_sending(self, host: str, port: int) -> None:
        if self.turnstile and allows(self.model_hosts, host, port):
            self.turnstile.wait()


def run_in(
    turn: Turn,
    place: Place,
    job: process.Job,
    should_stop: Callable[[], process.Stop | None],
    *on_lines: Callable[[bytes], None],
) -> process.Exit:
    env = _environment(turn, place)
    if not turn.job.confined:
        return process.run(replace(job, env=env), should_stop, *on_lines)
    hosts = [*turn.job.grants.hosts, *place.model_hosts]
    with Gateway(hosts, turn.profile.environ, turn.refused, place.before_sending) as gateway:
        mounts = list(_mounts(turn, place, job.cwd, env))
        argv = [
            *bubblewrap.command(turn.profile.search_path, mounts, job.cwd),
            *gateway.entry,
            *job.argv,
        ]
        confined = replace(job, argv=argv, env=env | gateway.variables, pass_fds=(gateway.descriptor,))
        return process.run(confined, should_stop, *on_lines)


def _environment(turn: Turn, place: Place) -> dict[str, str]:
    profile, folder, agent = turn.profile, turn.folder, place.agent
    names = (*_PLAIN_VARIABLES, *_PATH_VARIABLES, *(agent.passed_on if agent else ()))
    env = {name: profile.environ[name] for name in names if name in profile.environ}
    env |= {"HOME": str(profile.home), "TERM": "dumb", **git.IDENTITY, **profile.variables, **turn.mark}
    env |= {
        "LOOOP_REPORTS_DIR": str(folder.reports),
        "LOOOP_WORKER": turn.job.worker,
        mailbox.VARIABLE: str(folder.root),
    }
    if agent:
        env |= {name: f"{profile.home}{v[1:]}" if v.startswith("~/") else v for name, v in agent.switches.items()}
    return env | {"LOOOP_ROLE": "work" if agent else "verify"}


def _mounts(turn: Turn, place: Place, cwd: Path, env: dict[str, str]) -> Iterator[Mount]:
    profile, folder, grants = turn.profile, turn.folder, turn.job.grants
    programs = place.agent.programs if place.agent else []
    shown = [*_tools(profile, env, programs), *map(Path, grants.read)]
    yield Mount("scratch", profile.home)
    yield from (Mount("read", path) for path in shown if not _is_private(profile, path, programs))
    yield from (Mount("write", Path(path)) for path in grants.write)
    yield from _hidden(profile, [*shown, *map(Path, (*bubblewrap.SYSTEM, *grants.write))])
    yield Mount("write", cwd)
    if not place.agent:
        yield Mount("read", folder.reports)
        return
    folder.cache.mkdir(exist_ok=True)
    yield from (Mount("read", folder.launch), Mount("read", folder.told))
    yield from (Mount("write", folder.reports), Mount("write", folder.mail))
    cache, others = profile.home / ".cache", (*shown, profile.root, *map(Path, grants.write))
    if not any(path.is_relative_to(cache) or path == profile.home for path in others):
        yield Mount("write", cache, folder.cache)
    if place.lodging:
        yield Mount("write", place.lodging.inside, folder.agent)


def _is_private(profile: Profile, path: Path, programs: list[str]) -> bool:
    """No grant opens the keys or the profile. A person may keep the worker's own script there, though."""
    real = path.resolve()
    return real.is_relative_to(profile.keys.resolve()) or (
        real.is_relative_to(profile.root) and str(path) not in programs
    )


def _hidden(profile: Profile, shown: list[Path]) -> Iterator[Mount]:
    """Covers the profile, and the keys and settings wherever something that is shown would include them."""
    yield Mount("hide", profile.root)
    for private in {profile.root, profile.keys.resolve(), profile.settings.resolve()}:
        for path in shown:
            if private.exists() and private.is_relative_to(real := path.resolve()) and private != real:
                seen_at = path / private.relative_to(real)
                if not seen_at.is_relative_to(profile.root):
                    yield Mount("hide", seen_at)


def _tools(profile: Profile, env: dict[str, str], programs: list[str]) -> list[Path]:
    """Toolchains, the folders on PATH, the runner, and looop itself. Never a folder that holds the whole home."""
    on_path = [Path(entry) for entry in env.get("PATH", "").split(os.pathsep) if os.path.isabs(entry)]
    own = [Path(sys.prefix), Path(sys.base_prefix), Path(sys.executable).resolve(), Path(looop.__file__).parent]
    found = [*own, Path(env["LOOOP_BIN"]), *(profile.home / name for name in TOOLCHAINS)]
    found += [Path(env[name]) for name in _PATH_VARIABLES if os.path.isabs(env.get(name, ""))]
    found += [_installation(path) for each in (*on_path, *map(Path, programs)) for path in (each, each.resolve())]
    wanted = {path for path in found if path.exists() and not profile.home.resolve().is_relative_to(path.resolve())}
    wanted -= {Path("/tmp"), Path("/var/tmp"), Path("/run")}
    system = [Path(folder) for folder in bubblewrap.SYSTEM if not profile.home.is_relative_to(folder)]
    return sorted(path for path in wanted if path not in system and not set(path.parents) & {*wanted, *system})


def _installation(path: Path) -> Path:
    """What else a program or a folder of programs needs in order to run: its packages, or its environment."""
    if "node_modules" in path.parts:
        return Path(*path.parts[: path.parts.index("node_modules") + 1])
    is_environment = path.name == "bin" and any((path.parent / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
    return path.parent if is_environment else path
