"""Tasks from a Markdown list."""

import json
import re
import textwrap
from collections.abc import Iterable
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path

from looop.host import files
from looop.model.errors import BadInput
from looop.model.tasks import MAX_OPEN_TASKS, Task
from looop.model.text import plain_output
from looop.store import commits
from looop.store.profile import Profile

MAX_BYTES = 4 * 1024 * 1024
MAX_ITEM_CHARS = 32_000
ALIKE = 0.8

_MARKER = re.compile(r"\s*(?:[-+*]|\d+[.)])\s+")
_BOX = re.compile(r"\[( *[xX]? *)\](?:\s+|$|(?<!\[\])(?=\w))")
_FINISHED = re.compile(r"(?i)\W*(done|completed?|finished|archived?)\W*")


def read_items(path: Path) -> list[str]:
    if (text := files.read_text(path, MAX_BYTES)) is None:
        raise BadInput(f"{path}: there is no such file")
    items = items_in(text, str(path))
    if items is None:
        raise BadInput(f"{path}: it has no list; begin each task's line with '- '")
    return items


def items_in(text: str, path: str) -> list[str] | None:
    """The open items of its lists, each with all that is nested in it. None if it has no list. Raises BadInput."""
    from markdown_it import MarkdownIt  # Loading it would slow every worker's start.

    lines = plain_output(text.encode()).replace("\u00a0", " ").expandtabs(4).split("\n")
    tokens = MarkdownIt().disable("inline").parse("\n".join(lines))
    items, is_finished = [], False
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0:
            is_finished = bool(_FINISHED.fullmatch(tokens[index + 1].content))
        elif token.type == "list_item_open" and token.level == 1 and token.map and not is_finished:
            items.append(_without_its_marker(lines[token.map[0] : token.map[1]]))
    has_a_list = any(token.type == "list_item_open" for token in tokens)
    return _open_ones(path, items) if has_a_list else None


def _without_its_marker(item: list[str]) -> str:
    first = _MARKER.sub("", f"{item[0]} ", count=1).rstrip()
    rest = textwrap.dedent("\n".join(item[1:]))
    return f"{first}\n{rest}".strip()


def _open_ones(path: str, items: list[str]) -> list[str]:
    """Where some items have boxes, those without are notes."""
    boxed = [(box[1], item[box.end() :]) for item in items if (box := _BOX.match(item))]
    if boxed:
        items = [item for mark, item in boxed if not mark.strip()]
    items = [item for item in items if item and not item.startswith("~~")]
    if len(items) > MAX_OPEN_TASKS or any(len(item) > MAX_ITEM_CHARS for item in items):
        raise BadInput(
            f"{path}: past the limit of {MAX_OPEN_TASKS:,} items, or of {MAX_ITEM_CHARS:,} characters in one"
        )
    return items


def key_of(prompt: str) -> str:
    """Its first line, whatever its case and spacing."""
    return " ".join(prompt.strip().partition("\n")[0].casefold().split())


def remembering(profile: Profile, added: Iterable[Task]) -> commits.Change:
    lines = (json.dumps([task.repo, key_of(task.prompt), task.id]) for task in added)
    return commits.append(profile.tasks / "titles.jsonl", "\n".join(lines))


def earlier_tasks(profile: Profile, repo: str | None) -> dict[str, str]:
    """The id of each task that a person has added for this repo, by its key."""
    found = {}
    for line in files.read_from(profile.tasks / "titles.jsonl", 0).splitlines():
        with suppress(ValueError, TypeError):
            its_repo, key, task_id = json.loads(line)
            if its_repo == repo:
                found[key] = task_id
    return found


def resembled(key: str, others: dict[str, set[str]]) -> str | None:
    """`others` has the words of each earlier key. Sharing half of them comes first, as it is far quicker to tell."""
    words = set(key.split())
    close = (other for other, theirs in others.items() if 2 * len(words & theirs) >= max(len(words), len(theirs)))
    return next((other for other in close if SequenceMatcher(None, key, other).ratio() >= ALIKE), None)
