"""Making an alert fit. Its last line is what to type, and the one before may hold a question's options."""

from bisect import bisect_right
from collections.abc import Callable

from looop.model.text import clip

SHARES_OF_THE_LAST_LINE = 4


def shortened(message: str, limit: int, size: Callable[[str], int] = len) -> str:
    """The last two lines and all before them share the room, and the longest of the three gives way first."""
    if size(message) <= limit:
        return message
    *before, last = message.rsplit("\n", 2)

    def cut_to(width: int) -> str:
        ending = _both_ends(last, width * SHARES_OF_THE_LAST_LINE)
        return "\n".join([*(clip(part, width) for part in before), ending])

    widest = bisect_right(range(1, limit), limit, key=lambda width: size(cut_to(width)))
    return cut_to(max(widest, 1))


def _both_ends(line: str, width: int) -> str:
    if len(line) <= width:
        return line
    return clip(line, width // 2) + line[-(width // 2) :]
