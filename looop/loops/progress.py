"""What a loop makes of a round, as pure functions of what its run has recorded."""

from looop.loops.arbiter import listed, severity
from looop.model.loop_runs import Run
from looop.model.rounds import Review, Round, Seat
from looop.repos.globs import human_owned, out_of_scope
from looop.tasks.workflow import failed_checks_in_words, repeats_itself


def must_stop(run: Run) -> bool:
    return bool(run.round.diff and human_owned(run.round.diff.files, run.human_owned)) or bool(no_progress(run))


def may_be_repaired(round: Round) -> bool:
    return all(severity(review.category) != "critical" for review in _rejections(round))


def next_seat(round: Round) -> Seat | None:
    a, b = round.reviews.get("A"), round.reviews.get("B")
    is_tie = a and b and (a.verdict, b.verdict) == ("approve", "reject") and severity(b.category) in ("minor", "low")
    seats: tuple[Seat, ...] = ("A", "B", "C", "D") if is_tie else ("A", "B")
    return next((seat for seat in seats if seat not in round.reviews), None)


def strays(run: Run, round: Round) -> list[str]:
    return out_of_scope(round.diff.files, run.loop.spec.scope.allowed_paths) if round.diff else []


def complaints(run: Run, round: Round) -> list[str]:
    """Why a round's work is not good enough."""
    paths = strays(run, round)
    found = [f"it changes paths outside the scope: {listed(paths)}"] if paths else []
    found += failed_checks_in_words(round)
    return found + [
        f"a reviewer rejects it ({review.category}): {'; '.join(review.findings)}" for review in _rejections(round)
    ]


def no_progress(run: Run) -> str:
    *earlier, latest = run.rounds
    if latest.diff and not latest.diff.files:
        return "the diff is empty"
    if repeats_itself(run.rounds):
        return "the diff is that of an earlier round"
    if not next_seat(latest) and _findings(latest) & {finding for each in earlier for finding in _findings(each)}:
        return "the same finding came again"
    return ""


def _rejections(round: Round) -> list[Review]:
    """B's does not stand once C and D have both approved."""
    overruled = all(seat in round.reviews and round.reviews[seat].verdict == "approve" for seat in ("C", "D"))
    return [] if overruled else list(round.rejections.values())


def _findings(round: Round) -> set[str]:
    return {"".join(filter(str.isalnum, each.casefold())) for review in _rejections(round) for each in review.findings}
