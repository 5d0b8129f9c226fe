"""Comments on the lines of a diff, and the one revision that they become."""

from collections.abc import Mapping
from contextlib import suppress

from looop.model.errors import LooopError
from looop.model.frozen import frozen
from looop.model.text import material, one_line
from looop.web.diffs import Diffs


@frozen
class Comment:
    commit: str
    line: str
    """Its number in the new file; for a removed line, a minus and its number in the old one."""
    path: str
    text: str

    @property
    def field(self) -> str:
        return f"comment:{self.commit}:{self.line}:{self.path}"

    @property
    def place(self) -> str:
        kind = "removed line" if self.line.startswith("-") else "line"
        return f"{one_line(self.path)}, {kind} {self.line.removeprefix('-')}"


def comments_in(form: Mapping[str, str]) -> list[Comment]:
    found = []
    for name, text in form.items():
        match name.split(":", 3):
            case ["comment", commit, line, path] if text.strip():
                found.append(Comment(commit, line, path, text))
    return found


def revision_from(diffs: Diffs, task_id: str, form: Mapping[str, str]) -> str:
    parts = [form.get("words", "").strip()]
    for comment in comments_in(form):
        quoted = _line_of(diffs, task_id, comment)
        parts.append("\n".join([f"On {comment.place}:", *quoted, comment.text.strip()]))
    return "\n\n".join(filter(None, parts))


def _line_of(diffs: Diffs, task_id: str, comment: Comment) -> list[str]:
    """A worker wrote that line, so it is fenced off from the person's words. One of an earlier commit is not quoted."""
    with suppress(LooopError):
        rows = (row for file in diffs.of(task_id, comment.commit) if file.path == comment.path for row in file.rows)
        return [material(row.text, 500) for row in rows if row.line == comment.line]
    return []
