"""Throw-away views of a folder that is shared: an overlay where the system has one, else a copy."""

import math
import sys
from pathlib import Path

from looop.host import files, process
from looop.host.bubblewrap import Mount
from looop.model.errors import LooopError
from looop.model.text import one_line
from looop.repos.shell import Shell

_COPY = ("/bin/cp", "-a", "-c") if sys.platform == "darwin" else ("cp", "--archive", "--reflink=auto")


def throw_away_view(shell: Shell, shared: Path, own: Path, seen_at: Path) -> Mount:
    """Changes go into `own`. A file that is there already wins over the shared one."""
    files.make_folder(own)
    if shell.sandbox.has_overlays(own.parent):
        return Mount("write", seen_at, own, below=shared)
    copy_into(shell, shared, own)
    return Mount("write", seen_at, own)


def copy_into(shell: Shell, shared: Path, own: Path) -> None:
    """It follows no symlink that is in `own`, and shares blocks where the file system can."""
    pending = [(shared, own)]
    while pending:
        source, target = pending.pop()
        new = []
        for entry in source.iterdir():
            there = target / entry.name
            if not (there.exists() or there.is_symlink()):
                new.append(str(entry))
            elif all(each.is_dir() and not each.is_symlink() for each in (entry, there)):
                pending.append((entry, there))
        if new:
            _copy(shell, new, target)


def _copy(shell: Shell, paths: list[str], folder: Path) -> None:
    argv = [*_COPY, "--", *paths, str(folder)]
    ended = process.run(process.Command(argv, folder, {"PATH": shell.profile.search_path}, math.inf, sweep=False))
    if not ended.ok:
        raise LooopError(f"copying its environment failed: {one_line(ended.stderr.decode(errors='replace'), 300)}")
