"""A person's reply to an ask, and what each kind of ask makes of it. Each loads only the code that it needs."""

from dataclasses import replace

from looop.model.asks import Ask, AskState, Escalation, ParkedAction, Question, TaskApproval
from looop.model.errors import Refused
from looop.model.moves import ByApproval, Move
from looop.model.provenance import Provenance, Step
from looop.model.requests import A_PERSON, Respond
from looop.model.state import Note
from looop.model.workers import Doubt
from looop.store import asks, journal, records, tasks
from looop.store.profile import Profile
from looop.store.writer import Writer


def respond(writer: Writer, request: Respond, by: str) -> str:
    """Stages the reply's effect, and says what that is."""
    ask_id = asks.resolve(writer.profile, request.ask)
    if (ask := asks.load(writer, ask_id)) is None:
        raise Refused(f"ask {ask_id} is damaged, and was moved to damaged/")
    if ask_id in writer.state.approved:
        return _withdraw_approval(writer, ask, request, by)
    if request.kind == "approve" and _is_denied_since(writer.profile, ask_id):
        raise Refused(f"the approval of ask {ask_id} was withdrawn")
    match ask:
        case Question():
            return _to_a_question(writer, ask, request, by)
        case ParkedAction():
            return _to_an_action(writer, ask, request, by)
        case TaskApproval():
            return _to_a_task(writer, ask, request, by)
        case Escalation():
            from looop.loops import person

            return (person.accept if _agrees(request) else person.reject)(writer, ask.task, by)


def _withdraw_approval(writer: Writer, ask: Ask, request: Respond, by: str) -> str:
    """A denial counts for as long as the action has not begun."""
    if request.kind != "deny":
        raise Refused(f"ask {ask.id} was already approved")
    if _has_begun(writer, ask.id):
        raise Refused(f"ask {ask.id} was approved, and has already begun")
    others = tuple(ask_id for ask_id in writer.state.approved if ask_id != ask.id)
    writer.stage(state=replace(writer.state, approved=others))
    return _close_for_the_decider(writer, ask, request, by)


def _has_begun(writer: Writer, ask_id: str) -> bool:
    move = records.load(Move, writer.profile.intent)
    return bool(move and isinstance(move.origin, ByApproval) and move.origin.ask == ask_id)


def _is_denied_since(profile: Profile, ask_id: str) -> bool:
    """While a pulse is frozen, an approval and the denial that takes it back can both be waiting."""
    return any(reply.kind == "deny" and ask_id.startswith(reply.ask) for reply in asks.replies_on_their_way(profile))


def _to_a_question(writer: Writer, ask: Question, request: Respond, by: str) -> str:
    if request.kind == "approve":
        raise Refused(f"ask {ask.id} is a question; `{ask.command}` answers it")
    task = tasks.load(writer, ask.task) if ask.task else None
    if task and task.ask == ask.id:
        from looop.tasks import brief, steering

        steering.resume(writer, task, brief.reply(ask.summary, request.text if request.kind == "answer" else None))
        return _close(writer, ask, request, by)
    return _close_for_the_decider(writer, ask, request, by)


def _to_an_action(writer: Writer, ask: ParkedAction, request: Respond, by: str) -> str:
    from looop.snapshots.chain import Chain
    from looop.snapshots.moves import parked_decision

    if request.kind == "answer":
        raise Refused(f"ask {ask.id} is an action; `looop approve` or `looop deny` it")
    if request.kind == "deny":
        return _close_for_the_decider(writer, ask, request, by)
    try:
        parked_decision(Chain(writer.profile, writer.state.head), ask)
    except Refused as refusal:
        raise Refused(f"ask {ask.id} cannot run: {refusal}") from None
    writer.stage(state=replace(writer.state, approved=(*writer.state.approved, ask.id)))
    if by != A_PERSON:
        writer.stage(journal.entry(writer.profile, f"approved ask {ask.id}: {ask.summary} — by {by}"))
    return f"approved: {ask.summary}"


def _to_a_task(writer: Writer, ask: TaskApproval, request: Respond, by: str) -> str:
    from looop.loops import person
    from looop.snapshots.chain import seal

    profile, agrees, task = writer.profile, _agrees(request), tasks.require(writer.profile, ask.task)
    if task.loop and not agrees:
        return person.reject(writer, task.id, by)
    task = replace(task, ask=None, detail="")
    if ask.purpose == "start":
        line = f"let task {task.id} start" if agrees else f"kept task {task.id} from starting"
        task = task if agrees else replace(task, stop="kill", problem="a person did not let it start")
    elif agrees:
        line, task = f"let the checks of task {task.id} run", task.in_round(approved=True)
    else:
        unchecked = [*task.round.doubts, Doubt("unchecked", "you did not let its checks run")]
        line, task = f"kept the checks of task {task.id} from running", task.in_round(checks=[], doubts=unchecked)
    word = {"task": task.id, "purpose": ask.purpose, "agrees": agrees, "commit": task.round.result}
    said = Provenance("approval", by, {"Wake": [Step(f"{by} {line}")]}, [], {"by": by}, [word])
    entry = journal.entry(profile, f"{line} — by {by}", seal(writer, said).seal)
    closed = asks.closing(profile, ask, "approved" if agrees else "denied", request.text, by)
    writer.stage(*closed, *tasks.saving(profile, task), entry)
    return line


def _close_for_the_decider(writer: Writer, ask: Ask, request: Respond, by: str) -> str:
    state, words = writer.state, writer.profile.secrets.mask(request.text)
    denied = state.denied if request.kind == "answer" else (*state.denied, ask.action.fingerprint)
    note = Note(ask.id, "person", f"The person {_settled_as(request)} your {ask.kind} {ask.id}", ask.summary, words)
    writer.stage(state=replace(state, denied=denied).noting(note))
    return _close(writer, ask, request, by)


def _close(writer: Writer, ask: Ask, request: Respond, by: str) -> str:
    profile, settled = writer.profile, _settled_as(request)
    line = f"{settled} ask {ask.id}: {ask.action.headline}" + (f" — {request.text}" if request.text else "")
    line += f" — by {by}" if by != A_PERSON else ""
    closed = asks.closing(profile, ask, settled, request.text, by)
    writer.stage(journal.entry(profile, line), *closed)
    return f"{settled}: {ask.summary}"


def _settled_as(request: Respond) -> AskState:
    return "answered" if request.kind == "answer" else "denied"


def _agrees(request: Respond) -> bool:
    word = request.text.strip().lower() if request.kind == "answer" else request.kind
    if word not in ("approve", "accept", "yes", "deny", "reject", "no"):
        raise Refused(f"ask {request.ask} takes yes or no; `looop approve` or `looop deny` it")
    return word in ("approve", "accept", "yes")
