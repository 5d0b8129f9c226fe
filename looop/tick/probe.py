"""The one small real call of `doctor --live`. It obeys the cap, and is booked like any other."""

from collections.abc import Callable

from looop.deciding.decider import NoDecision, ask_for_decision
from looop.model import guards
from looop.model.actions import Noop
from looop.model.decision import decision_schema
from looop.model.errors import Refused
from looop.model.settings import Settings
from looop.model.text import usd
from looop.runners.base import Question
from looop.runners.calls import Call
from looop.store import allowances, runs
from looop.store.writer import Writer

_QUESTION = Question(
    "You are being checked by looop, a control loop. Answer with one JSON object and nothing else.",
    'This is a test. Answer {"action": "noop", "reason": "ready"}\n',
    decision_schema([Noop]),
)


def probe(writer: Writer, settings: Settings, should_stop: Callable[[], bool]) -> str:
    profile = writer.profile
    if not settings.decider:
        raise Refused("there is no runner to call")
    budget = allowances.budget_for(profile, writer.ledger, settings, settings.runner)
    if held := budget and guards.daily_cap(budget, settings, profile.clock()):
        raise Refused(held.detail)
    asked = Call(runs.new_id(profile), "doctor", settings.runner, _QUESTION)
    decided = ask_for_decision(writer, settings, asked, should_stop)
    if isinstance(decided, NoDecision):
        raise Refused(str(decided.fault))
    return f"{settings.runner} answered, for {usd(decided[1])}"
