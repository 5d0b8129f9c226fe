"""Giving a result a branch in the person's repository."""

import os
from itertools import count
from pathlib import Path

from looop.model.errors import RepoTrouble
from looop.model.frozen import frozen
from looop.repos import work_trees
from looop.repos.source import HEADS, Source


@frozen
class Published:
    branch: str
    remark: str = ""


def require_publishable(source: Source, branch: str) -> None:
    """Raises RepoTrouble for what would stop `publish`, so that it is known before a model is paid."""
    for folder in (source.git_dir / "objects", source.git_dir / HEADS):
        if folder.exists() and not os.access(folder, os.W_OK):
            raise RepoTrouble(f"{folder} cannot be written, so no branch could be made", "make it writable")
    top = branch.partition("/")[0]
    for name in branches_of(source, top):
        if name == top or name.startswith(f"{branch}/"):
            problem = f"the branch {name} of {source.top} is in the way of {branch}"
            raise RepoTrouble(problem, f"rename it, as in `git branch -m {name} my-{name}`")


def publish(source: Source, results: Path, commit: str, branch: str) -> Published:
    """No commit of an earlier branch of that name is lost. Publishing the same commit again changes nothing."""
    git = source.git
    source.fetch(results, commit)
    taken = branches_of(source, branch.partition("/")[0])
    earlier = taken.get(branch)
    if earlier in (None, commit):
        git("update-ref", HEADS + branch, commit, earlier or "")
        return Published(branch)
    if work_trees.is_in_use(source, branch):
        spare = _keep_as_spare(source, taken, branch, commit)
        return Published(spare, f"you have {branch} checked out, so this is {spare}")
    remark = ""
    if not git.is_ancestor(earlier, commit):
        remark = f"the earlier {branch} is now {_keep_as_spare(source, taken, branch, earlier)}"
    git("update-ref", HEADS + branch, commit, earlier)
    return Published(branch, remark)


def is_published(source: Source, commit: str) -> bool:
    """Whether a branch or tag of the person's still leads to `commit`."""
    return bool(source.git.run("for-each-ref", "--count=1", "--contains", commit, HEADS, "refs/tags").stdout)


def branches_of(source: Source, top: str) -> dict[str, str]:
    listing = source.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", HEADS + top)
    return dict(line.split(" ") for line in listing.split("\n") if line)


def _keep_as_spare(source: Source, taken: dict[str, str], branch: str, commit: str) -> str:
    names = (f"{branch}-{number}" for number in count(2))
    spare = next(name for name in names if taken.get(name, commit) == commit)
    source.git("update-ref", HEADS + spare, commit, taken.get(spare, ""))
    return spare
