"""Finding a change on the person's branch, however it got there."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from looop.host.git import Git, GitError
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


def surely_not_held(source: Source, tip: str, starts: Mapping[str, str]) -> set[str]:
    """Of the results in `starts`, those none of whose files any commit between their start and `tip` has touched.

    This takes a process for each start, where `holds_the_change` takes several for each result.
    """
    if not starts:
        return set()
    pairs = "".join(f"{commit} {start}\n" for commit, start in starts.items())
    try:
        own = _files_by_commit(source.git, pairs)
        touched = {start: _touched_between(source.git, start, tip) for start in set(starts.values())}
    except GitError:
        return set()
    return {commit for commit, start in starts.items() if commit in own and not own[commit] & touched[start]}


def _touched_between(git: Git, start: str, tip: str) -> set[str]:
    commits = git("rev-list", f"{start}...{tip}", "--")
    return set().union(*_files_by_commit(git, f"{commits}\n").values()) if commits else set()


def _files_by_commit(git: Git, lines: str) -> dict[str, set[str]]:
    """Each line is a commit, and perhaps what to compare it with. One that changes nothing is left out."""
    found: dict[str, set[str]] = {}
    files: set[str] = set()
    items = iter(git.items("diff-tree", "--stdin", "-r", "-m", "--root", "-z", stdin=lines))
    for item in items:
        if item.startswith(":"):
            files.add(next(items))
        else:
            files = found.setdefault(item, set())
    return found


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
