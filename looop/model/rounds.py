"""A task's work is done in rounds: each is made, measured, checked and perhaps reviewed."""

from dataclasses import field
from typing import Literal

from looop.model.frozen import frozen
from looop.model.workers import CheckResult, Doubt

MAX_ROUNDS = 3

Seat = Literal["A", "B", "C", "D"]
Severity = Literal["critical", "major", "minor", "low"]

CATEGORIES: dict[Severity, tuple[str, ...]] = {
    "critical": ("ho_path_contact", "permission", "irreversible", "security_break"),
    "major": ("public_api", "data_integrity", "migration", "auth_change"),
    "minor": ("logic", "performance", "test_shortage"),
    "low": ("documentation", "format", "naming"),
}


@frozen
class Diff:
    commit: str
    tree: str
    files: list[str]
    """A rename is two."""
    summary: str
    opaque: list[str] = field(default_factory=list)
    """What of it a reviewer cannot judge by reading."""


@frozen
class Review:
    verdict: Literal["approve", "reject"]
    category: str | None
    findings: list[str]
    no_new_design: bool
    follows_pattern: bool
    reversible: bool
    self_contained: bool
    by: str = ""


@frozen
class Round:
    diff: Diff | None = None
    checks: list[CheckResult] | None = None
    reviews: dict[Seat, Review] = field(default_factory=dict)
    maker_usd: float = 0.0
    review_usd: float = 0.0
    maker_said: str = ""
    """How its turn ended, if not well."""
    doubts: list[Doubt] = field(default_factory=list)
    result: str | None = None
    """The commit that its worker left, or empty if it left none. None until the worker has had its turn."""
    needs_credentials: bool = False
    approved: bool = False
    """Whether a person has let it be checked with no sandbox, or with their registry credentials."""
    base_is_red: bool = False
    unreviewed: str = ""
    """Why its reviews could not be had."""

    @property
    def rejections(self) -> dict[Seat, Review]:
        return {seat: review for seat, review in self.reviews.items() if review.verdict == "reject"}

    @property
    def failed_checks(self) -> list[CheckResult]:
        return [result for result in self.checks or [] if not result.passed]
