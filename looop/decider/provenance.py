"""The account of how a move came about. Each step is a clause, so that `why` can join them into sentences."""

from collections.abc import Iterator

from looop.decider.prompt import Prompt
from looop.model.asks import ParkedAction
from looop.model.decision import Decision
from looop.model.guards import Wake
from looop.model.money import Budget
from looop.model.provenance import Provenance, Step
from looop.model.quarantine import Material
from looop.model.rules import Rule
from looop.model.settings import Settings
from looop.model.state import FOLLOW_UP, PERSON, State
from looop.model.text import canonical, one_line, plural, sha256, usd
from looop.model.waiting import local_time
from looop.model.world import PLAYBOOK, RULES, World
from looop.runners.calls import Answer

LISTED = 12


def policy_in_force(world: World, settings: Settings) -> dict[str, str]:
    files = {name: f"sha256:{world.policy[name]}" for name in (PLAYBOOK, RULES) if name in world.policy}
    permissions = sha256(canonical([settings.permissions, settings.allow_commands]))
    return files | {"permissions": permissions, "whole policy": f"sha256:{world.policy_hash}"}


def before_a_call(state: State, wake: Wake, prompt: Prompt, settings: Settings, budget: Budget | None) -> Provenance:
    failures = plural(state.backoff.fails, "failure") if state.backoff else "no failure"
    money = "the runner is free"
    if budget:
        money = (
            f"{usd(budget.spent_usd)} was spent today, of {'no cap' if budget.cap_usd is None else usd(budget.cap_usd)}"
        )
    failed = [Step(f"it was not shown {m.source}: {m.text}", done=False) for m in prompt.materials if not m.status]
    phases = {
        "Wake": list(_causes(state, wake, prompt)),
        "Guards": [Step(f"it was not paused, and {failures} held it back"), Step(money)],
        "Quarantine": failed[:LISTED],
    }
    return Provenance(
        "decision",
        settings.runner,
        phases,
        [material for material in prompt.materials if material.status],
        {"allowance": usd(budget.allowance_usd(settings.max_tick_usd) if budget else 0)},
        metadata={"PromptHash": sha256(prompt.question.text)},
    )


def _causes(state: State, wake: Wake, prompt: Prompt) -> Iterator[Step]:
    changed = [key for key in wake.changes if key in wake.causes]
    for key in changed[:LISTED]:
        verb = {"added": "is new", "changed": "changed", "removed": "is gone"}[wake.changes[key]]
        was = f" (its signal was {one_line(state.signals[key], 120)})" if key in state.signals else ""
        yield Step(f"{key} {verb}{was}", about=key)
    if len(changed) > LISTED:
        yield Step(f"{len(changed) - LISTED} more things changed")
    notes = [note for note in state.notes if note.kind != "remark" and note.id in prompt.notes]
    yield from (Step(f'it was told "{note.title}"', about=note.source) for note in notes[:LISTED])
    if FOLLOW_UP in wake.causes:
        yield Step("its last decision had asked to look again")
    if PERSON in wake.causes and not any(note.kind == PERSON for note in notes):
        yield Step("a person asked for a decision")


def after_a_call(before: Provenance, decision: Decision, answer: Answer) -> Provenance:
    router = f"{before.router} ({answer.model})" if answer.model else before.router
    steps = [Step(f"the runner {router} chose {one_line(decision.action.headline, 300)}")]
    if decision.reason:
        steps.append(Step(f'its reason: "{one_line(decision.reason, 800)}"'))
    metadata = before.metadata | {"CostUsd": f"{answer.cost.usd:.8f}".rstrip("0").rstrip(".")}
    return Provenance(
        "decision", router, before.phases | {"Decide": steps}, before.materials, before.policy, [], metadata
    )


def of_a_rule(rule: Rule, reading: Material, decision: Decision) -> Provenance:
    matched = f"matched rule {rule.name}" + (f" (when {rule.when})" if rule.when else "")
    phases = {
        "Wake": [Step(f"a new signal of {reading.source} {matched}", about=reading.source)],
        "Decide": [Step(f"the rule calls for {one_line(decision.action.headline, 300)}, with no model asked")],
    }
    return Provenance("rule", f"rule {rule.name}", phases, [reading] if reading.status else [])


def of_an_approval(ask: ParkedAction, *, holds: bool) -> Provenance:
    """If it `holds`, the snapshot that parked the action has just been verified."""
    parked = [Material(f"snapshot:{ask.seal.id}", "Verified", "", ask.seal.digest)] if ask.seal and holds else []
    since = f"snapshot {ask.seal.id}" if ask.seal else "nothing"
    steps = [Step(f"the action is {one_line(ask.action.headline, 300)}, which {since} parked at {local_time(ask.ts)}")]
    if ask.reason:
        steps.append(Step(f'the reason given then: "{one_line(ask.reason, 800)}"'))
    woke = Step(f"a person approved ask {ask.id}", about=parked[0].source if parked else "")
    return Provenance("approval", "a person", {"Wake": [woke], "Decide": steps}, parked)
