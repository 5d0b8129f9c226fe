"""A run as every view shows it."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from looop.loops.wording import STATES
from looop.model.loop_runs import Run
from looop.model.text import one_line, usd
from looop.model.waiting import local_time, utc_time
from looop.status.tasks import round_in_words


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
        "step": _step_of(run) if run.state == "RUNNING" else None,
        "round_details": [asdict(each) for each in run.rounds],
    }


def state_in_words(run: Run) -> str:
    """It follows the run's id."""
    return f"was {run.person} by a person" if run.person else STATES[run.state]


def run_in_words(run: Run) -> Iterator[str]:
    """A title, and then the lines under it."""
    yield f"{run.id} {state_in_words(run)}"
    yield f"started {local_time(run.started)} by {run.trigger}, on {run.base[:12]}; {usd(run.cost_usd)} in all"
    for number, each in enumerate(run.rounds, 1):
        if each.diff:
            yield f"round {number}: {each.diff.summary}; making {usd(each.maker_usd)}, reviews {usd(each.review_usd)}"
            yield from (f"  {line}" for line in round_in_words(each))
    if run.state == "RUNNING":
        yield f"round {len(run.rounds)} is at its {_step_of(run)} step"
    else:
        yield f"rule {run.rule}: {run.why}"
    yield from (
        f"unproven, as it has not been seen both to fail and to pass: {one_line(cmd, 100)}" for cmd in run.unproven
    )
    if run.branch:
        yield f"branch {run.branch} of {run.loop.binding.repo}"
    if run.ask:
        yield f"it waits for you: `looop approve {run.ask}` or `looop deny {run.ask}`"


def _step_of(run: Run) -> str:
    if run.round.diff is None:
        return "baseline" if run.baseline is None else "make"
    return "check" if run.round.checks is None else "review"
