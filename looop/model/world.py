"""The world: one observation of the policy and the readings, which feeds the hash, the diff and the prompt alike.

Each item has a key: `PLAYBOOK.md`, `goals/ID.md` or `sensor:NAME`.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

from looop.model.frozen import frozen
from looop.model.text import canonical, digest

PLAYBOOK = "PLAYBOOK.md"
RULES = "rules.yaml"
SETTINGS = "looop.json"
MAX_READING_BYTES = 8 * 1024

_FAILED = "sensor_failed"


def goal_key(goal_id: str) -> str:
    return f"goals/{goal_id}.md"


def signal_key(sensor: str) -> str:
    return f"sensor:{sensor}"


def script_key(sensor: str) -> str:
    return f"sensors/{sensor}"


def schedule_key(name: str) -> str:
    return f"schedules/{name}.json"


def is_schedule(key: str) -> bool:
    return key.startswith("schedules/")


def is_document(key: str) -> bool:
    return key == PLAYBOOK or key.startswith("goals/")


@frozen
class Document:
    """The PLAYBOOK or a goal. Of a long one `text` is only the start, while `digest` covers all of it."""

    digest: str
    text: str
    whole: bool = True
    problem: str = ""


@dataclass(frozen=True, eq=False)
class Reading:
    """Compared by identity, because Python takes `true` for `1`."""

    value: Any
    printed: bytes | None = field(default=None, repr=False)
    """The output that it was read from, if that was a good one. It is not masked."""

    @classmethod
    def failure(cls, cause: str, detail: str = "", fix: str = "") -> Self:
        """A steady error: only the cause is in the signal, so failing again in the same way is no change."""
        return cls({"signal": {"error": cause}, "detail": detail, _FAILED: True} | ({"fix": fix} if fix else {}))

    @property
    def error(self) -> str:
        match self.value:
            case {"signal": {"error": str(cause)}} if self.value.get(_FAILED):
                return cause
        return ""

    @cached_property
    def text(self) -> str:
        return json.dumps(self.value, ensure_ascii=False)

    @cached_property
    def signal(self) -> str:
        """The part that wakes the loop, in canonical form."""
        return canonical(self.value.get("signal", self.value) if isinstance(self.value, dict) else self.value)

    @cached_property
    def digest(self) -> str:
        return digest(self.signal)


@frozen
class World:
    documents: Mapping[str, Document]
    readings: Mapping[str, Reading]
    wiring: Mapping[str, str] = field(default_factory=dict)
    """Digests of the settings, rules, schedules, loops and sensor scripts: policy that is no part of the hash."""
    loops: Mapping[str, str] = field(default_factory=dict)
    """The goal of each."""

    @cached_property
    def items(self) -> dict[str, str]:
        signals = {signal_key(name): reading.digest for name, reading in self.readings.items()}
        return {key: document.digest for key, document in self.documents.items()} | signals

    @cached_property
    def hash(self) -> str:
        return hash_of(self.items)

    @cached_property
    def policy(self) -> dict[str, str]:
        """A digest for each file that people edit."""
        return {**self.wiring, **{key: document.digest for key, document in self.documents.items()}}

    @cached_property
    def policy_hash(self) -> str:
        return hash_of(self.policy)


def hash_of(items: Mapping[str, str]) -> str:
    return digest(canonical(items))


def with_writes(items: Mapping[str, str], writes: Mapping[str, str | None]) -> dict[str, str]:
    return {key: value for key, value in {**items, **writes}.items() if value is not None}


Change = Literal["added", "changed", "removed"]


def diff(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, Change]:
    keys = sorted({key for key, _ in before.items() ^ after.items()})

    def change_of(key: str) -> Change:
        if key not in before:
            return "added"
        return "changed" if key in after else "removed"

    return {key: change_of(key) for key in keys}
