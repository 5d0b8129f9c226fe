"""What a person is shown before they reply to an ask: the question, the exact command, or the diff."""

from dataclasses import replace
from typing import Any

from looop.model.actions import FileAction, RunShell
from looop.model.asks import Ask, Escalation, ParkedAction, Question, TaskApproval
from looop.model.errors import LooopError, Refused
from looop.model.frozen import frozen
from looop.model.waiting import utc_time
from looop.store import asks, tasks
from looop.store.profile import Profile
from looop.store.writer import read_state


@frozen
class Preview:
    text: str
    is_diff: bool = False
    problem: str = ""
    """Why an approval would be refused."""
    reason: str = ""


def waiting_asks(profile: Profile) -> tuple[list[tuple[Ask, Preview]], list[str]]:
    """The asks that a person has yet to reply to, and a message for each that cannot be read."""
    found, damaged = asks.read_all(profile)
    approved = read_state(profile).approved
    return [(ask, preview_of(profile, ask)) for ask in found if ask.id not in approved], damaged


def ask_as_json(ask: Ask, preview: Preview) -> dict[str, Any]:
    own = {"id": ask.id, "kind": ask.kind, "ts": utc_time(ask.ts), "summary": ask.summary, "reason": preview.reason}
    about = {"task": ask.task, "worker": ask.task, "run": ask.task if isinstance(ask, Escalation) else None}
    return ask.action.model_dump() | own | about | {"preview": preview.text, "problem": preview.problem}


def preview_of(profile: Profile, ask: Ask, *, with_its_diff: bool = True) -> Preview:
    match ask:
        case Question():
            return Preview("\n".join([ask.summary, *(f"- {option}" for option in ask.action.options or [])]))
        case ParkedAction():
            return replace(_preview_of_an_action(profile, ask), reason=ask.reason)
    evidence = f"{ask.summary}\n\n{ask.evidence}".strip()
    try:
        diff = _diff_behind(profile, ask) if with_its_diff and is_about_a_change(ask) else ""
    except LooopError as error:
        diff = f"Its change cannot be shown: {error}"
    return Preview(f"{evidence}\n\n{diff}".strip(), is_diff=True)


def is_about_a_change(ask: Ask) -> bool:
    """Whether to approve it is to accept, or to run, what a worker has made."""
    return isinstance(ask, Escalation) or (isinstance(ask, TaskApproval) and ask.purpose == "checks")


def _diff_behind(profile: Profile, ask: Ask) -> str:
    from looop.status.changes import diff_of  # Most asks need none of git's code.

    return diff_of(profile, tasks.require(profile, str(ask.task)))


def _preview_of_an_action(profile: Profile, ask: ParkedAction) -> Preview:
    from looop.policy import edits  # A question needs no snapshot read, and no signature checked.
    from looop.snapshots.chain import Chain
    from looop.snapshots.moves import parked_decision

    try:
        parked_decision(Chain(profile, read_state(profile).head), ask)
        problem = ""
    except Refused as refusal:
        problem = str(refusal)
    match action := ask.action:
        case RunShell():
            return Preview(action.cmd, problem=problem)
        case FileAction():
            try:
                return Preview(edits.preview(profile, action, ask.base), is_diff=True, problem=problem)
            except Refused as refusal:
                return Preview(action.content or action.headline, problem=str(refusal))
    fields = action.model_dump(exclude={"action"}, exclude_none=True)
    return Preview(
        "\n".join(f"{key}: {value}".replace("\n", "\n    ") for key, value in fields.items()), problem=problem
    )
