"""Asking the runner for a decision. Its answer lands in `.decision.json`, is consumed once, and goes to `runs/`."""

import shutil
from collections.abc import Callable
from dataclasses import replace

from looop.decider import provenance
from looop.decider.prompt import build_prompt, signals_of
from looop.host import files
from looop.model.actions import FileAction
from looop.model.decision import MAX_ANSWER_BYTES, SOURCE, Decision, parse_decision
from looop.model.errors import BadInput
from looop.model.faults import Fault
from looop.model.frozen import frozen
from looop.model.guards import Wake
from looop.model.money import Budget
from looop.model.moves import ByRunner, Move, Proposal
from looop.model.settings import Settings
from looop.model.text import one_line
from looop.model.world import World
from looop.runners.calls import Answer, Call, call
from looop.store import call_files
from looop.store.profile import Profile
from looop.store.writer import Writer


@frozen
class NoDecision:
    fault: Fault
    cost_usd: float


def decide(
    writer: Writer, settings: Settings, world: World, wake: Wake, budget: Budget | None, should_stop: Callable[[], bool]
) -> Proposal | NoDecision:
    profile, call_id = writer.profile, call_files.new_id(writer.profile)
    prompt = build_prompt(profile, settings, writer.state, world, wake, budget)
    account = provenance.before_a_call(writer.state, wake, prompt, settings, budget)
    writer.stage(state=writer.state.calling(profile.clock()))
    answered = ask_for_decision(writer, settings, Call(call_id, "tick", settings.runner, prompt.question), should_stop)
    if isinstance(answered, NoDecision):
        return answered
    decision, answer = answered
    shown = (world.items, signals_of(world), wake.causes, prompt.notes, prompt.attended)
    move = Move(call_id, decision, ByRunner(settings.runner, wake.situation, *shown, answer.cost.usd))
    if isinstance(action := decision.action, FileAction):
        unseen = action.content is not None and action.target in world.documents and action.target not in prompt.whole
        objection = f"{action.target} was not shown in full, so it cannot be replaced whole" if unseen else ""
        move = replace(move, base=world.policy.get(action.target), objection=objection)
    return Proposal(move, provenance.after_a_call(account, decision, answer))


def ask_for_decision(
    writer: Writer, settings: Settings, asked: Call, should_stop: Callable[[], bool]
) -> tuple[Decision, Answer] | NoDecision:
    profile = writer.profile
    _clear(profile)
    answer = call(writer, settings, asked, should_stop)
    try:
        return parse_decision(_consume(profile, asked.id, answer)), answer
    except BadInput as error:
        bad_answer = Fault("bad_answer", one_line(profile.secrets.mask(str(error))))
        return NoDecision(answer.fault or bad_answer, answer.cost.usd)


def _consume(profile: Profile, call_id: str, answer: Answer) -> str:
    """The decision file if the runner wrote one, else what it printed. Raises BadInput if neither can be used."""
    try:
        if not profile.holds(profile.decision):
            raise BadInput(f"{SOURCE}: a symlink that leads out of the profile")
        if answer.text and not files.size(profile.decision):
            files.write(profile.decision, answer.text, sync=False)
        text = files.read_text(profile.decision, MAX_ANSWER_BYTES) or ""
    finally:
        _clear(profile)
    call_files.file_away(profile, call_id, "decision.json", text)
    if not (text.strip() and answer.usable):
        raise BadInput(f"{SOURCE}: the runner gave no decision")
    return text


def _clear(profile: Profile) -> None:
    if profile.decision.is_dir() and not profile.decision.is_symlink():
        shutil.rmtree(profile.decision)
    profile.decision.unlink(missing_ok=True)
