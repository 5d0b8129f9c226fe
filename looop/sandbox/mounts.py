"""Which of the machine's files a confined command sees. All else is simply not there."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import looop
from looop.host import bubblewrap
from looop.host.bubblewrap import Mount
from looop.model.workers import Grants
from looop.sandbox.base import PATH_VARIABLES, Access
from looop.sandbox.installations import behind_symlinks, homebrew, installation
from looop.store.profile import Profile

# Below the user's home, read-only. Only parts of .cargo and the like: the rest holds registry tokens.
TOOLCHAINS = (
    *(".pyenv", ".nvm", ".rustup", ".cargo/bin", ".asdf", ".rbenv", ".volta", ".bun/bin", ".deno/bin", ".ghcup"),
    *(".sdkman/candidates", ".npm-global", "go/bin", ".local/bin", ".local/lib", ".local/pipx/venvs", ".tool-versions"),
    *(f".local/share/{name}" for name in ("uv/python", "uv/tools", "pipx/venvs", "pypoetry/venv")),
    *(f".local/share/{name}" for name in ("mise/installs", "fnm", "claude")),
)


def mounts_for(profile: Profile, grants: Grants, access: Access, env: dict[str, str]) -> list[Mount]:
    shown = [*_tools(profile, env, access.programs), *map(Path, grants.read)]
    writable = [Path(path) for path in grants.write]
    homes = [mount for mount in access.mounts if mount.path == profile.home]
    return [
        *(homes or [Mount("scratch", profile.home)]),
        *(Mount("read", path) for path in shown if not is_private(profile, path, access.programs)),
        *(Mount("write", path) for path in writable),
        *_hidden(profile, [*shown, *writable, *map(Path, bubblewrap.SYSTEM)]),
        *(mount for mount in access.mounts if mount not in homes),
    ]


def is_private(profile: Profile, path: Path, programs: Sequence[str] = ()) -> bool:
    """No grant opens the keys or the profile. A person may keep the worker's own script there, though."""
    real = path.resolve()
    if real.is_relative_to(profile.keys.resolve()):
        return True
    return any(real.is_relative_to(folder) for folder in profile.real_folders) and str(path) not in programs


def _hidden(profile: Profile, shown: list[Path]) -> Iterator[Mount]:
    """Covers the profile, and the keys and settings wherever something that is shown would include them."""
    yield Mount("hide", profile.root)
    real_paths = {path: path.resolve() for path in shown}
    for private in {*profile.real_folders, profile.keys.resolve(), profile.settings.resolve()}:
        for path, real in real_paths.items():
            if private.is_relative_to(real) and private != real and private.exists():
                seen_at = path / private.relative_to(real)
                if not seen_at.is_relative_to(profile.root):
                    yield Mount("hide", seen_at)


def _tools(profile: Profile, env: dict[str, str], programs: Sequence[str]) -> list[Path]:
    """Toolchains, the folders on PATH, the runner, and looop itself. Never a folder that holds the whole home."""
    on_path = [Path(entry) for entry in env.get("PATH", "").split(os.pathsep) if os.path.isabs(entry)]
    own = [Path(sys.prefix), Path(sys.base_prefix), Path(sys.executable).resolve(), Path(looop.__file__).parent]
    found = [*own, Path(env["LOOOP_BIN"]), *(profile.home / name for name in TOOLCHAINS)]
    found += [Path(env[name]) for name in PATH_VARIABLES if os.path.isabs(env.get(name, ""))]
    found += [folder.parent / "lib/node_modules" for folder in on_path]  # Where npm, pnpm and yarn really are.
    found += [installation(path) for each in (*on_path, *map(Path, programs)) for path in (each, each.resolve())]
    found += [path for program in programs for path in behind_symlinks(Path(program))]
    found += homebrew(profile.home, on_path)
    home = profile.home.resolve()
    wanted = {path for path in found if path.exists() and not home.is_relative_to(path.resolve())}
    wanted -= {Path("/tmp"), Path("/var/tmp"), Path("/run")}
    system = [Path(folder) for folder in bubblewrap.SYSTEM if not profile.home.is_relative_to(folder)]
    return sorted(path for path in wanted if path not in system and not set(path.parents) & {*wanted, *system})
