"""What every kind of project is read from, and what comes of it."""

from functools import cached_property
from typing import Any

from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.repos.documents import parse_document
from looop.repos.repo import Repo


@frozen
class Proposal:
    setup: str | None = None
    build: str | None = None
    verify: str | None = None


@frozen
class Folder:
    """The files of one folder, as they are on the repo's branch."""

    repo: Repo
    prefix: str

    @cached_property
    def paths(self) -> list[str]:
        entries = self.repo.entries(self.repo.base)
        return [path.removeprefix(self.prefix) for path in entries if path.startswith(self.prefix)]

    @property
    def with_parents(self) -> list["Folder"]:
        return [Folder(self.repo, prefix) for prefix in self.repo.package_and_parents]

    def has(self, *names: str) -> bool:
        return any(self.prefix + name in self.repo.entries(self.repo.base) for name in names)

    def text(self, name: str) -> str:
        return self.repo.text(self.repo.base, self.prefix + name).replace("\r\n", "\n")

    def document(self, name: str) -> dict[str, Any]:
        """A TOML or JSON file; empty if there is none."""
        if not self.has(name):
            return {}
        try:
            return dict(parse_document(name, self.text(name)))
        except (ValueError, TypeError) as error:
            raise BadInput(
                f"{self.prefix}{name} cannot be read ({error}); mend it, or give --setup and --verify"
            ) from None
