"""What else a program needs in order to run, by the way in which it was installed."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from looop.runners.kinds import KINDS

LINUXBREW = Path("/home/linuxbrew/.linuxbrew")
MAX_LINKS = 40

# Not `var`, which holds the data of its services.
_OF_HOMEBREW = ("bin", "sbin", "lib", "libexec", "include", "share", "etc", "opt", "Cellar", "Caskroom")
_VERSION = re.compile(r"v?\d+\.\d")


def installation(path: Path) -> Path:
    """Of a program or a folder of programs: its packages, or its environment."""
    if "node_modules" in path.parts:
        return Path(*path.parts[: path.parts.index("node_modules") + 1])
    is_environment = path.name == "bin" and any((path.parent / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
    return path.parent if is_environment else path


def homebrew(home: Path, on_path: Sequence[Path]) -> list[Path]:
    """Its programs find even their loader and their libraries through symlinks all over its prefix."""
    prefixes = {LINUXBREW, home / ".linuxbrew", *(folder.parent for folder in on_path)}
    return [prefix / part for prefix in prefixes if os.path.isdir(prefix / "Cellar") for part in _OF_HOMEBREW]


def behind_symlinks(program: Path) -> list[Path]:
    """Each step from `program` to its file. One that leads into the folder of a release brings all of that folder."""
    real = program.resolve()
    if real == program:
        return []
    release = _release_of(real)
    steps = [*_steps(program), real]
    return [next((folder for folder in step.parents if folder.resolve() == release), step) for step in steps]


def _steps(path: Path) -> Iterator[Path]:
    for _ in range(MAX_LINKS):
        yield path
        if not path.is_symlink():
            return
        path = Path(os.path.normpath(path.parent / path.readlink()))


def _release_of(program: Path) -> Path | None:
    folder = program.parent.parent if program.parent.name == "bin" else program.parent
    holds_a_login = any((folder / kind.home.login).exists() for kind in KINDS.values() if kind.home)
    return folder if _VERSION.match(folder.name) and not holds_a_login else None
