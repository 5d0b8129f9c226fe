"""A task's change, by file and line."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from looop.model.errors import Refused
from looop.model.frozen import frozen
from looop.model.text import printable
from looop.status.changes import change_of
from looop.store import tasks
from looop.store.profile import Profile

BLOCK_ROWS = 200
MAX_LINES = 200_000
REMEMBERED = 8

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_MODES = {"100644": "file", "100755": "executable file", "120000": "symlink", "160000": "submodule"}


class Row(NamedTuple):
    kind: Literal["same", "added", "removed", "note"]
    old: int | None
    new: int | None
    text: str

    @property
    def line(self) -> str:
        """As a comment names it."""
        return f"-{self.old}" if self.kind == "removed" else str(self.new)


@frozen
class File:
    path: str
    notes: list[str]
    """What has changed besides its lines."""
    rows: list[Row]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(row.kind for row in self.rows)

    @property
    def blocks(self) -> list[list[Row]]:
        """The browser lays out, and has highlighted, only the blocks that come into sight."""
        return [self.rows[start : start + BLOCK_ROWS] for start in range(0, len(self.rows), BLOCK_ROWS)]


class Diffs:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.of = lru_cache(REMEMBERED)(self._read)

    def _read(self, task_id: str, commit: str) -> list[File]:
        change = change_of(self._profile, tasks.require(self._profile, task_id))
        if not change or change.commit != commit:
            raise Refused(f"task {task_id} has changed; load this page again")
        patch = change.patch()
        if patch.count("\n") > MAX_LINES:
            raise Refused(f"the diff has over {MAX_LINES:,} lines; `looop task diff {task_id}` shows it")
        return files_in(printable(patch))


def files_in(patch: str) -> list[File]:
    found = []
    for section in f"\n{patch}".split("\ndiff --git ")[1:]:
        head, mark, body = section.partition("\n@@")
        names, *headers = head.split("\n")
        rows = list(_rows(f"@@{body}".split("\n"))) if mark else []
        found.append(File(_path(names, headers), list(_notes(headers)), rows))
    return found


def _path(names: str, headers: list[str]) -> str:
    """`names` is "a/PATH b/PATH", each in quotes if it is odd. The two differ only for a rename."""
    for header in headers:
        if header.startswith("rename to "):
            return header.removeprefix("rename to ")
    return names[len(names) // 2 + 1 :].replace("b/", "", 1)


def _notes(headers: list[str]) -> Iterator[str]:
    for header in headers:
        match header.split(" "):
            case ["new" | "deleted" as what, "file", "mode", mode]:
                yield f"{what} {_MODES.get(mode, 'file')}"
            case ["new", "mode", mode]:
                yield "now executable" if mode == "100755" else "no longer executable"
            case ["index", _, "120000" | "160000" as mode]:
                yield _MODES[mode]
            case ["rename", "from", *_]:
                yield header.replace("rename", "renamed", 1)
            case ["Binary", *_]:
                yield "binary, so not shown"


def _rows(lines: list[str]) -> Iterator[Row]:
    old = new = 0
    for line in lines:
        sign, text = line[:1], line[1:]
        if sign == "+":
            yield Row("added", None, new, text)
        elif sign == "-":
            yield Row("removed", old, None, text)
        elif sign == " ":
            yield Row("same", old, new, text)
        else:
            yield Row("note", None, None, line)
        old += sign in ("-", " ")
        new += sign in ("+", " ")
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
