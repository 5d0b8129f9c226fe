"""The git repository that a worker leaves, read as mere data: none of its config, hooks or symlinks is obeyed."""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from looop.host import files
from looop.host.git import Git, GitError
from looop.model.errors import BadInput
from looop.repos.repo import Entries, Entry
from looop.repos.work_trees import UNDER_WAY

MAX_TEXT_BYTES = 32 * 1024 * 1024

_ID = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_OBJECT_FILE = re.compile(r"objects/([0-9a-f]{2}/[0-9a-f]+|pack/pack-\w+\.(pack|idx))|index|sharedindex\.\w+")


class WorkerGit:
    def __init__(self, git_dir: Path) -> None:
        is_real = git_dir.is_dir() and not git_dir.is_symlink()
        self._entries = dict(files.walk(git_dir)) if is_real else {}
        self._files = {path: Path(each) for path, each in self._entries.items() if each.is_file(follow_symlinks=False)}
        self.refs = {ref: commit for commit, ref in re.findall(rf"(?m)^({_ID}) (\S+)$", self._text("packed-refs"))}
        loose = {path: self._text(path).strip() for path in self._files if path.startswith("refs/")}
        self.refs |= {ref: text for ref, text in loose.items() if re.fullmatch(_ID, text)}

    @property
    def head(self) -> str | None:
        head = self._text("HEAD").strip()
        return head if re.fullmatch(_ID, head) else self.refs.get(head.removeprefix("ref: "))

    @property
    def tips(self) -> set[str]:
        """Each commit that it may want to keep: on a branch, in a stash, or on a detached HEAD that it then left."""
        left = re.findall(rf"(?m)^({_ID}) .*\tcheckout: moving from {_ID} to ", self._text("logs/HEAD"))
        stashed = re.findall(rf"(?m)^{_ID} ({_ID}) ", self._text("logs/refs/stash"))
        return {*self.refs.values(), *left, *stashed, *filter(None, [self.head])}

    @property
    def under_way(self) -> str | None:
        return next((what for name, what in UNDER_WAY.items() if name in self._entries), None)

    def lend_objects(self, stage: Path) -> None:
        """Gives a repository of ours its objects, and its index as `workers-index`."""
        for path in filter(_OBJECT_FILE.fullmatch, self._files):
            target = stage / ("workers-index" if path == "index" else path)
            target.parent.mkdir(exist_ok=True)
            os.chmod(self._files[path], 0o644)
            shutil.copyfile(self._files[path], target)

    def staged(self, stage: Git) -> tuple[Entries, set[str]] | None:
        """What its index lists, and which of that it has told git to leave out of the folder. None if unreadable."""
        assert stage.git_dir is not None
        if "index" not in self._files:
            return None
        try:
            rows = replace(stage, index=stage.git_dir / "workers-index").items("ls-files", "-z", "-t", "--stage")
        except GitError:
            return None
        entries, skipped = {}, set()
        for head, _, path in (row.partition("\t") for row in rows):
            tag, mode, blob, _ = head.split(" ")
            entries[path] = Entry(mode, blob)
            if tag == "S":
                skipped.add(path)
        return entries, skipped

    def _text(self, path: str) -> str:
        with suppress(KeyError, BadInput):
            return (files.read_bytes(self._files[path], MAX_TEXT_BYTES, follow=False) or b"").decode(errors="replace")
        return ""
