"""Digests, strict JSON, and the ways in which outside text is kept as text."""

import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

MAX_DEPTH = 64

# Controls, direction overrides, invisible characters and stray surrogates. Newline, tab and the joiners stay.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)


def digest(data: str | bytes) -> str:
    return hashlib.sha256(data.encode(errors="surrogatepass") if isinstance(data, str) else data).hexdigest()


def sha256(data: str | bytes) -> str:
    """A digest that names its algorithm."""
    return f"sha256:{digest(data)}"


def canonical(value: object) -> str:
    """The one spelling of a JSON value: sorted keys, no spaces."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def parse_json(text: str) -> Any:
    """Raises ValueError for all that is not plain JSON: NaN, a repeated key, half a character, deep nesting."""
    try:
        value = json.loads(text, object_pairs_hook=_object, parse_float=_number, parse_constant=_number)
    except RecursionError:
        raise ValueError(f"nested more than {MAX_DEPTH} deep") from None
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if not (level := [child for parent in level for child in _children(parent)]):
            canonical(value).encode()
            return value
    raise ValueError(f"nested more than {MAX_DEPTH} deep")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} appears twice")
    return found


def _number(spelling: str) -> float:
    if not math.isfinite(number := float(spelling)):
        raise ValueError(f"{spelling[:20]} is not a finite number")
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _children(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


def plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def printable(text: str) -> str:
    """Spells out each character that could steer a terminal or hide from a reader."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def plain_output(data: bytes) -> str:
    """What a program printed, without its colours and its NULs."""
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\0", "", data.decode(errors="replace"))


def printable_json(value: object) -> str:
    """JSON that reads back as the same value, with nothing in it that `printable` would change."""
    return _UNPRINTABLE.sub(lambda found: json.dumps(found[0])[1:-1], json.dumps(value, indent=2, ensure_ascii=False))


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def clip_middle(text: str, limit: int) -> str:
    """Keeps the start and, as errors come last, more of the end."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 4]} [… cut …] {text[-(limit * 3 // 4) :]}"


def clip_lines(text: str, limit: int) -> str:
    lines = text.split("\n")
    return text if len(lines) <= limit else "\n".join([*lines[: limit // 4], "[… cut …]", *lines[-(limit * 3 // 4) :]])


def one_line(text: str, limit: int = 500) -> str:
    return clip(printable(re.sub(r"\s*[\r\n]\s*", " ", text[: limit * 4]).strip()), limit)


def fenced(text: str, label: str) -> str:
    """A code fence that nothing in `text` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{label}\n{text}\n{fence}"


def material(text: str, limit: int | None = 12_000) -> str:
    """Outside text as a model may see it: fenced, and indented so that no line can pass for a heading."""
    indented = "\n".join(f"    {line}" for line in printable(text).splitlines())
    return fenced(clip_middle(indented, limit) if limit else indented, "untrusted")


def usd(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.0995 and round(amount, 4) != round(amount, 2) else f"${amount:,.2f}"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def some_of(items: Sequence[str], shown: int = 3) -> str:
    named = ", ".join(one_line(item, 100) for item in items[:shown])
    return f"{named} and {len(items) - shown:,} more" if len(items) > shown else named


def did_you_mean(word: str, known: Iterable[str]) -> str:
    import difflib  # Only an error needs it.

    close = difflib.get_close_matches(word[:60], list(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""
