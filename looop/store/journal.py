"""`journal.md`: one line a move, in local time. It is never pruned, and so never read whole."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from looop.host import files
from looop.model.seals import Seal, snapshot_id
from looop.model.text import one_line
from looop.model.waiting import local_time
from looop.store import commits
from looop.store.profile import Profile

MAX_LINE = 2_000
NEAR_BYTES = 32 * 1024

_SEAL = re.compile(r" \[snapshot (\d{6,12}) ([0-9a-f]{12})\]\s*$")


def entry(profile: Profile, text: str, seal: Seal | None = None) -> commits.Change:
    """A line that ends by naming a snapshot vouches for it, so no other may end in that way."""
    line = one_line(profile.secrets.mask(text), MAX_LINE)
    if seal:
        line += f" [snapshot {seal.id} {seal.digest.removeprefix('sha256:')[:12]}]"
    elif _SEAL.search(f" {line}"):
        line += "."
    return commits.append(profile.journal, f"- {local_time(profile.clock())} {line}")


def without_seal(line: str) -> str:
    return _SEAL.sub("", line)


def seals(profile: Profile) -> Iterator[Seal]:
    """The snapshots that the journal names, each with the start of its digest. This alone reads it whole."""
    with suppress(FileNotFoundError), profile.journal.open("rb") as file:
        while line := file.readline(files.BLOCK_BYTES):
            if found := _SEAL.search(line[-64:].decode(errors="replace")):
                yield Seal(int(found[1]), f"sha256:{found[2]}")


def sealed_line(profile: Profile, number: int, near: int) -> str | None:
    """The text of the line that names a snapshot, if that is still `near` the offset at which it was to be written."""
    mark = f" [snapshot {snapshot_id(number)} ".encode()
    for line in files.read_from(profile.journal, max(near - NEAR_BYTES, 0), 2 * NEAR_BYTES).splitlines():
        if mark in line and (fields := fields_of(line.decode(errors="replace")))["snapshot"] == snapshot_id(number):
            return profile.secrets.mask(str(fields["text"]))
    return None


def tail(profile: Profile, count: int, end: int | None = None) -> list[str]:
    lines = files.last_lines(profile.journal, count, files.size(profile.journal) if end is None else end)
    return [profile.secrets.mask(line) for line in lines]


def backwards(profile: Profile, end: int, words: Sequence[str] = ()) -> Iterator[tuple[int, str]]:
    """The lines before offset `end` that hold all of `words`, in any case. Newest first, each with its offset."""
    wanted, rest = [word.casefold() for word in words], b""

    def has_them(data: bytes) -> bool:
        text = data.decode(errors="replace").casefold()
        return all(word in text for word in wanted)

    while end > 0:
        start = max(end - files.BLOCK_BYTES, 0)
        block = files.read_from(profile.journal, start, end - start) + rest
        offset = start + len(block) + 1
        rest, end = block.partition(b"\n")[0] if start else b"", start
        for line in reversed(block.split(b"\n")[bool(start) :]) if has_them(block) else []:
            offset -= len(line) + 1
            if line.strip() and has_them(line):
                yield offset, line.decode("utf-8-sig", "replace").rstrip("\r")


def fields_of(line: str) -> dict[str, str | None]:
    """A line that a person added by hand has no time."""
    text = without_seal(line)
    found, seal = re.fullmatch(r"- (\d{4}-\d\d-\d\d \d\d:\d\d) (.*)", text), _SEAL.search(line)
    return {"time": found and found[1], "text": found[2] if found else text, "snapshot": seal and seal[1]}
