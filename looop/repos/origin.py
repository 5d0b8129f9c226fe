"""Fetching from `origin` and pushing to it, in the person's repository and with their login. Nothing is ever forced."""

from looop.host import files
from looop.host.git import GitError
from looop.model.errors import RepoTrouble
from looop.model.frozen import frozen
from looop.repos.folder import RepoFolder
from looop.repos.source import HEADS, ORIGIN, Source

_PUSH = ("push", "-q", "--no-verify", "--recurse-submodules=no")


@frozen
class Origin:
    source: Source
    folder: RepoFolder

    def fetch(self, branch: str) -> str:
        """Returns its head. Raises RepoTrouble."""
        try:
            with files.locked(self.folder.fetch_lock):
                self.source.fetch("origin", f"+{HEADS}{branch}:{ORIGIN}{branch}")
        except GitError as error:
            raise RepoTrouble(
                f"origin's {branch} cannot be fetched: {error}", "see that `git fetch` works there"
            ) from None
        return self.source.git.commit(ORIGIN + branch)

    def has(self, branch: str) -> bool:
        return HEADS + branch in self.source.git("ls-remote", "origin", HEADS + branch).split()

    def push(self, commit: str, branch: str) -> None:
        """Hooks are off, so what LFS's hook would send is sent here."""
        git = self.source.git
        if self.source.has_filter("lfs") and git.succeeds("grep", "-q", "filter=lfs", commit, "--", "*.gitattributes"):
            git("lfs", "push", "origin", commit)
        with files.locked(self.folder.fetch_lock):
            git(*_PUSH, "origin", f"{commit}:{HEADS}{branch}")

    def require_the_right_to_push(self, commit: str) -> None:
        self.source.git(*_PUSH, "--dry-run", "origin", f"{commit}:{HEADS}looop/doctor")
