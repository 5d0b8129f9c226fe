"""How a ruling and a breaker are put to a person: what happened, and what they can do about it."""

import shlex

from looop.loops.arbiter import Breaker
from looop.loops.breakers import ESCALATIONS_A_DAY, REJECTIONS_IN_A_ROW
from looop.model.loop_runs import Run

STATES = {
    "RUNNING": "is under way",
    "AUTO_APPROVED": "is approved",
    "HUMAN_ESCALATED": "needs your decision",
    "BLOCKED": "is blocked",
}

_BREAKER_OF_RULE: dict[str | None, Breaker] = {
    "CB-1": "policy_suspended",
    "CB-2": "policy_expired",
    "CB-3": "circuit_open",
}


def ruling_in_words(run: Run) -> str:
    return f"{STATES[run.state]}: {run.why} (rule {run.rule})"


def breaker_in_words(breaker: Breaker, name: str) -> str:
    causes = {
        "policy_suspended": "you rejected a change that it had approved",
        "policy_expired": f"you rejected {REJECTIONS_IN_A_ROW} of its approvals in a row",
        "circuit_open": f"loops needed you more than {ESCALATIONS_A_DAY} times in 24 hours",
    }
    return f"approves nothing, as {causes[breaker]}; {_closing(breaker, name)}" if breaker in causes else ""


def advice(run: Run) -> str:
    """What would let a later run be approved. Empty where only reading the change helps."""
    name, binding, latest = run.loop.name, run.loop.binding, run.round
    if run.rule in _BREAKER_OF_RULE:
        return _closing(_BREAKER_OF_RULE[run.rule], name)
    if run.rule == "1.7" and (latest.failed_checks or not latest.checks):
        return f"see whether the checks are right with `looop loop check {name}`, or make the goal clearer"
    if run.rule == "1.7" and len(run.unproven) == len(run.checks):
        return f"add a check that fails before the work, or show that one can fail: `looop loop check {name} --bad REF`"
    again = f"`looop loop start {name}` tries again"
    see_the_findings = f"`looop loop show {name}` has the findings; {again}"
    return {
        "1": "a change to those paths always needs you; to avoid it, say in the goal to leave them alone",
        "1.5": "if it may change them, add them to allowed_paths in its spec",
        "1.6": f"put the plan's files back in {binding.package}",
        "1.65": f"have the plan reviewed again, and then run {adding_again(binding.package, binding.repo)}",
        "1.7": "narrow the goal to a change that stands on its own",
        "1.9": f"to approve larger changes, raise lite_max_files in loops/{name}.json",
        "no-progress": f"if there is work to do, make the goal clearer; {again}",
        "4": see_the_findings,
        "5c": see_the_findings,
    }.get(run.rule or "", "")


def next_step(run: Run) -> str:
    if run.state == "HUMAN_ESCALATED":
        return f"`looop loop accept {run.id}` keeps its change, and `looop loop reject {run.id}` drops it"
    return advice(run)


def adding_again(package: str | None, repo: str) -> str:
    return f"`looop loop add {shlex.quote(package or '')} --repo {repo} --production --replace`"


def _closing(breaker: Breaker, name: str) -> str:
    if breaker == "policy_expired":
        return "it approves again once you change its spec"
    if breaker == "policy_suspended":
        return f"`looop loop reset {name}` lets it approve again"
    return "`looop loop reset` lets it approve again"
