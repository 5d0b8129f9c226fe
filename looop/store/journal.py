"""`journal.md`: one line a move, in local time. It is never pruned, and so never read whole."""

import re

from looop.host import files
from looop.model.text import one_line
from looop.model.waiting import local_time
from looop.store import commits
from looop.store.profile import Profile

MAX_LINE = 2_000


def entry(profile: Profile, text: str) -> commits.Change:
    line = one_line(profile.secrets.mask(text), MAX_LINE)
    return commits.append(profile.journal, f"- {local_time(profile.clock())} {line}")


def tail(profile: Profile, count: int, end: int | None = None) -> list[str]:
    lines = files.last_lines(profile.journal, count, files.size(profile.journal) if end is None else end)
    return [profile.secrets.mask(line) for line in lines]


def fields_of(line: str) -> dict[str, str | None]:
    """A line that a person added by hand has no time."""
    found = re.fullmatch(r"- (\d{4}-\d\d-\d\d \d\d:\d\d) (.*)", line)
    return {"time": found[1], "text": found[2]} if found else {"time": None, "text": line}
