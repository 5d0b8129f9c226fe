"""A snapshot in a few sentences."""

from collections.abc import Iterator
from typing import Any

from looop.host import files
from looop.model.frozen import frozen
from looop.model.text import clip, one_line, usd
from looop.snapshots.chain import Chain, Entry
from looop.snapshots.parser import time_of
from looop.snapshots.provenance import materials_in, steps_in
from looop.status.prose import joined, sentence

SHOWN_MATERIALS = 8


@frozen
class Explanation:
    id: str
    ts: float | None
    kind: str
    router: str
    phases: dict[str, list[str]]
    saw: list[dict[str, str]]
    decision: str
    outcome: str | None
    output: str
    """What its command printed. This is not part of the signed record."""
    cost_usd: float
    verified: bool
    signature: str

    @property
    def paragraphs(self) -> list[str]:
        return list(filter(None, _paragraphs(self)))

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"text": "\n\n".join(self.paragraphs)}


def explain(chain: Chain, entry: Entry) -> Explanation:
    snapshot, metadata = entry.snapshot, entry.metadata
    steps = steps_in(snapshot) if snapshot else {}
    cost = metadata.get("CostUsd", "")
    return Explanation(
        entry.id,
        time_of(snapshot) if snapshot else None,
        metadata.get("Kind", ""),
        metadata.get("Router", ""),
        {name: [step.text for step in each] for name, each in steps.items()},
        [vars(material) for material in materials_in(snapshot)] if snapshot else [],
        "\n".join(block.text for block in snapshot.expression) if snapshot else "",
        chain.journal_line(entry.number),
        files.read_from(chain.profile.outputs / f"{entry.id}.txt", 0).decode(errors="replace"),
        float(cost) if cost.replace(".", "", 1).isdecimal() else 0.0,
        not entry.judgement.problems,
        str(entry.judgement),
    )


def _paragraphs(told: Explanation) -> Iterator[str]:
    phases = told.phases
    if not told.verified:
        yield f"Do not rely on what follows. This snapshot is {told.signature}."
    if woke := phases.get("Wake"):
        yield f"It woke because {joined(woke)}."
    if shown := [each for each in told.saw if each["text"]]:
        lines = [f"  {each['source']}  {one_line(each['text'], 200)}" for each in shown[:SHOWN_MATERIALS]]
        rest = [f"  and {len(shown) - len(lines)} more"] if len(shown) > len(lines) else []
        yield "\n".join(["It saw:", *lines, *rest])
    if told.kind == "landing":
        yield from ("\n".join(map(sentence, steps)) for steps in phases.values())
    else:
        yield " ".join(sentence(step) for name in phases if name not in ("Wake", "Guards") for step in phases[name])
    if told.outcome:
        yield f"What came of it: {clip(told.outcome, 600)}"
    elif told.kind != "job":
        yield "The journal has no line for it: looop stopped before it acted, or the line was removed."
    cost = f"It cost {usd(told.cost_usd)}." if told.cost_usd else "It cost nothing."
    yield f"{cost} The record is {told.signature}, and is unchanged." if told.verified else cost
