"""Keeping a reading within its size limit. What is left out still counts, through a digest in the signal."""

import json
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from looop.model.text import canonical, digest
from looop.model.world import MAX_READING_BYTES

Json = dict[str, Any]


def as_text(reading: Json) -> str:
    return json.dumps(reading, ensure_ascii=False, separators=(",", ":")).encode(errors="replace").decode()


def most_that_fit(limit: int, build: Callable[[int], Json], spare_bytes: int = 200) -> int:
    """The largest count up to `limit` for which the reading that `build` makes is small enough."""
    room = MAX_READING_BYTES - spare_bytes
    return max(bisect_right(range(limit + 1), room, key=lambda count: len(as_text(build(count)).encode())) - 1, 0)


def fitted(limit: int, build: Callable[[int], Json]) -> Json:
    return build(most_that_fit(limit, build))


def version_of(value: object) -> str:
    return digest(canonical(value))[:16]
