"""Putting a change on another commit, with no checkout."""

from dataclasses import replace

from looop.host import files
from looop.model.errors import RepoTrouble
from looop.model.frozen import frozen
from looop.model.text import material
from looop.repos.repo import Repo

# These label the two sides of a conflict.
OURS, THEIRS = "the-branch", "your-work"
MARKER = f"^(<<<<<<< {OURS}|>>>>>>> {THEIRS})"

_CONFLICTS, _USAGE = 1, 129


@frozen
class Combined:
    tree: str
    """With conflict markers, if there are conflicts."""
    conflicts: list[str]
    """The paths."""
    account: str = ""
    """What git says of them."""


def combine(repo: Repo, onto: str, start: str, commit: str) -> Combined:
    """Only what changed from `start` to `commit` is carried over, however the three commits are related."""
    if onto == start:
        return Combined(repo.tree_of(commit), [])
    attributes = repo.results / "merge-attributes"
    files.write(attributes, repo.git.run("cat-file", "blob", f"{repo.base}:.gitattributes").stdout, sync=False)
    git = replace(repo.git, config=(f"core.attributesFile={attributes}",))
    for label, side in ((OURS, onto), (THEIRS, commit)):  # git before 2.40 takes the merge base only from history.
        git("update-ref", f"refs/{label}", git("commit-tree", f"{side}^{{tree}}", "-p", start, "-m", label))
    merged = git.run("merge-tree", "--write-tree", "--name-only", "-z", OURS, THEIRS)
    if merged.code == _USAGE:
        raise RepoTrouble("this git is too old to merge without a checkout", "install git 2.38 or later")
    if not merged.stdout or merged.code not in (0, _CONFLICTS):
        raise RepoTrouble(f"git cannot merge {commit[:12]}: {merged.stderr.decode(errors='replace')}", "mend that")
    listing, _, messages = merged.stdout.decode(errors="replace").partition("\0\0")
    tree, *paths = listing.strip("\0").split("\0")
    account = "".join(each for each in messages.split("\0") if each.startswith("CONFLICT") and each.endswith("\n"))
    return Combined(tree, (paths or ["its folders"]) if merged.code else [], account)


def fork_of(repo: Repo, tip: str, commit: str) -> str | None:
    return repo.git.run("merge-base", tip, commit).stdout.decode().strip() or None


def own_start(repo: Repo, tip: str, start: str, commit: str) -> str:
    """What a worker has merged in from the branch is no part of its change."""
    fork = fork_of(repo, tip, commit)
    return fork if fork and fork != start and repo.git.is_ancestor(start, fork) else start


def merge_commit(repo: Repo, tree: str, onto: str, commit: str) -> str:
    return repo.git("commit-tree", tree, "-p", onto, "-p", commit, "-m", f"Merge {commit[:12]}")


def merge(repo: Repo, onto: str, start: str, commit: str) -> str | None:
    """A commit that holds both. None if they conflict."""
    if onto == start:
        return commit
    if repo.git.is_ancestor(commit, onto):
        return onto
    combined = combine(repo, onto, start, commit)
    return None if combined.conflicts else merge_commit(repo, combined.tree, onto, commit)


def conflicts_in_words(account: str) -> str:
    """For a worker."""
    return (
        f"{material(account)}\nThe conflicts are committed with their markers. The side marked {OURS} is what others "
        f"have landed, and the side marked {THEIRS} is yours. Keep what both were meant to do."
    )
