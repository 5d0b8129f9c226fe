"""Gate, act, record. The intent is on disk before the effect."""

from dataclasses import replace

from looop.acting import edits
from looop.acting.shell import run_shell
from looop.host import files
from looop.model.actions import AskHuman, FileAction, Noop, RunShell, SendNotification, WorkerAction
from looop.model.asks import Ask
from looop.model.decision import Decision
from looop.model.errors import BadInput, Refused, cause_of
from looop.model.gate import gate
from looop.model.moves import ByApproval, ByRule, Move, Outcome, Result
from looop.model.world import World, hash_of, with_writes
from looop.store import asks, fleet, records, runs
from looop.store.profile import Profile
from looop.store.writer import Writer
from looop.tick.record import record
from looop.tick.session import Session
from looop.workers import steering
from looop.workers.ending import BY_DECIDER


def approved_move(writer: Writer) -> Move | None:
    """The action that a person approved first. If its bytes are no longer those approved, the move is refused."""
    for ask_id in writer.state.approved:
        if ask := writer.load(Ask, asks.path_of(writer.profile, ask_id)):
            objection = "" if replace(ask, id=ask_id).intact else "the parked action was edited after it was shown"
            decision, origin = Decision(ask.action, ask.reason), ByApproval(ask_id, ask.worker)
            return Move(runs.new_id(writer.profile), decision, origin, base=ask.base, objection=objection)
        writer.state = replace(writer.state, approved=writer.state.approved[1:])
    return None


def carry_out(session: Session, move: Move, world: World) -> Outcome:
    session.refresh()
    try:
        result = _gate_and_act(session, move)
    except (Refused, BadInput) as refusal:
        result = Result("refused", str(refusal))
    if result.kind == "acted" and move.writes:
        session.writer.state = replace(session.state, policy_hash=hash_of(with_writes(world.policy, move.writes)))
    if isinstance(move.origin, ByRule):
        session.sensors.again([move.origin.sensor], distrust_running=True)
    elif result.output is not None:
        session.sensors.again(name for name, script in session.sensors.scripts.items() if not script.interval_s)
    return record(session.writer, move, result)


def _gate_and_act(session: Session, move: Move) -> Result:
    profile = session.profile
    if move.defect:
        return Result("failed", move.defect)
    confined = not move.action.needs_sandbox or fleet.is_confined(profile)
    ruling = gate(move, session.settings, session.state, asks.read_all(profile)[0], confined=confined)
    if ruling.kind == "refuse":
        raise Refused(ruling.why)
    if isinstance(move.action, FileAction):
        edits.check(profile, move.action, move.base)
    if ruling.kind == "park":
        return _park(profile, move, ruling.why)
    match action := move.action:
        case Noop() | SendNotification():
            return Result("acted")
        case AskHuman():
            masked = AskHuman.model_construct(**profile.secrets.mask_json(action.model_dump()))
            ask = Ask(profile.clock(), masked, "question", move=move.id).named()
            return Result("acted", f"waiting as ask {ask.id}", ask=ask)
    files.write(profile.intent, records.dump(move))
    return _effect(session, move)


def _effect(session: Session, move: Move) -> Result:
    """Changes something outside the state, and so cannot be part of the commit that records it."""
    profile, action = session.profile, move.action
    if isinstance(action, RunShell):
        timeout_s, by_rule = session.settings.shell_timeout, isinstance(move.origin, ByRule)
        return run_shell(profile, action.cmd, move.env, timeout_s, session.attend, must_succeed=by_rule)
    if isinstance(action, WorkerAction):
        by = "a rule" if isinstance(move.origin, ByRule) else BY_DECIDER
        return Result("acted", steering.direct(session.writer, session.settings, action, move.id, by))
    assert isinstance(action, FileAction)
    try:
        return Result("acted", edits.apply(profile, action, move.base))
    except OSError as error:
        return Result("failed", cause_of(error))


def _park(profile: Profile, move: Move, why: str) -> Result:
    fields = move.action.model_dump(exclude={"reason"})
    if profile.secrets.mask_json(fields) != fields:
        raise Refused("it holds a secret, which an ask would store and show; use an environment variable")
    reason = profile.secrets.mask(" ".join(filter(None, [f"Note: {why}." if why else "", move.decision.reason])))
    ask = Ask(profile.clock(), type(move.action)(**fields), "approval", reason, move.base, move.id).named()
    return Result("parked", f"waiting for approval as ask {ask.id}", ask=ask)
