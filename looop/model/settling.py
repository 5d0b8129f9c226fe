"""How the end of a move, or a failed call, changes the state."""

from dataclasses import replace

from looop.model import spin
from looop.model.actions import Noop, RunShell
from looop.model.faults import Fault
from looop.model.moves import ByApproval, ByRule, ByRunner, Move, Result
from looop.model.state import PERSON, Note, RuleFailure, State
from looop.model.waiting import Wait, one_more_failure
from looop.model.world import hash_of, is_document, is_schedule, with_writes

MAX_IN_DOUBT = 20


def after_fault(state: State, runner: str, situation: str, fault: Fault, now: float) -> State:
    if fault.kind == "stopped":
        return state
    if fault.resets_at and fault.resets_at > now:
        return state.limiting(runner, Wait(now, fault.resets_at))
    return replace(state, fault=fault, backoff=one_more_failure(state.backoff, situation, now))


def after_move(state: State, move: Move, headline: str, result: Result, now: float) -> State:
    """`headline` is the action's, as it may be kept: with secrets masked."""
    failed = result.kind == "failed"
    match origin := move.origin:
        case ByRunner() if failed:
            fault = Fault("action", f"{headline}: {result.detail}")
            return after_fault(state, origin.runner, origin.situation, fault, now)
        case ByRule() if failed:
            return after_rule_failure(state, origin, result.detail, now)
        case ByRunner():
            state = _after_decision(state, move, headline, origin, now)
        case ByRule():
            state = _after_rule(state, move, headline, origin, now)
        case ByApproval():
            state = replace(state, approved=tuple(ask for ask in state.approved if ask != origin.ask))
    if result.kind in ("acted", "unknown"):
        state = _after_effect(state, move, known=result.kind == "acted")
    if note := _note(move, headline, result):
        state = state.noting(note)
    return replace(state, hash=hash_of(state.seen))


def after_rule_failure(state: State, origin: ByRule, detail: str, now: float) -> State:
    earlier = state.rule_failures.get(origin.rule)
    failure = RuleFailure(one_more_failure(earlier.backoff if earlier else None, origin.signal, now), detail)
    return replace(state, rule_failures=state.rule_failures | {origin.rule: failure})


def _after_decision(state: State, move: Move, headline: str, origin: ByRunner, now: float) -> State:
    decision = move.decision
    again_s = 0 if decision.more else decision.next_interval_s
    causes = tuple(cause for cause in origin.causes if not _is_a_persons_wish(cause, state))
    noop = isinstance(move.action, Noop)
    if noop:  # Each result of a worker is news, however often the right answer to one is nothing.
        causes = tuple(cause for cause in causes if cause != "worker")
    # A noop that a person woke says nothing against the sensors that changed beside it.
    streak = spin.Streak(move.fingerprint, headline, () if noop and causes != origin.causes else causes, (now,))
    attended = state.attended | dict.fromkeys((*origin.attended, *move.writes), now)
    return replace(
        state,
        seen=origin.seen,
        signals=origin.signals,
        notes=tuple(note for note in state.notes if note.id not in origin.notes),
        attended={key: ts for key, ts in attended.items() if key in origin.seen or key in move.writes},
        follow_up=None if again_s is None else Wait(now, now + again_s),
        streaks=spin.after_decision(state.streaks, streak, noop=noop),
        backoff=None,
        fault=None,
    )


def _is_a_persons_wish(cause: str, state: State) -> bool:
    return cause == PERSON or is_document(cause) or (is_schedule(cause) and cause not in state.authored)


def _after_rule(state: State, move: Move, headline: str, origin: ByRule, now: float) -> State:
    latest = spin.Streak(move.fingerprint, headline, (origin.cause,), (now,))
    return replace(
        state,
        tried=state.tried | origin.tried,
        streaks=state.streaks | {origin.cause: spin.extended(state.streaks.get(origin.cause), latest)},
        rule_failures={name: failure for name, failure in state.rule_failures.items() if name != origin.rule},
    )


def _after_effect(state: State, move: Move, *, known: bool) -> State:
    """A write in doubt counts as made: if it was not, the file differs from `seen`, and that wakes the decider."""
    fingerprint = move.spelled_out.fingerprint
    in_doubt = tuple(each for each in state.in_doubt if each != fingerprint)
    if not known and isinstance(move.action, RunShell):
        in_doubt = (*in_doubt, fingerprint)[-MAX_IN_DOUBT:]
    # A rule's author is not the decider, so a goal that a rule writes is news to it.
    own = {} if isinstance(move.origin, ByRule) else {k: v for k, v in move.writes.items() if is_document(k)}
    return replace(
        state,
        seen=with_writes(state.seen, own),
        authored=with_writes(state.authored, move.writes),
        timers={key: timer for key, timer in state.timers.items() if key not in move.writes},
        in_doubt=in_doubt,
    )


def _note(move: Move, headline: str, result: Result) -> Note | None:
    """What the next decision must hear about this move."""
    awaited = isinstance(move.action, RunShell) and not isinstance(move.origin, ByRule)
    if result.kind == "unknown":
        title = "Interrupted, so its outcome is unknown; it was not run again"
        return Note(move.id, "result" if awaited else "remark", title, headline)
    if isinstance(move.origin, ByRule):
        return None
    if result.kind in ("refused", "failed"):
        # The decider may be counting on an action that a person approved.
        wakes = isinstance(move.origin, ByApproval)
        title = f"Your action was not carried out ({result.kind})"
        return Note(move.id, "result" if wakes else "remark", title, f"{headline}\n{result.detail}")
    if result.output is not None:
        return Note(move.id, "result", f"Your command ended: {result.detail}", f"{headline}\n{result.output}")
    return None
