"""Where the snapshots are. Nothing is parsed or verified here, so this loads no key and no Markdown."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from looop.host import files
from looop.model.seals import Head, snapshot_id
from looop.store import journal
from looop.store.profile import Profile


class SnapshotFolder:
    def __init__(self, profile: Profile, head: Head | None) -> None:
        self.profile, self.head = profile, head
        self._day: str | None = None

    def path_of(self, number: int) -> Path | None:
        """Costs at most a stat for each day, however many snapshots there are."""
        name, folder = f"{snapshot_id(number)}.md", self.profile.snapshots
        if not (self._day and os.path.lexists(f"{folder}/{self._day}/{name}")):
            days = (day for day in reversed(files.names_in(folder)) if os.path.lexists(f"{folder}/{day}/{name}"))
            self._day = next(days, None)
        return folder / self._day / name if self._day else None

    def files(self) -> Iterator[tuple[int | None, Path]]:
        """Every Markdown file among the snapshots, in no order, with the number that its name gives it."""
        for day in (self.profile.snapshots / name for name in files.names_in(self.profile.snapshots)):
            with suppress(NotADirectoryError), os.scandir(day) as found:
                for name in (each.name for each in found if each.name.endswith(".md") and each.name[0] != "."):
                    yield int(name[:-3]) if re.fullmatch(r"[0-9]{6,12}\.md", name) else None, day / name

    def last_number(self) -> int:
        """The head's, unless the state was lost or is older than the files. 0 if there is no snapshot."""
        if self.head and not self.path_of(self.head.number + 1):
            return self.head.number
        return max((number or 0 for number, _ in self.files()), default=0)

    def journal_line(self, number: int) -> str | None:
        """What came of it. A snapshot is made before its effect, so only the journal knows."""
        path = self.path_of(number)
        start = files.read_from(path, 0, files.BLOCK_BYTES) if path and path.is_file() else b""
        offset = re.search(rb'JournalOffset: "?([0-9]{1,15})', start)
        return journal.sealed_line(self.profile, number, int(offset[1]) if offset else 0)
