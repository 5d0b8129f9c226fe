"""The one copy of a repo's history, from which every checkout borrows.

It holds only what the branch, the tags and `origin` reach, so no worker sees a stash or a private branch. Nothing is
ever pruned from it, so no checkout loses an object.
"""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from looop.host import files
from looop.host.git import Git, write_repository
from looop.repos.folder import RepoFolder
from looop.repos.source import Branch, Source

MAX_PACKS = 40


def packed(refs: dict[str, str]) -> bytes:
    """The text of git's `packed-refs`."""
    return "".join(f"{commit} {ref}\n" for ref, commit in sorted(refs.items())).encode(errors="surrogateescape")


class Mirror:
    def __init__(self, folder: RepoFolder, source: Source) -> None:
        self.path, self._folder, self._source = folder.mirror, folder, source
        self.git = Git(self.path, source.profile.user_env)

    def locked(self) -> AbstractContextManager[None]:
        return files.locked(self._folder.mirror_lock)

    def update(self, branch: Branch) -> None:
        refs, shallow = packed(branch.refs), self._source.shallow
        refs_file, shallow_file = self.path / "packed-refs", self.path / "shallow"
        with self.locked():
            known = files.read_from(refs_file, 0)
            if not known:
                write_repository(self.path, object_format=self._source.object_format)
            if shallow != files.read_from(shallow_file, 0):
                files.remove(refs_file)
                files.write(shallow_file, shallow) if shallow else files.remove(shallow_file)
                known = b""
            if refs != known:
                held = [f"^{line.split()[0].decode()}" for line in known.splitlines()]
                self._copy([*branch.refs.values(), *held], self._source.git_dir)
                self._complete(branch.tip)
                files.write(refs_file, refs)

    def fetch(self, commit: str, git_dir: Path | None = None) -> bool:
        """Takes in a commit that no ref may lead to, as of a submodule. Returns whether the mirror has it now."""
        if self.git.succeeds("cat-file", "-e", commit):
            return True
        lender = git_dir or self._source.git_dir
        if not self._reading(lender).succeeds("cat-file", "-e", commit):
            return False
        cuts = [f"--shallow {cut}" for cut in files.read_from(lender / "shallow", 0).decode().split()]
        held = [] if git_dir else [f"^{tip}" for tip in self.git("rev-parse", "--branches").split()]
        with self.locked():
            self._copy([*cuts, commit, *held], lender)
            self._complete(commit)
        return True

    def borrow(self, git_dir: Path, *also: Path, work_tree: bool = False) -> None:
        """Makes `git_dir` a repository that reads the mirror's objects, and those of `also`."""
        object_format = self._source.object_format
        write_repository(git_dir, borrowing_from=[*also, self.path], object_format=object_format, work_tree=work_tree)
        if shallow := files.read_from(self.path / "shallow", 0):
            (git_dir / "shallow").write_bytes(shallow)

    def _copy(self, revisions: Sequence[str], lender: Path) -> None:
        """Unlike a fetch, this takes the objects as they are: with their deltas, their old flaws, and their gaps."""
        self._pack(["--revs", "--missing=allow-any"], revisions, lender)
        if len(list(self.path.glob("objects/pack/*.pack"))) > MAX_PACKS:
            self.git.run("repack", "-q", "-d", "--geometric=2")

    def _complete(self, commit: str) -> None:
        """A partial clone has only the files that the person has needed so far."""
        if not (remote := self._source.promisor):
            return
        if absent := _absent(self._reading(self._source.git_dir), commit):
            options = ("--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none")
            git = replace(self._source.git, config=("fetch.negotiationAlgorithm=noop",))
            git("fetch", "-q", *options, "--stdin", remote, stdin="\n".join(absent))
        self._pack([], _absent(self.git, commit), self._source.git_dir)

    def _pack(self, options: Sequence[str], lines: Iterable[str], lender: Path) -> None:
        wanted = "".join(f"{line}\n" for line in dict.fromkeys(lines))
        always = ("-q", "--non-empty", "--delta-base-offset", "--window=0")
        self._reading(lender)("pack-objects", *always, *options, "objects/pack/pack", stdin=wanted)

    def _reading(self, lender: Path) -> Git:
        quoted = json.dumps(str(lender / "objects"), ensure_ascii=False)
        return replace(self.git, variables={"GIT_ALTERNATE_OBJECT_DIRECTORIES": quoted})


def _absent(git: Git, commit: str) -> list[str]:
    return re.findall(r"(?m)^\?(\w+)", git("rev-list", "--objects", "--no-walk", "--missing=print", commit))
