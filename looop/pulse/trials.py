"""Calls whose decision is never carried out: `doctor --live` and `replay`. They obey the cap, and are booked."""

import json
from collections.abc import Callable

from looop.decider.decider import NoDecision, ask_for_decision
from looop.decider.instructions import offered
from looop.decider.prompt import with_playbook
from looop.model import guards
from looop.model.actions import Noop
from looop.model.decision import Decision, decision_schema
from looop.model.errors import Refused
from looop.model.requests import Replay
from looop.model.settings import Settings
from looop.model.text import usd
from looop.runners.base import Question
from looop.runners.calls import Call
from looop.snapshots.chain import Chain
from looop.snapshots.moves import recorded_prompt
from looop.store import allowances, call_files
from looop.store.writer import Writer

_PROBE = Question(
    "You are being checked by looop, a control loop. Answer with one JSON object and nothing else.",
    'This is a test. Answer {"action": "noop", "reason": "ready"}\n',
    decision_schema(Noop),
)


def probe(writer: Writer, settings: Settings, should_stop: Callable[[], bool]) -> str:
    decided = _try(writer, settings, "doctor", settings.runner, _PROBE, should_stop)
    if isinstance(decided, NoDecision):
        raise Refused(str(decided.fault))
    return f"{settings.runner} answered, for {usd(decided[1])}"


def replay(writer: Writer, settings: Settings, request: Replay, should_stop: Callable[[], bool]) -> str:
    """What the runner decides about a recorded world, as JSON."""
    profile = writer.profile
    prompt = recorded_prompt(profile, Chain.to_read(profile).entry(request.snapshot))
    system, world = with_playbook(prompt, request.playbook and profile.secrets.mask(request.playbook))
    question = Question(system, world, decision_schema(*offered(settings)))
    decided = _try(writer, settings, "replay", request.runner or settings.runner, question, should_stop)
    if isinstance(decided, NoDecision):
        return json.dumps({"decision": None, "error": str(decided.fault), "cost_usd": decided.cost_usd})
    return json.dumps(
        {"decision": profile.secrets.mask_json(decided[0].as_json()), "error": None, "cost_usd": decided[1]}
    )


def _try(
    writer: Writer, settings: Settings, kind: str, runner: str, question: Question, should_stop: Callable[[], bool]
) -> tuple[Decision, float] | NoDecision:
    profile = writer.profile
    if not settings.can_answer(runner):
        raise Refused(f"there is no runner {runner!r} that can decide")
    budget = allowances.budget_for(profile, writer.ledger, settings, runner)
    if held := budget and guards.daily_cap(budget, settings, profile.clock()):
        raise Refused(held.detail)
    decided = ask_for_decision(
        writer, settings, Call(call_files.new_id(profile, kind), kind, runner, question), should_stop
    )
    return decided if isinstance(decided, NoDecision) else (decided[0], decided[1].cost.usd)
