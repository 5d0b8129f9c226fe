"""Bringing a profile of format 1 up to format 2, in which all work is a task.

Every change, and the new mark, is in one commit. So a crash leaves either format 1, or a commit that any writer
completes. Only a profile too large for that takes several. Each task is then whole in one of them, the mark is in the
last, and what an earlier one has done is not done again.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from looop.model.errors import LooopError
from looop.model.money import Cost
from looop.pulse.format_one import Json, OldWork, answers_of, evidence_of, read, with_strict_checks
from looop.repos.checkout import notes_of
from looop.store import commits, journal, ledger, tasks
from looop.store.commits import Change
from looop.store.profile import FORMAT, Profile
from looop.store.writer import Writer

MAX_COMMIT_CHARS = 8 * 1024 * 1024
"""Escaped, that is still well within what a record may hold."""

_UNREADABLE = (LooopError, LookupError, TypeError, ValueError, AttributeError)


def migrate(writer: Writer) -> None:
    """A file that cannot be read is left as it is, and is set aside by whoever next needs it."""
    profile = writer.profile
    writer.refresh()
    if profile.check_format() == FORMAT:
        return
    with writer.transaction():
        _stage_in_batches(writer, _changes(writer))
        if spent_usd := writer.ledger.totals().today_usd(profile.clock()):
            writer.stage(ledger.high_water(profile, Cost(spent_usd)))
        if profile.format.exists():
            writer.stage(journal.entry(profile, f"the profile now has format {FORMAT}"))
        writer.stage(commits.put(profile.format, f"{FORMAT}\n"))


def _stage_in_batches(writer: Writer, groups: Iterator[list[Change]]) -> None:
    chars = 0
    for group in groups:
        writer.stage(*group)
        chars += sum(len(change.text) + len(str(change.path)) for change in group)
        if chars > MAX_COMMIT_CHARS:
            writer.commit()
            chars = 0


def _changes(writer: Writer) -> Iterator[list[Change]]:
    """In groups, none of which may be split."""
    profile, closed = writer.profile, set[Path]()
    for old in OldWork.all_in(writer):
        try:
            with writer.all_or_nothing():
                changes = _in_place_of(writer, old)
        except _UNREADABLE as error:
            changes = [journal.entry(profile, f"the record of {old.id} cannot be read, and is left as it is: {error}")]
        closed |= {change.path for change in changes if change.path.parent == profile.asks}
        yield changes
    rewrites: dict[Callable[[Json], Json], list[Path]] = {
        with_strict_checks: [*profile.workers.glob("*/job.json"), *profile.workers.glob(".past/*/job.json")],
        _as_a_dispatch: list(profile.workers.glob("*/dispatch.json")),
        _as_an_intent: [profile.intent],
        lambda ask: _as_a_typed_ask(profile, ask): [*profile.asks.glob("*.json"), *profile.asks.glob("closed/*.json")],
    }
    for rewrite, paths in rewrites.items():
        yield from (_rewritten(path, rewrite) for path in paths if path not in closed)


def _in_place_of(writer: Writer, old: OldWork) -> list[Change]:
    profile = writer.profile
    changes = tasks.saving(profile, old.as_task())
    if checkout := old.spare_checkout:  # A revision then gets a new one, and so builds on the result.
        changes.append(commits.put(notes_of(checkout).unready, ""))
    changes += [commits.drop(old.record), commits.drop(answers_of(profile) / old.id)]
    if old.run_path:
        changes += _rewritten(old.run_path, _as_a_run)
    if ask := old.approved_verify:  # Its task now holds that leave.
        name, closed = f"{ask['id']}.json", _as_a_typed_ask(profile, ask | {"state": "approved"})
        changes += [commits.put(profile.asks / "closed" / name, closed), commits.drop(profile.asks / name)]
        writer.stage(state=replace(writer.state, approved=tuple(x for x in writer.state.approved if x != ask["id"])))
    return changes


def _rewritten(path: Path, rewrite: Callable[[Json], Json]) -> list[Change]:
    """Nothing if it is damaged, or has the new form."""
    with suppress(*_UNREADABLE):
        if (old := read(path)) and (new := rewrite(old)) != old:
            return [commits.put(path, new)]
    return []


def _as_a_run(run: Json) -> Json:
    return _without(with_strict_checks(run), "turn", "setbacks", "allowed")


def _as_a_dispatch(dispatch: Json) -> Json:
    return dispatch | {"order": dispatch["order"] | {"job": with_strict_checks(dispatch["order"]["job"])}}


def _as_an_intent(move: Json) -> Json:
    return move | {"origin": _without(move["origin"], "verifies")}


def _as_a_typed_ask(profile: Profile, ask: Json) -> Json:
    """Its id stays."""
    new = {key: ask[key] for key in ("ts", "action", "move", "id", "state", "reply")}
    if ask["kind"] == "question":
        return new | {"type": "question", "task": ask["worker"]}
    if ask["run"] and (run := read(profile.active_runs / f"{ask['run']}.json")):
        purpose = "checks" if run["rounds"][-1]["diff"] else "start"
        return new | {"type": "task", "task": ask["run"], "purpose": purpose, "evidence": evidence_of(profile, ask)}
    if ask["run"]:
        return new | {"type": "escalation", "task": ask["run"], "evidence": evidence_of(profile, ask)}
    if ask["worker"]:
        action = {"action": "ask_human", "question": ask["reason"]}
        return new | {
            "type": "task",
            "task": ask["worker"],
            "purpose": "checks",
            "action": action,
            "evidence": ask["action"]["cmd"],
        }
    return new | {"type": "action"} | {key: ask[key] for key in ("reason", "base", "seal")}


def _without(record: Json, *keys: str) -> Json:
    return {key: value for key, value in record.items() if key not in keys}
