"""The move that a rule calls for."""

from looop.decider import provenance
from looop.decider.prompt import quarantined
from looop.model import spin
from looop.model.actions import FileAction, Noop, parse_action
from looop.model.decision import Decision
from looop.model.errors import BadInput
from looop.model.moves import Move, Proposal
from looop.model.outcomes import Outcome
from looop.model.rules import Matches, Rule
from looop.model.state import State
from looop.model.waiting import local_time
from looop.store import call_files
from looop.store.profile import Profile


def rule_move(profile: Profile, state: State, matches: Matches) -> Proposal | None:
    """Of the rules that may act, the one that acted longest ago goes first, so no queue starves another."""
    now = profile.clock()
    ready = [rule for rule in matches.due(state) if not _held_until(rule, state, matches, now)]
    if not ready:
        return None
    rule = min(ready, key=lambda rule: _last_acted(rule, state))
    move, reading = _move(profile, rule, state, matches), matches.world.readings[rule.sensor]
    return Proposal(move, provenance.of_a_rule(rule, quarantined(profile, rule.sensor, reading), move.decision))


def _last_acted(rule: Rule, state: State) -> float:
    streak = state.streaks.get(f"rule:{rule.name}")
    return streak.times[-1] if streak else 0


def _move(profile: Profile, rule: Rule, state: State, matches: Matches) -> Move:
    """An item whose command was interrupted may come to the head of its queue again. A person decides then."""
    reading, origin, move_id = matches.world.readings[rule.sensor], matches.origin(rule), call_files.new_id(profile)
    try:
        action, env = rule.action(reading), rule.variables(reading)
        base = matches.world.policy.get(action.target) if isinstance(action, FileAction) else None
        move = Move(move_id, Decision(action), origin, env, base)
        if env and move.spelled_out.fingerprint in state.in_doubt:
            return Move(move_id, Decision(parse_action(move.spelled_out.model_dump(), "do")), origin, repeats=True)
    except BadInput as error:
        return Move(move_id, Decision(Noop()), origin, defect=str(error))
    return move


def rule_hold(state: State, matches: Matches, now: float) -> Outcome | None:
    """Why a matching rule is not acting, if one is waiting."""
    for rule in matches.due(state):
        if until := _held_until(rule, state, matches, now):
            return Outcome("backoff", f"rule {rule.name} waits until {local_time(until)}", until)
    return None


def _held_until(rule: Rule, state: State, matches: Matches, now: float) -> float | None:
    origin = matches.origin(rule)
    failure = state.rule_failures.get(rule.name)
    if failure and failure.backoff.holds(origin.signal, now):
        return failure.backoff.wait.until
    return spin.slowed_until(state.streaks, [origin.cause], now)
