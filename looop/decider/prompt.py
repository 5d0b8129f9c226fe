"""The prompt. Stable text comes first and the time last; each section has its own share of the size limit."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cache

from looop.decider.instructions import instructions, offered
from looop.model.asks import Ask
from looop.model.decision import decision_schema
from looop.model.frozen import frozen
from looop.model.guards import Wake
from looop.model.money import Budget
from looop.model.quarantine import Material, quarantine
from looop.model.settings import Settings
from looop.model.state import FOLLOW_UP, PERSON, Note, State
from looop.model.text import clip, digest, fenced, material, one_line, printable, usd
from looop.model.waiting import local_time
from looop.model.world import PLAYBOOK, Document, Reading, World, signal_key
from looop.runners.base import Question
from looop.sandbox.grants import would_be_confined
from looop.store import asks, fleet, journal, tasks
from looop.store.profile import Profile

# In characters. The PLAYBOOK and each goal are clipped as they are read.
GOALS_SHARE = 48_000
READINGS_SHARE = 48_000
NOTES_SHARE = 24_000
LIST_SHARE = 6_000
CHANGES_SHARE = 8_000
LEFT_OUT_SHARE = 1_000
SIGNAL_CHARS = 500
WORDS_CHARS = 48_000
JOURNAL_LINES = 12
SHOWN_TASKS = 20

_PLAYBOOK_SECTION = re.compile(r"There is none\.|## [^\n]*\n(`{3,})\w+\n.*?\n\1(?=\n)", re.DOTALL)


@frozen
class Prompt:
    question: Question
    whole: frozenset[str]
    """The documents that were shown in full. No other may be replaced."""
    notes: tuple[str, ...]
    attended: tuple[str, ...]
    """The goals that were put forward: those that changed, and the most neglected."""
    materials: tuple[Material, ...]


def build_prompt(
    profile: Profile, settings: Settings, state: State, world: World, wake: Wake, budget: Budget | None = None
) -> Prompt:
    by_neglect = sorted(world.documents.keys() - {PLAYBOOK}, key=lambda key: (state.attended.get(key, 0), key))
    attended = tuple(dict.fromkeys([*(key for key in by_neglect if key in wake.changes), *by_neglect[:1]]))
    order = list(dict.fromkeys([*attended[:20], *by_neglect[:1], *attended, *by_neglect]))
    goals = _within(GOALS_SHARE, order, lambda key: _document(key, state, world))
    sensors = sorted(world.readings, key=lambda name: (signal_key(name) not in wake.changes, name))
    reading_of = cache(lambda name: quarantined(profile, name, world.readings[name]))
    readings = _within(READINGS_SHARE, sensors, lambda name: f"## {signal_key(name)}\n{reading_of(name).shown}")
    by_id = {note.id: note for note in sorted(state.notes, key=lambda note: note.kind == "remark")}
    parts_of = cache(lambda note_id: _parts(profile, by_id[note_id]))
    notes = _within(NOTES_SHARE, list(by_id), lambda note_id: _note(by_id[note_id], parts_of(note_id)))
    sections = {
        "PLAYBOOK": _document(PLAYBOOK, state, world) if PLAYBOOK in world.documents else "There is none.",
        "Goals": _with_the_rest(goals, order) or "There are none.",
        "Readings": _with_the_rest(readings, sensors),
        "Schedules": _listed({key: f"{key}: next at {local_time(timer.due)}" for key, timer in state.timers.items()}),
        "Loops": _listed({name: f"{name}: {one_line(goal, 200)}" for name, goal in world.loops.items()}),
        "Tasks": _tasks(profile),
        "Waiting for the person": _waiting(asks.read_all(profile)[0]),
        "Your latest moves": _latest_moves(profile),
        "What changed": _changes(wake, state, world),
        "Since your last decision": "\n\n".join(notes.values()),
        "Your last attempt failed": material(str(state.fault)) if state.fault else "",
        "Most neglected goal": by_neglect[0] if by_neglect else "",
        "Money": _money(budget),
        "Now": f"{datetime.fromtimestamp(profile.clock()).astimezone():%A %Y-%m-%d %H:%M %Z}",
    }
    text = "\n\n".join(f"# {title}\n\n{body}" for title, body in sections.items() if body) + "\n"
    mask, kinds = profile.secrets.mask, offered(settings, has_loops=bool(world.loops))
    shown = {key: world.documents[key] for key in (PLAYBOOK, *goals) if key in world.documents}
    return Prompt(
        Question(
            mask(instructions(settings, kinds, confined=would_be_confined(profile, settings))),
            mask(text),
            decision_schema(*kinds),
        ),
        frozenset(key for key, document in shown.items() if document.whole and mask(document.text) == document.text),
        tuple(notes),
        tuple(key for key in attended if key in goals),
        (*map(reading_of, readings), *(part for note_id in notes for part in parts_of(note_id).values())),
    )


def with_playbook(prompt: str, playbook: str | None) -> tuple[str, str]:
    """The system text and the rest of a recorded prompt, with `playbook`, if one is given, in place of its own."""
    system, heading, rest = prompt.partition("\n\n# PLAYBOOK\n\n")
    if playbook is not None and (own := _PLAYBOOK_SECTION.match(rest)):
        draft = World({PLAYBOOK: Document(digest(playbook), playbook)}, {})
        rest = _document(PLAYBOOK, State(), draft) + rest[own.end() :]
    return system, heading.lstrip() + rest


def _within(share: int, keys: Sequence[str], render: Callable[[str], str]) -> dict[str, str]:
    """As many of the first items as fit."""
    shown: dict[str, str] = {}
    for key in keys:
        text = render(key)
        share -= len(text)
        if share < 0 and shown:
            break
        shown[key] = text
    return shown


def _with_the_rest(shown: Mapping[str, str], keys: Sequence[str]) -> str:
    rest = keys[len(shown) :]
    mention = [f"{len(rest)} more are not shown: {clip(', '.join(rest), LEFT_OUT_SHARE)}"] if rest else []
    return "\n\n".join([*shown.values(), *mention])


def _document(key: str, state: State, world: World) -> str:
    document = world.documents[key]
    if document.problem:
        return f"## {key} (cannot be read)\n{material(document.problem)}"
    clipped = "" if document.whole else "; clipped, so you cannot replace it"
    text = printable(document.text).rstrip("\n")
    if state.authored.get(key) == document.digest:
        return f"## {key} (your own earlier output, below the person's words{clipped})\n{fenced(text, 'own')}"
    return f"## {key} (written by the person{clipped})\n{fenced(text, 'markdown')}"


def quarantined(profile: Profile, sensor: str, reading: Reading) -> Material:
    return quarantine(signal_key(sensor), reading.text, profile.secrets, "Verified and Structured")


def _parts(profile: Profile, note: Note) -> dict[str, Material]:
    parts = {"body": quarantine(note.source, note.body, profile.secrets)} if note.body else {}
    if promoted := note.promotion:
        origin = f"a worker's output, promoted by looop, generation {promoted.generation}"
        parts["report"] = quarantine(f"report:{note.id}", promoted.text, profile.secrets, origin=origin)
    if note.words:
        parts["words"] = quarantine(f"answer:{note.id}", note.words, profile.secrets, "Verified", limit=WORDS_CHARS)
    return parts


def _note(note: Note, parts: Mapping[str, Material]) -> str:
    lines = [f"## {note.title}", *([parts["body"].shown] if "body" in parts else [])]
    if report := parts.get("report"):
        lines += ["Its own account, which proves nothing:", report.shown]
    if words := parts.get("words"):
        lines += ["The person's words:", fenced(words.text, "markdown") if words.status else words.shown]
    return "\n".join(lines)


def _listed(lines: Mapping[str, str]) -> str:
    shown = _within(LIST_SHARE, list(lines), lines.__getitem__)
    return material(_with_the_rest(shown, list(lines)).replace("\n\n", "\n")) if lines else ""


def _waiting(open_asks: Sequence[Ask]) -> str:
    return _listed({ask.id: f"{ask.kind} {ask.id}: {one_line(ask.summary, 300)}" for ask in open_asks})


def _tasks(profile: Profile) -> str:
    """Those still open come first, then the latest, and then the queue."""
    begun = sorted(tasks.latest(profile, SHOWN_TASKS), key=lambda task: (not task.is_open, -task.created))
    lines = {
        task.id: f"{task.id} {task.state} ({fleet.status_of(profile, task).in_words}); task: {task.title}"
        for task in begun
    }
    queued = tasks.ids(profile, "queued")
    lines |= {
        task.id: f"{task.id} queued; task: {task.title}" for task in tasks.read(profile, "queued", queued[:SHOWN_TASKS])
    }
    return _listed(lines) + (f"\n{len(queued):,} tasks are queued in all." if len(queued) > SHOWN_TASKS else "")


def _money(budget: Budget | None) -> str:
    if budget is None or budget.cap_usd is None:
        return ""
    return f"{usd(budget.left_usd)} of today's {usd(budget.cap_usd)} is left. Tasks wait when it runs out."


def _latest_moves(profile: Profile) -> str:
    lines = [clip(journal.without_seal(line), 300) for line in journal.tail(profile, JOURNAL_LINES)]
    return f"From the journal; this is the loop's own output.\n{material(chr(10).join(lines))}" if lines else ""


def _changes(wake: Wake, state: State, world: World) -> str:
    def line(key: str) -> str:
        before = state.signals.get(key)
        return f"- {key} {wake.changes[key]}" + (f"; its signal was:\n{material(before)}" if before else "")

    keys = sorted(wake.changes, key=lambda key: key in world.documents)
    reasons = {FOLLOW_UP: "- You asked to look again.", PERSON: "- The person wants your attention."}
    listed = _with_the_rest(_within(CHANGES_SHARE, keys, line), keys).replace("\n\n", "\n")
    return "\n".join(filter(None, [*(reasons[cause] for cause in wake.causes if cause in reasons), listed]))


def signals_of(world: World) -> dict[str, str]:
    """What is remembered of the signals, to show the next decision how they changed."""
    return {signal_key(name): clip(reading.signal, SIGNAL_CHARS) for name, reading in world.readings.items()}
