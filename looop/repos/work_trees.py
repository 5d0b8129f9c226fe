"""What the person is doing with a branch, in any of their work trees. Nothing here writes."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from looop.host import files
from looop.host.git import Git
from looop.repos.source import HEADS, Source

UNDER_WAY = {
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "sequencer": "a series of cherry-picks or reverts",
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase or `git am`",
    "BISECT_LOG": "a bisection",
}
_WILL_COME_BACK = ("rebase-merge/head-name", "rebase-apply/head-name", "rebase-merge/update-refs", "BISECT_START")


def checked_out(source: Source, branch: str) -> list[Path]:
    entries = [entry.split("\0") for entry in source.git("worktree", "list", "--porcelain", "-z").split("\0\0")]
    paths = [Path(entry[0].removeprefix("worktree ")) for entry in entries if f"branch {HEADS}{branch}" in entry]
    # Where `.git` is a file, as in a submodule, git lists its own folder in the place of the work tree.
    return [source.top if path == source.git_dir else path for path in paths]


def is_set_aside(source: Source, branch: str) -> bool:
    """A work tree in the middle of a rebase or a bisection looks detached, but will come back to its branch."""
    git_dirs = [source.git_dir, *source.git_dir.glob("worktrees/*")]
    notes = (os.fsdecode(files.read_from(git_dir / name, 0)) for git_dir in git_dirs for name in _WILL_COME_BACK)
    return any({branch, HEADS + branch} & set(note.split()) for note in notes)


def is_in_use(source: Source, branch: str) -> bool:
    return bool(checked_out(source, branch)) or is_set_aside(source, branch)


def git_in(source: Source, work_tree: Path) -> Git:
    return replace(source.git, folder=work_tree, variables={"GIT_OPTIONAL_LOCKS": "0"})


def under_way(git: Git) -> str | None:
    git_dir = Path(git("rev-parse", "--absolute-git-dir"))
    return next((what for name, what in UNDER_WAY.items() if (git_dir / name).exists()), None)


def files_in_the_way(git: Git, old: str, new: str) -> Iterator[str]:
    """Those that differ between the commits, and that the person has edited, staged, deleted or made."""
    words = git.items("diff-tree", "-r", "-t", "-z", "--no-renames", "--name-status", old, new)
    changes = list(zip(words[::2], words[1::2], strict=True))
    status = git.items("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules")
    uncommitted = {line[3:] for line in status}
    tracked = {path for how, path in changes if how != "A"}
    changed_folders = {path.rpartition("/")[0] for _, path in changes}
    for _, path in changes:
        place = git.folder / path
        is_only_a_folder = path in changed_folders and place.is_dir() and not place.is_symlink()
        if path in uncommitted or (path not in tracked and os.path.lexists(place) and not is_only_a_folder):
            yield path
