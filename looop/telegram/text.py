"""The text of a message. Nothing in it is parsed as markup: each span is given by its offset.

Outside text is always set as code, where Telegram makes no link or command, and where it cannot pass for looop's words.
"""

import re
from dataclasses import dataclass, field
from typing import Literal, Self

from looop.model.frozen import frozen
from looop.model.text import printable

MAX_UNITS = 4_096

Style = Literal["bold", "code", "pre"]

_ALTERED = re.compile("[\t\u030a\u0333\u033f]")


def units(text: str) -> int:
    """Telegram's offsets count UTF-16 code units, of which an emoji has two."""
    return len(text.encode("utf-16-le")) // 2


def clipped(text: str, limit: int) -> str:
    if units(text[: limit + 1]) <= limit:
        return text
    return text[:limit].encode("utf-16-le")[: 2 * (limit - 1)].decode("utf-16-le", "ignore") + "…"


def arrives_unchanged(text: str) -> bool:
    """Of what is printable, Telegram turns a tab into a space, and drops three combining marks."""
    return not _ALTERED.search(text)


@frozen
class Entity:
    type: Style
    offset: int
    length: int


@dataclass
class Text:
    content: str = ""
    entities: list[Entity] = field(default_factory=list)

    @property
    def size(self) -> int:
        return units(self.content)

    def say(self, own_words: str) -> Self:
        self.content += own_words
        return self

    def bold(self, own_words: str) -> Self:
        return self._span("bold", own_words)

    def code(self, outside: str) -> Self:
        return self._span("code", printable(outside))

    def block(self, label: str, outside: str) -> Self:
        """A paragraph: looop's label, and below it what someone else wrote. With nothing written, it is left out."""
        if not outside.strip():
            return self
        return self.paragraph(f"{label}\n")._span("pre", printable(outside))

    def paragraph(self, own_words: str = "") -> Self:
        if self.content:
            self.say("\n\n")
        return self.say(own_words)

    def copy(self) -> "Text":
        return Text(self.content, list(self.entities))

    def _span(self, style: Style, text: str) -> Self:
        if text:
            self.entities.append(Entity(style, self.size, units(text)))
        return self.say(text)
