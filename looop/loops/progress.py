"""What a run does next, as a pure function of what it has recorded."""

from typing import Literal

from looop.loops.arbiter import listed, severity
from looop.model.loop_runs import Review, Round, Run, Seat
from looop.model.loopspec import MAX_ROUNDS
from looop.repos.globs import human_owned, out_of_scope

NextStep = Literal["baseline", "make", "check", "review", "repair", "rule"]


def next_step(run: Run) -> NextStep:
    latest = run.round
    if run.undecidable:
        return "rule"
    if latest.diff is None:
        return "baseline" if run.baseline is None else "make"
    if human_owned(latest.diff.files, run.human_owned) or no_progress(run):
        return "rule"
    if not strays(run, latest):
        if latest.diff.opaque:
            return "rule"
        if latest.checks is None:
            return "check"
        if all(result.passed for result in latest.checks):
            if latest.doubts:
                return "rule"
            if next_seat(latest):
                return "review"
    is_critical = any(severity(review.category) == "critical" for review in _rejections(latest))
    return "repair" if complaints(run, latest) and not is_critical and len(run.rounds) < MAX_ROUNDS else "rule"


def next_seat(round: Round) -> Seat | None:
    a, b = round.reviews.get("A"), round.reviews.get("B")
    is_tie = a and b and (a.verdict, b.verdict) == ("approve", "reject") and severity(b.category) in ("minor", "low")
    seats: tuple[Seat, ...] = ("A", "B", "C", "D") if is_tie else ("A", "B")
    return next((seat for seat in seats if seat not in round.reviews), None)


def strays(run: Run, round: Round) -> list[str]:
    return out_of_scope(round.diff.files, run.loop.spec.scope.allowed_paths) if round.diff else []


def complaints(run: Run, round: Round) -> list[str]:
    """Why a round's work is not good enough."""
    found = [f"it changes paths outside the scope: {listed(paths)}"] if (paths := strays(run, round)) else []
    found += [f"`{result.cmd}` failed: {result.ending}" for result in round.checks or [] if not result.passed]
    return found + [
        f"a reviewer rejects it ({review.category}): {'; '.join(review.findings)}" for review in _rejections(round)
    ]


def no_progress(run: Run) -> str:
    *earlier, latest = run.rounds
    if latest.diff and not latest.diff.files:
        return "the diff is empty"
    if latest.diff and any(each.diff and each.diff.tree == latest.diff.tree for each in earlier):
        return "the diff is that of an earlier round"
    if not next_seat(latest) and _findings(latest) & {finding for each in earlier for finding in _findings(each)}:
        return "the same finding came again"
    return ""


def _rejections(round: Round) -> list[Review]:
    """B's does not stand once C and D have both approved."""
    overruled = all(seat in round.reviews and round.reviews[seat].verdict == "approve" for seat in ("C", "D"))
    return [] if overruled else [review for review in round.reviews.values() if review.verdict == "reject"]


def _findings(round: Round) -> set[str]:
    return {"".join(filter(str.isalnum, each.casefold())) for review in _rejections(round) for each in review.findings}
