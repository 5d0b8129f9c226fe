"""What a result changes, and the doubts that can be read from that alone."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.text import some_of
from looop.model.workers import Doubt
from looop.repos.combining import MARKER
from looop.repos.commit_files import CommitFiles
from looop.repos.globs import HUMAN_OWNED, human_owned
from looop.repos.inputs import inputs_among
from looop.repos.repo import SUBMODULE, Entry, Repo

LARGE_FILES = 1_000
LARGE_BYTES = 10 * 1024 * 1024
MAX_PATCH_BYTES = 2 * LARGE_BYTES


@frozen
class Changes:
    repo: Repo
    commit: str

    @cached_property
    def files(self) -> dict[str, tuple[Entry | None, Entry | None]]:
        """Each changed path, before and after."""
        words = self.repo.git.items("diff-tree", "-r", "-z", "--no-renames", self.repo.base, self.commit)
        found = {}
        for head, path in zip(words[::2], words[1::2], strict=True):
            old_mode, new_mode, old, new, _ = head.removeprefix(":").split(" ")
            found[path] = (_entry(old_mode, old), _entry(new_mode, new))
        return found

    def texts(self, path: str) -> tuple[str, str]:
        """Before and after."""
        before, after = self.files[path]
        return self.repo.text_of(before), self.repo.text_of(after)

    def doubts(self) -> Iterator[Doubt]:
        repo = self.repo
        if inputs := inputs_among(repo, self.files):
            yield Doubt("changed-dependencies", f"it changes {some_of(inputs)}")
        if owned := self._of_a_persons_paths():
            yield Doubt("human-owned", owned)
        if leaking := list(self._files_with_secrets()):
            yield Doubt("secret", f"it adds what looks like a secret to {some_of(leaking)}")
        if unresolved := self._files_with_conflicts():
            yield Doubt("unfinished", f"it leaves conflict markers in {some_of(unresolved)}")
        size_bytes = self._size_bytes()
        if len(self.files) > LARGE_FILES or size_bytes > LARGE_BYTES:
            yield Doubt("large", f"it changes {len(self.files):,} files, which hold {size_bytes / 2**20:,.0f} MB")

    def _of_a_persons_paths(self) -> str:
        repo, base, listed = self.repo, CommitFiles(self.repo.git, self.repo.base), []
        if any(path.lower().endswith("ho-paths.md") for path in (*base.paths, *base.links)):
            from looop.repos.owned_paths import owned_in  # Few repos need its parser.

            try:
                listed = owned_in(base)
            except BadInput as error:
                return f"cannot tell which paths are a person's: {error}"
        owned = human_owned(self.files, [*HUMAN_OWNED, *repo.globs([*repo.settings.human_owned, *listed])])
        return f"it changes {some_of(owned)}" if owned else ""

    def _files_with_secrets(self) -> Iterator[str]:
        """Every commit counts: a secret that a later one takes out is still on the branch."""
        git = replace(self.repo.git, max_output_bytes=MAX_PATCH_BYTES, config=("core.quotePath=false",))
        log = git.run("log", "--format=", "-p", "-U0", "--no-renames", f"{self.repo.base}..{self.commit}")
        for patch in log.stdout.decode(errors="replace").split("\n+++ ")[1:]:
            name, _, rest = patch.partition("\n")
            added = "\n".join(re.findall(r"(?m)^\+(.*)", rest))
            if self.repo.profile.secrets.mask(added) != added:
                yield name.strip('"\t').removeprefix("b/")

    def _files_with_conflicts(self) -> list[str]:
        changing = ("diff-tree", "-r", "-z", "--name-only", f"-G{MARKER}", self.repo.base, self.commit)
        return [path for path in self.repo.git.items(*changing) if re.search(f"(?m){MARKER}", self.texts(path)[1])]

    def _size_bytes(self) -> int:
        blobs = "".join(f"{after.id}\n" for _, after in self.files.values() if after and after.mode != SUBMODULE)
        return sum(map(int, self.repo.git("cat-file", "--batch-check=%(objectsize)", stdin=blobs).split()))


def _entry(mode: str, blob: str) -> Entry | None:
    return Entry(mode, blob) if int(mode) else None


def size_of(repo: Repo, start: str, commit: str) -> str:
    """The lines that are added and taken out, as in "+12 -3"."""
    counts = re.findall(r"(?m)^(\d+)\t(\d+)", repo.git("diff-tree", "-r", "--numstat", start, commit))
    return f"+{sum(int(added) for added, _ in counts)} -{sum(int(removed) for _, removed in counts)}"
