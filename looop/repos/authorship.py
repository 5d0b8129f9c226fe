"""Commits in the person's name, and with their signature."""

import shlex
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from looop.host import files
from looop.host.git import GitError
from looop.model.errors import RepoTrouble
from looop.repos.source import Source

SIGN_WITHIN_S = 20


def identity_of(source: Source) -> dict[str, str]:
    """git's variables, as far as the person has said who they are."""
    environ, config, found = source.profile.user_env, source.config, {}
    for who in ("author", "committer"):
        for what in ("name", "email"):
            variable = f"GIT_{who}_{what}".upper()
            if value := environ.get(variable) or config.get(f"{who}.{what}") or config.get(f"user.{what}"):
                found[variable] = value
    return found


def signs_commits(source: Source) -> bool:
    """The last value is looop's own, which turns signing off for all its other commands."""
    *theirs, _ = source.git("config", "--type=bool", "--get-all", "commit.gpgSign").split()
    return theirs[-1:] == ["true"]


def sign(source: Source, commits: Sequence[str]) -> list[str]:
    """The same trees and messages, one on the other. Nobody is asked for a passphrase."""
    signed: dict[str, str] = {}
    with tempfile.TemporaryDirectory(dir=source.profile.state.parent) as folder:
        config = (f"gpg.openpgp.program={_gpg_that_asks_nothing(source, Path(folder))}",)
        variables = identity_of(source) | {"SSH_ASKPASS_REQUIRE": "never"}
        git = replace(source.git, config=config, variables=variables, timeout_s=SIGN_WITHIN_S)
        for commit in commits:
            message = git.output("cat-file", "commit", commit).partition(b"\n\n")[2]
            parents = as_parents(signed.get(each, each) for each in git("rev-parse", f"{commit}^@").split())
            try:
                signed[commit] = git("commit-tree", "-S", f"{commit}^{{tree}}", *parents, stdin=message)
            except GitError as error:
                fix = "unlock your signing key; `looop task land ID` then tries again at once, with no new check"
                raise RepoTrouble(f"its commits cannot be signed: {error}", fix) from None
    return list(signed.values())


def as_parents(commits: Iterable[str]) -> list[str]:
    """Options for `git commit-tree`."""
    return [word for commit in dict.fromkeys(commits) for word in ("-p", commit)]


def _gpg_that_asks_nothing(source: Source, folder: Path) -> Path:
    program = source.config.get("gpg.openpgp.program") or source.config.get("gpg.program") or "gpg"
    script = f'#!/bin/sh\nexec {shlex.quote(program)} --batch --pinentry-mode error "$@"\n'
    files.write(folder / "gpg", script, mode=0o700, sync=False)
    return folder / "gpg"
