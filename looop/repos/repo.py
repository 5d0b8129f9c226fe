"""A repo as one piece of work sees it: its settings, its base commit, and the commits made on that."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from looop.host import files
from looop.host.git import Git
from looop.model.errors import RepoTrouble
from looop.model.frozen import frozen
from looop.model.workers import RepoSettings
from looop.repos.folder import RepoFolder
from looop.repos.mirror import Mirror
from looop.repos.package_settings import PackageSettings
from looop.repos.source import Source
from looop.store.profile import Profile

SUBMODULE = "160000"


class Entry(NamedTuple):
    mode: str
    id: str


Entries = dict[str, Entry]


@frozen
class Part:
    """The repository itself, or one of its submodules."""

    prefix: str
    commit: str
    entries: Entries


class Repo:
    def __init__(
        self, profile: Profile, settings: RepoSettings, path: Path, results: Path, base: str | None = None
    ) -> None:
        """Brings the mirror up to date. New commits go into `results`, a repository that borrows from it."""
        self.profile, self.settings, self.results = profile, settings, results
        self.folder = RepoFolder.of(profile, settings.folder_name)
        self.source = Source.find(profile, path)
        self.package = self.source.package if settings.package is None else settings.package
        self.branch = self.source.branch(settings.branch, of_origin=settings.of_origin)
        self.base = base or self.branch.tip
        self.mirror = Mirror(self.folder, self.source)
        self.mirror.update(self.branch)
        if self.base != self.branch.tip and not self.mirror.fetch(self.base):
            raise RepoTrouble(f"{self.source.top} has no commit {self.base[:12]}", "mend the repo's `path`")
        self.git = Git(results, profile.user_env)
        self._entries: dict[str, Entries] = {}
        self._files: dict[str, Entries] = {}
        self._parts: dict[tuple[str, str], list[Part]] = {}
        self._open_results()

    def _open_results(self) -> None:
        alternates, mirrors = self.results / "objects/info/alternates", bytes(self.mirror.path / "objects") + b"\n"
        if not (self.results / "HEAD").exists():
            self.mirror.borrow(self.results)
            (self.results / "refs/heads/base").write_text(f"{self.base}\n")
        elif mirrors not in files.read_from(alternates, 0):
            files.append(alternates, mirrors)

    def take_in(self, commit: str) -> None:
        """Makes sure of a commit that no ref of the mirror's may lead to. No other work gets to see it."""
        if not self.git.succeeds("cat-file", "-e", commit):
            git = replace(self.git, as_user=True, config=("fetch.fsckObjects=false",))
            git("fetch", "-q", "--no-tags", "--no-write-fetch-head", self.source.git_dir, commit)

    def tree_of(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def entries(self, commit: str) -> Entries:
        """Each file, symlink and submodule of a commit."""
        if commit not in self._entries:
            rows = (row.partition("\t") for row in self.git.items("ls-tree", "-r", "-z", commit))
            self._entries[commit] = {path: Entry(head[:6], head.rpartition(" ")[2]) for head, _, path in rows}
        return self._entries[commit]

    def text(self, commit: str, path: str) -> str:
        """Empty if the commit has no such file."""
        return self.text_of(self.entries(commit).get(path))

    def text_of(self, entry: Entry | None) -> str:
        if entry is None or entry.mode == SUBMODULE:
            return ""
        return self.git.output("cat-file", "blob", entry.id).decode("utf-8-sig", "replace")

    def parts(self, commit: str, prefix: str = "") -> list[Part]:
        """A submodule is among them if the person has it checked out."""
        if (commit, prefix) not in self._parts:
            found = [Part(prefix, commit, self.entries(commit))]
            for path, entry in self.entries(commit).items():
                if entry.mode == SUBMODULE and self._has_submodule(prefix + path, entry):
                    found += self.parts(entry.id, f"{prefix}{path}/")
            self._parts[commit, prefix] = found
        return self._parts[commit, prefix]

    def files(self, commit: str) -> Entries:
        """Each file and symlink, with those of its submodules."""
        if commit not in self._files:
            found = ((part.prefix + path, entry) for part in self.parts(commit) for path, entry in part.entries.items())
            self._files[commit] = {path: entry for path, entry in found if entry.mode != SUBMODULE}
        return self._files[commit]

    def _has_submodule(self, path: str, entry: Entry) -> bool:
        git_dir = self.source.submodule_git_dir(path)
        if self.mirror.fetch(entry.id, git_dir):
            return True
        if git_dir and self.entries(self.base).get(path) == entry:
            problem = f"the submodule {path} of {self.source.top} lacks its commit {entry.id[:12]}"
            raise RepoTrouble(problem, "run `git submodule update --init --recursive` there")
        return False

    def globs(self, patterns: Sequence[str]) -> list[str]:
        return in_repo(patterns, self.package)

    @cached_property
    def package_settings(self) -> PackageSettings:
        return PackageSettings.of(self.profile)

    @cached_property
    def package_and_parents(self) -> list[str]:
        """Each with a slash at its end, the nearest first."""
        names = self.package.split("/")[:-1]
        return ["".join(f"{name}/" for name in names[:depth]) for depth in range(len(names), -1, -1)]


def in_repo(patterns: Sequence[str], package: str) -> list[str]:
    """A glob from the settings counts from the repository's top and from the package, and may name a folder."""
    starts = dict.fromkeys(("", package))
    return [f"{start}{pattern}{below}" for pattern in patterns for start in starts for below in ("", "/**")]
