"""Why the loop does nothing now, in a few sentences."""

from collections.abc import Iterator

from looop.model.text import clip, plural
from looop.model.waiting import local_time, span
from looop.model.world import SETTINGS
from looop.snapshots.folder import SnapshotFolder
from looop.status.health import Health
from looop.status.prose import joined, sentence


def why_idle(snapshots: SnapshotFolder, health: Health, *, with_the_last_move: bool = True) -> list[str]:
    vitals, now = health.vitals, health.profile.clock()
    troubles = [sentence(f"{each.message}; {each.fix}" if each.fix else each.message) for each in health.troubles]
    waits = list(_waits(health))
    looked = f"It last looked {span(now - vitals.last_tick)} ago" if vitals.last_tick else "It has not looked yet"
    paragraphs = [
        " ".join(troubles),
        f"{looked}. {_silence(health)}".strip(),
        f"It is waiting on {joined(waits)}." if waits else "",
        _last_move(snapshots) if with_the_last_move else "",
    ]
    return list(filter(None, paragraphs))


def _waits(health: Health) -> Iterator[str]:
    if health.waiting_asks:
        yield f"{plural(len(health.waiting_asks), 'ask')} for you (`looop asks`)"
    if running := [each.task.id for each in health.workers if each.state == "running"]:
        yield f"{'workers' if len(running) > 1 else 'worker'} {joined(running)}"
    if health.next_timer:
        due, name = health.next_timer
        yield f"{name}, at {local_time(due)}"


def _last_move(snapshots: SnapshotFolder) -> str:
    if not (number := snapshots.last_number()):
        return "It has made no move yet."
    line = clip(snapshots.journal_line(number) or "not carried out", 300)
    return f"Its last move was: {line}\n`looop why {number}` explains it."


def _silence(health: Health) -> str:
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
