"""Laying out one card within Telegram's limit, and knowing whether all that a yes would cover is on it."""

import re
from dataclasses import dataclass, field

from looop.model.frozen import frozen
from looop.model.secrets import Secrets
from looop.model.text import printable
from looop.telegram.text import MAX_UNITS, Text, arrives_unchanged, clipped, units

ROOM_FOR_THE_END = 800
"""For the labels of files, the reason why it cannot be approved, and the line that later closes the card."""
MAX_FILE_BYTES = 5 * 1024 * 1024


@frozen
class File:
    name: str
    content: str


@dataclass
class Layout:
    secrets: Secrets
    text: Text = field(default_factory=Text)
    files: list[File] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """Why it is not shown whole."""

    def heading(self, own_words: str, name: str) -> None:
        self.text.bold(own_words).say(" ").code(name)

    def excerpt(self, label: str, outside: str, limit: int) -> None:
        """What helps to decide, and may be cut."""
        self.text.block(label, clipped(printable(self.secrets.mask(outside.strip())), limit))

    def whole(self, label: str, outside: str, file_name: str) -> None:
        """What a yes covers. It goes as a file if a message would cut or alter it."""
        masked = self.secrets.mask(outside)
        shown = printable(masked)
        if masked != outside:
            self.gaps.append("what looks like a secret is masked")
        if shown != masked:
            label += ", with hidden characters spelled out"
        if len(shown.encode()) > MAX_FILE_BYTES:
            self.gaps.append("it is too large to send")
        elif units(shown) <= MAX_UNITS - ROOM_FOR_THE_END - self.text.size and arrives_unchanged(shown):
            self.text.block(label, shown)
        else:
            self.files.append(File(file_name, shown + "\n"))
            self.text.paragraph(f"{label}: whole in the file above, ").code(file_name)

    def diff(self, patch: str, name: str) -> None:
        if re.search(r"(?m)^Binary files .* differ$", patch):
            self.gaps.append("it changes a binary file")
        if "\ufffd" in patch:
            self.gaps.append("part of it is not UTF-8 text")
        self.whole("Diff", patch, re.sub(r"[^\w-]", "-", name, flags=re.ASCII)[:50] + ".diff")
