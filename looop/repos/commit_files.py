"""The files of one commit, read without a checkout."""

import re
from functools import cached_property

from looop.host.git import Git


class CommitFiles:
    def __init__(self, git: Git, commit: str) -> None:
        self._git, self.commit = git, commit

    @cached_property
    def paths(self) -> list[str]:
        return re.findall(r"(?:^|\0)100\d+ blob \w+\t([^\0]+)", self._listing)

    @cached_property
    def links(self) -> list[str]:
        return re.findall(r"(?:^|\0)120000 blob \w+\t([^\0]+)", self._listing)

    @cached_property
    def _listing(self) -> str:
        return self._git("ls-tree", "-r", "-z", self.commit)

    def data(self, path: str) -> bytes:
        return self._git.output("cat-file", "blob", f"{self.commit}:{path}")

    def text(self, path: str) -> str:
        return self.data(path).decode("utf-8-sig", "replace")
