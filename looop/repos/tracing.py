"""Finding a change on the person's branch, however it got there."""

import tempfile
from dataclasses import replace
from pathlib import Path

from looop.host.git import Git
from looop.model.landing import TRAILER
from looop.repos.source import Source

SEARCHED_COMMITS = 1_000


def holds_the_change(source: Source, tip: str, start: str, commit: str) -> bool:
    """Whether it was merged into `tip`, squashed or cherry-picked."""
    git = source.git
    if git.is_ancestor(commit, tip):
        return True
    if tip == start or not (patch := git.run("diff-tree", "-p", "--binary", start, commit).stdout):
        return False
    return _can_be_undone(git, tip, patch) or _was_picked(git, tip, start, commit, patch)


def commits_by_task(source: Source, tip: str, old_tip: str) -> dict[str, str]:
    """Of the commits that are new since `old_tip`, those whose trailer names a task."""
    layout = f"--format=%H %(trailers:key={TRAILER},valueonly,separator=%x20)"
    listing = source.git("rev-list", "--ignore-missing", "--no-commit-header", layout, tip, f"^{old_tip}", "--")
    return {task: line.split()[0] for line in reversed(listing.split("\n")) for task in line.split()[1:]}


def _can_be_undone(git: Git, tip: str, patch: bytes) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        git = replace(git, index=Path(folder, "index"))
        return git.succeeds("read-tree", tip) and git.run("apply", "--cached", "--check", "-R", stdin=patch).ok


def _was_picked(git: Git, tip: str, start: str, commit: str, patch: bytes) -> bool:
    """As one commit or as each of its own. This still sees a change that later commits have edited."""
    theirs = _patch_ids(git, _patches(git, start, tip))
    as_one, one_by_one = _patch_ids(git, patch), _patch_ids(git, _patches(git, start, commit))
    return any(ours and ours <= theirs for ours in (as_one, one_by_one))


def _patches(git: Git, start: str, end: str) -> bytes:
    commits = git.output("rev-list", "--no-merges", f"-{SEARCHED_COMMITS}", end, f"^{start}", "--")
    return git.output("diff-tree", "--stdin", "-p", "--full-index", stdin=commits)


def _patch_ids(git: Git, patches: bytes) -> set[str]:
    return set(git("patch-id", "--stable", stdin=patches).split()[::2])
