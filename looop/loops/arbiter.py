"""The arbiter: a pure function from what was measured to one of three rulings. The first row that holds decides."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from typing import Literal, get_args

from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.loop_runs import Terminal
from looop.model.names import check_path
from looop.model.rounds import CATEGORIES, MAX_ROUNDS, Seat, Severity
from looop.model.text import clip
from looop.repos.globs import human_owned, out_of_scope

Breaker = Literal["none", "policy_suspended", "policy_expired", "circuit_open"]
PlanPackage = Literal["absent", "consistent", "reviewer_mismatch", "source_sha_mismatch"]

_BREAKERS: dict[Breaker, tuple[str, str]] = {
    "policy_suspended": (
        "CB-1",
        "it would be approved, but you rejected an earlier change that this loop had approved",
    ),
    "policy_expired": ("CB-2", "it would be approved, but you rejected three of this loop's approvals in a row"),
    "circuit_open": ("CB-3", "it would be approved, but loops have needed you too often within a day"),
}
_DOUBTS = {
    "size_ok": "is small",
    "no_new_design": "brings no new design",
    "follows_pattern": "follows the code around it",
    "reversible": "is easy to undo",
}


def severity(category: str | None) -> Severity:
    """By the table, never by a reviewer's own say. What is not in it is critical."""
    return next((level for level, names in CATEGORIES.items() if category in names), "critical")


@frozen
class Facts:
    human_owned: Sequence[str]
    changed_files: Sequence[str]
    allowed_paths: Sequence[str]
    lite: Mapping[str, object]
    """Each axis must be exactly True."""
    verdicts: Mapping[Seat, str]
    """A and B are missing if it never came to a review."""
    reject_category: str | None = None
    gate_c1: str | None = None
    gate_breakdown: str | None = None
    change_class: str = "no-merge"
    production: bool = False
    plan_package: PlanPackage = "absent"
    round: int = 1
    round_cap: int | None = None
    lite_max_files: int = 2
    breaker: Breaker = "none"
    undecidable: Sequence[str] = field(default_factory=tuple)


@frozen
class Row:
    rule: str
    state: Terminal
    why: str


def arbitrate(facts: Facts) -> list[Row]:
    """Every row that holds, the ruling first. Raises BadInput for facts that cannot be ruled on."""
    changed = _checked(facts)
    rows = [*_boundaries(facts, changed), *_gates(facts, changed)]
    opinion = _opinion(facts)
    if opinion.state != "AUTO_APPROVED":
        return [*rows, opinion]
    if facts.breaker != "none":
        rows.append(_escalate(*_BREAKERS[facts.breaker]))
    return rows or [opinion]


def _checked(facts: Facts) -> list[str]:
    try:
        if not [check_path(glob) for glob in facts.allowed_paths]:
            raise ValueError("allowed_paths is empty")
        if facts.change_class not in ("merge", "no-merge") or {*facts.verdicts.values()} - {"approve", "reject"}:
            raise ValueError("a class or a verdict is unknown")
        return [check_path(path.removeprefix("./")) for path in facts.changed_files]
    except ValueError as error:
        raise BadInput(f"it cannot be ruled on: {error}") from None


def _boundaries(facts: Facts, changed: list[str]) -> Iterator[Row]:
    if not facts.human_owned:
        yield _escalate("0", "there is no list of human-owned paths")
    if touched := human_owned(changed, facts.human_owned):
        yield _escalate("1", f"it changes paths that only a person may change: {listed(touched)}")
    if strayed := out_of_scope(changed, facts.allowed_paths):
        yield _escalate("1.5", f"it changes paths outside allowed_paths: {listed(strayed)}")
    if facts.production and facts.plan_package == "absent":
        yield _escalate("1.6", "its Plan Package cannot be read")
    if facts.plan_package in ("reviewer_mismatch", "source_sha_mismatch"):
        yield Row("1.65", "BLOCKED", "its Plan Package is no longer the one that was reviewed")
    yield from (_escalate("undecidable", why) for why in facts.undecidable)
    if not changed:
        yield _escalate("no-progress", "nothing was changed")


def _gates(facts: Facts, changed: list[str]) -> Iterator[Row]:
    if facts.gate_c1 != "PASS":
        yield _escalate("1.7", facts.gate_c1 or "no check was run, so nothing shows that it works")
    elif facts.gate_breakdown != "pass":
        yield _escalate("1.7", "the reviewers did not confirm that the change is complete on its own")
    if facts.lite.get("size_ok") is True and len(changed) > facts.lite_max_files:
        yield _escalate("1.9", f"it changes {len(changed)} files, and over {facts.lite_max_files} need a person")
    if facts.round_cap is not None and facts.round > facts.round_cap:
        yield _escalate("1.95", f"round {facts.round} is past its cap of {facts.round_cap}")
    if facts.round > MAX_ROUNDS:
        yield _escalate("round-limit", f"round {facts.round} is past the limit of {MAX_ROUNDS}")
    if heavy := [words for axis, words in _DOUBTS.items() if facts.lite.get(axis) is not True]:
        yield _escalate("2", f"the reviewers did not confirm that the change {' and '.join(heavy)}")
    if facts.change_class == "merge":
        yield _escalate("3", "only a person merges")


def _opinion(facts: Facts) -> Row:
    a, b, c, d = (facts.verdicts.get(seat) for seat in get_args(Seat))
    level = severity(facts.reject_category)
    if not (a and b):
        return _escalate("undecidable", "it was not reviewed")
    if a == "reject":
        return Row("4", "BLOCKED", "reviewer A, who asks whether it is built right, rejects it")
    if b == "approve":
        return Row("6", "AUTO_APPROVED", "reviewers A and B approve")
    if level in ("critical", "major"):
        return _escalate("5a", f"reviewer B has a {level} objection")
    if not c or c != d:
        return _escalate("5b", f"reviewer B has a {level} objection, and two more reviewers do not settle it")
    if c == "reject":
        return Row("5c", "BLOCKED", "reviewers B, C and D reject it")
    return Row("5d", "AUTO_APPROVED", f"reviewers A, C and D approve, over B's {level} objection")


def _escalate(rule: str, why: str) -> Row:
    return Row(rule, "HUMAN_ESCALATED", why)


def listed(paths: Sequence[str]) -> str:
    return clip(", ".join(paths[:50]), 400)
