"""What a trigger's `detail` means, and the issues and pull requests in the readings that it picks."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from looop.host import files
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.loopspec import Trigger
from looop.model.schedules import Schedule, check_cron
from looop.model.text import canonical, one_line, parse_json
from looop.model.world import Reading
from looop.store.profile import Profile

MAX_ITEMS_BYTES = 64 * 1024 * 1024

_LISTS = {"issue_created": "issues", "pr_opened": "prs"}


@frozen
class Item:
    sensor: str
    kind: str
    id: str
    labels: list[str]
    fields: Mapping[str, Any]

    @property
    def name(self) -> str:
        return f"{self.kind}:{one_line(self.id, 100)}"

    @property
    def text(self) -> str:
        rest = ((key, value) for key, value in self.fields.items() if key not in ("id", "kind", "labels"))
        return "\n".join(f"{key}: {value if isinstance(value, str) else canonical(value)}" for key, value in rest)


def unenforceable(trigger: Trigger) -> str:
    """Why its detail cannot be enforced. Empty if it can."""
    if trigger.type == "scheduled" and not (trigger.detail or "").strip():
        return 'a scheduled loop must say when; give a cron expression, as in detail: "0 6 * * 1"'
    try:
        schedule_of(trigger)
        labels_of(trigger)
    except ValueError as error:
        return str(error)
    return ""


def schedule_of(trigger: Trigger) -> Schedule | None:
    if trigger.type != "scheduled":
        return None
    return Schedule(cron=check_cron((trigger.detail or "").strip().removeprefix("cron:").strip()))


def labels_of(trigger: Trigger) -> set[str]:
    if trigger.type not in _LISTS or not (detail := (trigger.detail or "").strip()):
        return set()
    found = re.fullmatch(r"(?i)labels?\s*:(.+)", detail)
    labels = {label.strip().casefold() for label in re.split(r",|、|\sand\s|かつ", found[1])} if found else {""}
    if "" in labels or any(re.search(r"(^|\s)(or|not)\s|または|もしくは|以外|[|&!;]", label) for label in labels):
        raise ValueError(f"{detail[:60]!r} cannot be enforced; write 'labels: a, b', which requires all of them")
    return labels


def items_for(profile: Profile, trigger: Trigger, readings: Mapping[str, Reading]) -> Iterator[Item]:
    """An item's text may be beside its id in the signal, or in a list of the same name in `detail`."""
    if trigger.type not in _LISTS:
        return
    key, wanted = _LISTS[trigger.type], labels_of(trigger)
    for sensor, reading in readings.items():
        parts = reading.value if isinstance(reading.value, dict) else {}
        details = dict(_listed(parts.get("detail"), key))
        everything = _items_file(profile.items_of(sensor), reading) if parts.get("items") is True else None
        for item_id, fields in _listed(everything or parts.get("signal"), key):
            labels = [_name_of(label) for label in _list(fields.get("labels"))]
            if wanted <= {label.casefold() for label in labels}:
                yield Item(sensor, key.removesuffix("s"), item_id, labels, details.get(item_id, {}) | fields)


def _name_of(label: Any) -> str:
    return str(label.get("name") if isinstance(label, dict) else label)


@lru_cache(maxsize=4)
def _items_file(path: Path, _reading: Reading) -> Any:
    """It is read once for each reading."""
    try:
        return parse_json(files.read_text(path, MAX_ITEMS_BYTES) or "{}")
    except ValueError as error:
        raise BadInput(f"{path}: not valid JSON: {error}") from None


def _listed(lists: Any, key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for item in _list(lists.get(key)) if isinstance(lists, dict) else []:
        if isinstance(item, dict) and isinstance(item.get("id"), str | int):
            yield str(item["id"]), item


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
