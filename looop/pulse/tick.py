"""One tick: look at the world and, if it calls for it, make one move."""

from looop.decider.decider import NoDecision, decide
from looop.decider.rules import rule_hold, rule_move
from looop.model import guards
from looop.model.errors import Halt
from looop.model.outcomes import Outcome
from looop.model.rules import Matches
from looop.model.world import PLAYBOOK, World
from looop.pulse.act import approved_move, carry_out
from looop.pulse.record import record_fault
from looop.pulse.recover import recover
from looop.pulse.report import report
from looop.pulse.session import Session
from looop.pulse.upkeep import advance_the_queue, fire_schedules, look_after_workers
from looop.pulse.workflows import workflows
from looop.store.allowances import budget_for
from looop.tasks.queue import Pass, Queue

RETRY_AFTER_HALT_S = 5


def tick(session: Session, *, force: bool = False) -> Outcome:
    """`force` asks the runner even about an unchanged world or during backoff. It lifts no cap and no pause."""
    session.refresh()
    recover(session.writer, session.settings)
    session.apply_requests()
    look_after_workers(session)
    matches = Matches.of([], World({}, {}))
    try:
        session.require_signed_policy()
        queued = advance_the_queue(session)
        world = session.sense(everything=force)
        matches = Matches.of(session.rules, world)
        session.writer.stage(state=matches.forget_the_past(session.state.noticing(world.policy_hash)))
        outcome = _move_or_wait(session, fire_schedules(session, world), matches, queued, force)
    except Halt as halt:
        outcome = Outcome("failed", str(halt), until=session.profile.clock() + RETRY_AFTER_HALT_S)
    report(session, outcome, matches)
    return outcome


def _move_or_wait(session: Session, world: World, matches: Matches, queued: Pass, force: bool) -> Outcome:
    profile, writer, settings, now = session.profile, session.writer, session.settings, session.profile.clock()
    if session.state.approved:
        session.apply_requests(between_calls=False)  # One of them may take an approval back.
    if session.paused or session.stopping:
        return Outcome("paused", "stopping" if session.stopping else "`looop resume` goes on")
    if proposal := approved_move(writer) or rule_move(profile, session.state, matches):
        return carry_out(session, proposal, world)
    if triggered := session.loops.fire_one(settings, world.readings):
        return triggered
    if queued.review:
        return Queue(writer, settings, workflows(writer, settings)).review(*queued.review, session.attend)

    wake = guards.what_woke(session.state, world, matches.signals, now, force=force)
    if not (wake.causes and settings.decider):
        return queued.progress or rule_hold(session.state, matches, now) or queued.hold or Outcome("unchanged")
    if problem := session.documents.problems.get(PLAYBOOK):
        return Outcome("backoff", f"no decision is made without the PLAYBOOK: {problem}")
    budget = budget_for(profile, writer.ledger, settings, settings.runner)
    if held := guards.hold(session.state, wake, settings, budget, now):
        return held

    with session.deciding(wake):
        decided = decide(writer, settings, world, wake, budget, session.attend)
        if isinstance(decided, NoDecision):
            return record_fault(writer, settings.runner, wake, decided)
        return carry_out(session, decided, world)
