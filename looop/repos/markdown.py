"""What plans and lists of human-owned paths share: Markdown as a tree, and the paths that are named in it."""

import re

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

PATH_COLUMN = re.compile("(?i)file|path|glob|pattern|ファイル|パス")
LISTS = ("bullet_list", "ordered_list")


def tree_of(text: str) -> Node:
    return Node(MarkdownIt("commonmark").enable("table").parse(text))


def words(node: Node) -> str:
    """As typed, with its backticks."""
    return " ".join(each.content for each in node.walk() if each.type == "inline")


def spans(node: Node) -> list[str]:
    return [each.content for each in node.walk() if each.type == "code_inline"]


def rows_of(table: Node) -> list[Node]:
    """The header first."""
    return [node for node in table.walk() if node.type == "tr"]


def line_of(node: Node) -> int:
    return next((each.map[0] + 1 for each in node.walk() if each.map), 1)


def looks_like_path(text: str) -> bool:
    return bool(re.search(r"[/*]|\.\w+$", text)) and not re.search(r"://|[\s<>=$]|\(\)", text)


class Headings:
    """The headings that a block stands under."""

    def __init__(self) -> None:
        self._open: dict[str, str] = {}

    def enter(self, heading: Node) -> None:
        self._open = {tag: title for tag, title in self._open.items() if tag < heading.tag}
        self._open[heading.tag] = " ".join(words(heading).replace("*", "").split())

    @property
    def titles(self) -> list[str]:
        """Without the document's own."""
        return [title for tag, title in self._open.items() if tag != "h1"]
