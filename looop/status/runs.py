"""A run as every view shows it."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from looop.loops.progress import next_step
from looop.model.loop_runs import Round, Run
from looop.model.text import one_line, usd
from looop.model.waiting import local_time, utc_time


def run_as_json(run: Run) -> dict[str, Any]:
    plain = (
        "id",
        "state",
        "rule",
        "why",
        "branch",
        "person",
        "ask",
        "snapshot",
        "trigger",
        "base",
        "unproven",
        "cost_usd",
    )
    return {name: getattr(run, name) for name in plain} | {
        "rounds": len(run.rounds),
        "started": utc_time(run.started),
        "step": next_step(run) if run.state == "RUNNING" else None,
        "round_details": [asdict(each) for each in run.rounds],
    }


def run_in_words(run: Run) -> Iterator[str]:
    """A title, and then the lines under it."""
    yield f"{run.id}  {run.state}" + (f", then {run.person} by a person" if run.person else "")
    yield f"started {local_time(run.started)} by {run.trigger}, on {run.base[:12]}; {usd(run.cost_usd)} in all"
    for number, each in enumerate(run.rounds, 1):
        if each.diff:
            yield f"round {number}: {each.diff.summary}; making {usd(each.maker_usd)}, reviews {usd(each.review_usd)}"
            yield from (f"  {line}" for line in _round_in_words(each))
    if run.state == "RUNNING":
        yield f"round {len(run.rounds)} is at its {next_step(run)} step"
    else:
        yield f"rule {run.rule}: {run.why}"
    yield from (f"unproven: {one_line(cmd, 100)}" for cmd in run.unproven)
    if run.branch:
        yield f"branch {run.branch} of {run.loop.binding.repo}"
    if run.ask:
        yield f"it waits for you: `looop approve {run.ask}` or `looop deny {run.ask}`"


def _round_in_words(round: Round) -> Iterator[str]:
    for result in round.checks or []:
        yield f"check {'passed' if result.passed else f'failed ({result.ending})'}: {one_line(result.cmd, 100)}"
    for seat, review in round.reviews.items():
        yield f"reviewer {seat}, {review.by}: {review.verdict}" + (f" ({review.category})" if review.category else "")
        yield from (f"  {finding}" for finding in review.findings)
