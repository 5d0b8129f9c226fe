"""The git remote between a remote supervisor and a node. Its refs are under `refs/looop/`, so they start no CI.

A turn's *ticket* is a ref whose parents are the commits that it needs. Taking it deletes it, which only one can do: so
a turn runs at most once, and one whose ticket was taken back has cost nothing. Its *result* is a commit whose tree
holds the progress, log, question and reports, and whose parent is the work.
"""

import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from looop.host.git import Git, GitError
from looop.store.profile import Profile

_FOR_TRANSPORT = ("transfer.fsckObjects=false", "safe.bareRepository=all")


class Remote:
    def __init__(self, profile: Profile, url: str, repository: Path, order_id: str) -> None:
        """`repository` is a bare one of looop's own, here."""
        self._profile, self._url, self._repository = profile, profile.expand_url(url), repository
        self._ticket, self._result = (f"refs/looop/turns/{order_id}/{name}" for name in ("ticket", "result"))
        self._git = Git(repository, profile.user_env)
        self._transport = Git(repository, profile.user_env, config=_FOR_TRANSPORT, as_user=True)

    def post_ticket(self, commits: Iterable[str | None]) -> str:
        parents = list(dict.fromkeys(filter(None, commits)))
        options = (word for parent in parents for word in ("-p", parent))
        ticket = self._git("commit-tree", self._git("mktree"), *options, "-m", self._ticket)
        self._transport("push", "-q", "--force", "--", self._url, f"{ticket}:{self._ticket}")
        return ticket

    def post_refs(self, mirror: Path, place: str) -> None:
        """They stay there, so that the next turn need not send the history again."""
        replace(self._transport, folder=mirror)(
            "push", "-q", "--force", "--prune", "--", self._url, f"refs/*:{place}/*"
        )

    def fetch_refs(self, repository: Path, place: str) -> None:
        options = ("-q", "--prune", "--no-tags", "--no-write-fetch-head")
        replace(self._transport, folder=repository)("fetch", *options, "--", self._url, f"+{place}/*:refs/*")

    def take_ticket(self) -> bool:
        """Whether this call was the one to take it. Raises GitError if the remote cannot be reached."""
        if not (ticket := self._fetch(self._ticket)):
            return False
        lease = f"--force-with-lease={self._ticket}:{ticket}"
        try:
            self._transport("push", "-q", "--porcelain", lease, "--", self._url, f":{self._ticket}")
        except GitError:
            if self._fetch(self._ticket):
                raise
            return False
        return True

    def post_result(self, files: Path, work: str | None) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            git = self._on(files, Path(scratch))
            git("add", "--all", "--force")
            result = git("commit-tree", git("write-tree"), *(("-p", work) if work else ()), "-m", self._result)
        self._transport("push", "-q", "--force", "--", self._url, f"{result}:{self._result}")

    def fetch_result(self, files: Path) -> tuple[bool, str | None]:
        """Whether there is one, and the commit of its work. Its files are put into `files`, none as a symlink."""
        if not (result := self._fetch(self._result)):
            return False, None
        with tempfile.TemporaryDirectory() as scratch:
            self._on(files, Path(scratch))("read-tree", "--reset", "-u", result)
        return True, self._git("rev-parse", f"{result}^@").partition("\n")[0] or None

    def drop_result(self) -> None:
        self._transport.run("push", "-q", "--", self._url, f":{self._result}")

    def _fetch(self, ref: str) -> str | None:
        if not self._transport("ls-remote", "--", self._url, ref):
            return None
        self._transport("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--", self._url, f"+{ref}:{ref}")
        return self._git.commit(ref)

    def _on(self, files: Path, scratch: Path) -> Git:
        return Git(files, self._profile.user_env, self._repository, ("core.symlinks=false",), index=scratch / "index")
