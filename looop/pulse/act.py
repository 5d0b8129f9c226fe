"""Gate, seal, act, record. An action is taken only from a verified snapshot, and its intent is on disk first."""

from dataclasses import replace

from looop.decider import provenance
from looop.host import files
from looop.model.actions import AskHuman, FileAction, Noop, RunShell, SendNotification, StartLoop, WorkerAction
from looop.model.asks import ParkedAction, Question
from looop.model.decision import Decision
from looop.model.errors import BadInput, Refused, cause_of
from looop.model.gate import Clearance, gate
from looop.model.moves import ByApproval, ByRule, Move, Proposal, Result
from looop.model.outcomes import Outcome
from looop.model.world import World, hash_of, with_writes
from looop.policy import edits
from looop.pulse.loop_requests import start_loop
from looop.pulse.record import record, record_dropped
from looop.pulse.session import Session
from looop.pulse.shell import run_shell
from looop.pulse.task_requests import TaskRequests
from looop.sandbox.grants import would_be_confined
from looop.snapshots.chain import Chain
from looop.snapshots.moves import parked_decision, seal_move, verified_move
from looop.store import asks, call_files, records
from looop.store.profile import Profile
from looop.store.writer import Writer


def approved_move(writer: Writer) -> Proposal | None:
    """The action that a person approved first, from the snapshot that parked it. If that fails, it is refused."""
    for ask_id in writer.state.approved:
        if isinstance(ask := asks.load(writer, ask_id), ParkedAction):
            objection = ""
            try:
                action = parked_decision(Chain(writer.profile, writer.state.head), ask).action
            except Refused as refusal:
                action, objection = ask.action, str(refusal)
            decision, origin = Decision(action, ask.reason), ByApproval(ask_id, ask.of_a_rule)
            move = Move(call_files.new_id(writer.profile), decision, origin, base=ask.base, objection=objection)
            return Proposal(move, provenance.of_an_approval(ask, holds=not objection))
        writer.stage(state=replace(writer.state, approved=writer.state.approved[1:]))
    return None


def carry_out(session: Session, proposal: Proposal, world: World) -> Outcome:
    session.refresh()
    session.require_signed_policy()
    session.history.record()
    clearance, account = _clearance(session, proposal.move), proposal.account
    account = replace(account, policy=provenance.policy_in_force(world, session.settings) | account.policy)
    entry = seal_move(session.writer, proposal.move, account, clearance)
    move = replace(proposal.move, seal=entry.seal)
    if clearance.kind == "drop":
        return record_dropped(session.writer, move)
    try:
        result = _act(session, verified_move(entry, move), clearance)
    except (Refused, BadInput) as refusal:
        result = Result("refused", str(refusal))
    if result.kind == "acted" and move.writes:
        session.writer.stage(state=replace(session.state, policy_hash=hash_of(with_writes(world.policy, move.writes))))
    if isinstance(move.origin, ByRule):
        session.sensors.again([move.origin.sensor], distrust_running=True)
    elif result.output is not None:
        session.sensors.again(name for name, script in session.sensors.scripts.items() if not script.interval_s)
    return record(session.writer, move, result)


def _clearance(session: Session, move: Move) -> Clearance:
    profile, fields = session.profile, move.action.model_dump(exclude={"reason"})
    if session.paused:
        return Clearance("drop", "looop was paused meanwhile")
    if move.defect:
        return Clearance("refuse", move.defect)
    confined = not move.action.needs_sandbox or would_be_confined(profile, session.settings)
    clearance = gate(move, session.settings, session.state, asks.read_all(profile)[0], confined=confined)
    try:
        if clearance.kind != "refuse" and isinstance(move.action, FileAction):
            edits.check(profile, move.action, move.base)
    except Refused as refusal:
        return Clearance("refuse", str(refusal))
    if clearance.kind == "park" and profile.secrets.mask_json(fields) != fields:
        return Clearance("refuse", "it holds a secret, which an ask would store and show; use an environment variable")
    return clearance


def _act(session: Session, move: Move, clearance: Clearance) -> Result:
    profile = session.profile
    if clearance.kind == "refuse":
        return Result("failed" if move.defect else "refused", clearance.why)
    if clearance.kind == "park":
        return _park(profile, move, clearance.why)
    match action := move.action:
        case Noop() | SendNotification():
            return Result("acted")
        case AskHuman():
            masked = AskHuman.model_construct(**profile.secrets.mask_json(action.model_dump()))
            ask = Question(ts=profile.clock(), action=masked, move=move.id).named()
            return Result("acted", f"waiting as ask {ask.id}", ask=ask)
        case StartLoop():
            by = "a rule" if move.is_a_rules else "the decider"
            said = start_loop(session.writer, session.settings, action.name, by, for_decider=not move.is_a_rules)
            return Result("acted", said)
    session.writer.commit()
    files.write(profile.intent, records.dump(move))
    return _effect(session, move)


def _effect(session: Session, move: Move) -> Result:
    """Changes something outside the state, and so cannot be part of the commit that records it."""
    profile, action = session.profile, move.action
    if isinstance(action, RunShell):
        timeout_s, by_rule = session.settings.shell_timeout, isinstance(move.origin, ByRule)
        return run_shell(profile, action.cmd, move.env, timeout_s, session.attend, must_succeed=by_rule)
    if isinstance(action, WorkerAction):
        requested = TaskRequests(session.writer, session.settings, move.id)
        return Result("acted", requested.act(action, "rule" if move.is_a_rules else "decider"))
    assert isinstance(action, FileAction)
    try:
        return Result("acted", edits.apply(profile, action, move.base))
    except OSError as error:
        return Result("failed", cause_of(error))


def _park(profile: Profile, move: Move, why: str) -> Result:
    action = type(move.action)(**move.action.model_dump(exclude={"reason"}))
    reason = profile.secrets.mask(" ".join(filter(None, [f"Note: {why}." if why else "", move.decision.reason])))
    ask = ParkedAction(
        ts=profile.clock(),
        action=action,
        reason=reason,
        base=move.base,
        move=move.id,
        seal=move.seal,
        of_a_rule=move.is_a_rules,
    ).named()
    return Result("parked", f"waiting for approval as ask {ask.id}", ask=ask)
