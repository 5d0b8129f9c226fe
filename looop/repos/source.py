"""The person's own repository. git runs there under their config, as it does for them, but with hooks off."""

import os
import re
import shlex
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from looop.host import files
from looop.host.git import Git, GitError
from looop.model.errors import Refused
from looop.model.frozen import frozen
from looop.model.text import did_you_mean
from looop.store.profile import Profile

if TYPE_CHECKING:
    from looop.model.settings import Settings

HEADS, TAGS, ORIGIN = "refs/heads/", "refs/tags/", "refs/remotes/origin/"

_USUAL_BRANCHES = ("main", "master")


@frozen
class Branch:
    name: str
    tip: str
    refs: dict[str, str]
    """All that a checkout may know of: the branch, the tags, and what is known of `origin`."""


@frozen
class Source:
    profile: Profile
    top: Path
    git_dir: Path
    """The one that all its work trees share."""
    package: str
    """The folder that the settings name, with a slash at its end. Empty for the whole repository."""
    object_format: str

    @classmethod
    def find(cls, profile: Profile, path: Path) -> Self:
        """Raises Refused unless `path` is a repository, or a folder in one."""
        if not (path := path.resolve()).is_dir():
            raise Refused(f"there is no folder {path}")
        git = Git(path, profile.user_env, as_user=True, variables={"GIT_CEILING_DIRECTORIES": ""})
        found = git.run("rev-parse", "--show-object-format", "--git-common-dir", "--show-prefix")
        if not found.ok:
            raise Refused(f"git does not work in {path}: {' '.join(os.fsdecode(found.stderr).split())}")
        object_format, git_dir, package = os.fsdecode(found.stdout).split("\n")[:3]
        top = path.parents[package.count("/") - 1] if package else path
        return cls(profile, top, (path / git_dir).resolve(), package, object_format)

    @classmethod
    def with_its_branch(cls, profile: Profile, settings: "Settings", name: str | None) -> tuple[Self, Branch]:
        """Of a repo in the settings. Raises Refused."""
        repo = settings.repo_named(name or "")
        source = cls.find(profile, profile.expand(repo.path))
        return source, source.branch(repo.branch, of_origin=repo.land == "pr")

    @property
    def path(self) -> Path:
        return self.top / self.package

    @cached_property
    def git(self) -> Git:
        return Git(self.top, self.profile.user_env, as_user=True)

    @cached_property
    def config(self) -> dict[str, str]:
        entries = (entry.partition("\n") for entry in self.git.items("config", "-z", "--list"))
        return {key: value for key, _, value in entries}

    def branch(self, name: str | None, *, of_origin: bool = False) -> Branch:
        """By default, the one that `origin` calls its default. Raises Refused if there is no such branch."""
        listing = self.git("for-each-ref", "--format=%(refname) %(objectname) %(symref)", HEADS, TAGS, ORIGIN)
        rows = [line.split(" ") for line in listing.split("\n") if line]
        refs = {ref: commit for ref, commit, _ in rows}
        kinds = (HEADS, ORIGIN) if of_origin else (ORIGIN, HEADS)  # The last wins.
        tips = {ref.removeprefix(kind): refs[ref] for kind in kinds for ref in refs if ref.startswith(kind)}
        if not tips:
            raise Refused(f"{self.top} has no commit on any branch; commit something first")
        origins = [target.removeprefix(ORIGIN) for ref, _, target in rows if ref == f"{ORIGIN}HEAD"]
        name = name or next((each for each in (*origins, *_USUAL_BRANCHES) if each in tips), None) or self._current()
        if name not in tips:
            raise Refused(f"{self.top} has no branch {name!r}{did_you_mean(name, tips)}")
        shown = {ref: commit for ref, commit in refs.items() if not ref.startswith(HEADS)}
        return Branch(name, tips[name], {ORIGIN + name: tips[name]} | shown | {HEADS + name: tips[name]})

    def _current(self) -> str:
        try:
            return self.git("symbolic-ref", "--short", "HEAD")
        except GitError:
            fix = f"name it with `looop repo add {shlex.quote(str(self.path))} --branch BRANCH`"
            raise Refused(f"cannot tell which branch of {self.top} work starts from; {fix}") from None

    def fetch(self, origin: Path | str, refspec: str) -> None:
        self.git("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", origin, refspec)

    def require_package(self, commit: str) -> None:
        if self.package and not self.git.succeeds("cat-file", "-e", f"{commit}:{self.package}"):
            raise Refused(f"{self.path} is not a repository, and {self.top} tracks nothing in it")

    @property
    def ignored(self) -> bytes:
        """What the person's git ignores, apart from `.gitignore` files."""
        usual = self.profile.keys.parent / "git/ignore"
        own = self.profile.expand(self.config.get("core.excludesfile", str(usual)))
        paths = [path for path in (self.top / own, self.git_dir / "info/exclude") if path.is_file()]
        return b"".join(path.read_bytes().removeprefix(b"\xef\xbb\xbf") + b"\n" for path in paths)

    @property
    def origin_url(self) -> str | None:
        """With no password or token in it."""
        url = self.config.get("remote.origin.url")
        return url and re.sub(r"^(https?://)[^/]*@", r"\1", url)

    @property
    def shallow(self) -> bytes:
        """The commits at which its history is cut off."""
        return files.read_from(self.git_dir / "shallow", 0)

    @property
    def promisor(self) -> str | None:
        """The remote that has what a partial clone lacks."""
        keys = (re.fullmatch(r"remote\.(.+)\.promisor", key) for key, value in self.config.items() if value == "true")
        return next((found[1] for found in keys if found), self.config.get("extensions.partialclone"))

    def has_filter(self, name: str) -> bool:
        return any(self.config.get(f"filter.{name}.{key}") for key in ("clean", "process"))

    def submodule_git_dir(self, path: str) -> Path | None:
        """None if the person has not checked that submodule out."""
        if (self.top / path / ".git").exists():
            with suppress(Refused):
                return Source.find(self.profile, self.top / path).git_dir
        return None
