"""Which kind of project a repo is, and so which commands it gets."""

import os
import re
from dataclasses import replace

from looop.repos.proposals import node, python
from looop.repos.proposals.base import Folder, Proposal
from looop.repos.repo import Repo

_HOOK_FILES = {
    ".pre-commit-config.yaml": "pre-commit run --all-files",
    ".husky/pre-commit": "sh -e .husky/pre-commit",
    ".githooks/pre-commit": "sh -e .githooks/pre-commit",
    "lefthook.yml": "lefthook run pre-commit --all-files",
}


def propose(repo: Repo) -> Proposal:
    """That of the first kind whose tests are found."""
    folder = Folder(repo, repo.package)
    found = list(filter(None, (kind(folder) for kind in (python.propose, node.propose, _cargo, _go))))
    if with_tests := [each for each in found if each.verify]:
        return with_tests[0]
    makefile = folder.text("Makefile")
    target = re.search(r"(?m)^(tests?)\s*:", makefile) or re.search(r"(?m)^(check)\s*:", makefile)
    return replace(found[0] if found else Proposal(), verify=f"make {target[1]}" if target else None)


def _cargo(folder: Folder) -> Proposal | None:
    return Proposal("cargo fetch", verify="cargo test --offline") if folder.has("Cargo.toml") else None


def _go(folder: Folder) -> Proposal | None:
    return Proposal("go mod download", verify="go test ./...") if folder.has("go.mod") else None


def commit_hooks(repo: Repo) -> dict[str, str | None]:
    """Each that the repo has, and the command that runs it, if a checkout can."""
    top = Folder(repo, "")
    found: dict[str, str | None] = {name: command for name, command in _HOOK_FILES.items() if top.has(name)}
    own = repo.source.git_dir / "hooks/pre-commit"
    if not found and os.access(own, os.X_OK):
        found[str(own)] = None
    return found
