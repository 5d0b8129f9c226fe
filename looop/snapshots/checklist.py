"""The format's checklist, apart from the signature: keys, time, statuses, phases, isolation and links."""

import graphlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import get_args

from looop.model.quarantine import Status
from looop.model.text import clip
from looop.snapshots.canonical import section_hashes
from looop.snapshots.document import CHECKBOX, PROPERTY, Block, Snapshot, items_of, links_in, walk
from looop.snapshots.parser import time_of

REQUIRED_KEYS = ("Timestamp", "KernelVersion", "Router")
CLOCK_SKEW_S = 300
MAX_LINK_DEPTH = 32

Registry = Callable[[str], bool]
"""Whether an id names something outside the snapshot that it may link to."""


def problems_of(snapshot: Snapshot, now: float, registry: Registry) -> Iterator[str]:
    yield from _of_metadata(snapshot, now)
    yield from _of_sections(snapshot)
    yield from _of_links(snapshot, registry)


def low_trust(snapshot: Snapshot) -> list[int]:
    """The first line of each fragment of material or thought that is not ROM."""

    def fragments(blocks: Sequence[Block]) -> Iterator[int]:
        for block in blocks:
            if block.kind in ("text", "code", "quote"):
                yield block.line
            for item in items_of([block]):
                is_structured = item.is_rom or CHECKBOX.match(item.lead)
                yield from fragments(item.children[1:]) if is_structured else [item.line]

    return list(fragments(snapshot.material + snapshot.thought))


def _of_metadata(snapshot: Snapshot, now: float) -> Iterator[str]:
    metadata = snapshot.metadata
    yield from (f"the required key {key} is missing or empty" for key in REQUIRED_KEYS if not metadata.get(key))
    if (made := time_of(snapshot)) is None and metadata.get("Timestamp"):
        yield "Timestamp should be a time in UTC, such as 2026-05-03T00:50:00Z"
    if made and made > now + CLOCK_SKEW_S:
        yield f"Timestamp {metadata['Timestamp']} is in the future"
    for key, actual in section_hashes(snapshot).items():
        if metadata.get(key, actual) != actual:
            yield f"its section was changed: {key} does not match"


def _of_sections(snapshot: Snapshot) -> Iterator[str]:
    policy = list(walk(snapshot.orchestration))
    if not any(block.kind == "text" for block in policy):
        yield "Orchestration has no text"
    yield from (f"line {block.line}: Orchestration may hold no fence" for block in policy if block.kind == "code")
    for item in items_of(snapshot.material):
        if not (found := PROPERTY.fullmatch(item.lead)) or found[2] not in get_args(Status):
            statuses = ", ".join(get_args(Status))
            yield f"line {item.line}: {clip(item.lead, 60)!r} should be '[Source]: Status', with one of {statuses}"
    if not snapshot.phases:
        yield "Thought Process has no '## Phase: Name' heading"
    for block in snapshot.expression:
        if block.kind != "code":
            yield f"line {block.line}: all that is in the Expression Buffer must be inside a fence"


def _of_links(snapshot: Snapshot, registry: Registry) -> Iterator[str]:
    targets: dict[str, list[Block]] = {}
    for item in items_of(snapshot.material):
        if found := PROPERTY.fullmatch(item.lead):
            targets.setdefault(found[1].strip().lower(), []).append(item)
    for link, line in (each for section in snapshot.sections for each in links_in(section)):
        if len(targets.get(link, [])) > 1:
            yield f"line {line}: the link [[{clip(link, 60)}]] could mean any of {len(targets[link])} items"
        elif not link.isascii() or not (link in targets or registry(link)):
            yield f"line {line}: the link [[{clip(link, 60)}]] is unresolved"
    yield from _of_the_graph({name: {link for link, _ in links_in(items)} for name, items in targets.items()})


def _of_the_graph(links: Mapping[str, set[str]]) -> Iterator[str]:
    depths: dict[str, int] = {}
    try:
        for name in graphlib.TopologicalSorter(links).static_order():
            depths[name] = max((depths[target] + 1 for target in links.get(name, ())), default=0)
    except graphlib.CycleError as cycle:
        yield f"its links form a cycle: {clip(' -> '.join(reversed(cycle.args[1])), 200)}"
    if max(depths.values(), default=0) > MAX_LINK_DEPTH:
        yield f"its links go deeper than the limit of {MAX_LINK_DEPTH}"
