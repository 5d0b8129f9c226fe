"""`why`: a snapshot, or the present silence, in a few sentences."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from looop.host import files
from looop.model.frozen import frozen
from looop.model.text import clip, one_line, plural, usd
from looop.model.waiting import local_time, span
from looop.model.world import SETTINGS
from looop.snapshots.chain import Chain, Entry
from looop.snapshots.parser import time_of
from looop.snapshots.provenance import materials_in, steps_in

if TYPE_CHECKING:
    from looop.status.health import Health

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
        yield f"It woke because {_joined(woke)}."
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


def why_idle(chain: Chain, health: "Health", *, with_the_last_move: bool = True) -> list[str]:
    vitals, now = health.vitals, chain.profile.clock()
    troubles = [sentence(f"{each.message}; {each.fix}" if each.fix else each.message) for each in health.troubles]
    waits = list(_waits(health))
    looked = f"It last looked {span(now - vitals.last_tick)} ago" if vitals.last_tick else "It has not looked yet"
    paragraphs = [
        " ".join(troubles),
        f"{looked}. {_silence(health)}".strip(),
        f"It is waiting on {_joined(waits)}." if waits else "",
        _last_move(chain) if with_the_last_move else "",
    ]
    return list(filter(None, paragraphs))


def _waits(health: "Health") -> Iterator[str]:
    if health.waiting_asks:
        yield f"{plural(len(health.waiting_asks), 'ask')} for you (`looop asks`)"
    if running := [each.task.id for each in health.workers if each.state == "running"]:
        yield f"{'workers' if len(running) > 1 else 'worker'} {_joined(running)}"
    if health.next_timer:
        due, name = health.next_timer
        yield f"{name}, at {local_time(due)}"


def _last_move(chain: Chain) -> str:
    if not (last := chain.newest()):
        return "It has made no move yet."
    line = clip(chain.journal_line(last.number) or "not carried out", 300)
    return f"Its last move was: {line}\n`looop why {last.number}` explains it."


def _silence(health: "Health") -> str:
    outcome = health.vitals.outcome
    if health.paused:
        return "It is paused, and does nothing until `looop resume`."
    if health.vitals.doing:
        return f"It is not idle: it is {health.vitals.doing}."
    if outcome and outcome.kind in ("backoff", "budget"):
        return f"There is something to decide, but it is held back: {outcome.detail}."
    if outcome and outcome.kind == "failed":
        return sentence(f"that tick failed: {outcome.detail}")
    if health.settings and not health.settings.decider:
        return f"No rule matched anything new, and {SETTINGS} names no runner to decide the rest."
    if outcome and outcome.kind == "unchanged":
        return "Nothing had changed since its last decision, so it had nothing to decide and spent nothing."
    return ""


def _joined(clauses: list[str]) -> str:
    return f"{', '.join(clauses[:-1])} and {clauses[-1]}" if len(clauses) > 1 else "".join(clauses)


def sentence(clause: str) -> str:
    """A name keeps its case."""
    first = clause[:1].upper() if clause.partition(" ")[0] in ("the", "a", "it", "its", "that", "you") else clause[:1]
    return first + clause[1:] + ("" if clause.rstrip('"').endswith((".", "!", "?")) else ".")
