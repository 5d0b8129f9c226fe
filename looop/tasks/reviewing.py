"""One review: a single call to a runner, with no tools."""

from collections.abc import Callable
from dataclasses import replace

from looop.model.errors import BadInput
from looop.model.faults import Fault
from looop.model.money import PRECISION
from looop.model.settings import Settings
from looop.model.tasks import Task
from looop.model.text import one_line
from looop.runners.calls import Call, call
from looop.store import call_files, tasks
from looop.store.writer import Writer
from looop.tasks.booking import RUNNERS_OWN_FAULTS, after_runner_fault
from looop.tasks.reviewers import parse_review
from looop.tasks.workflow import Reviewers


def review(
    writer: Writer,
    settings: Settings,
    task: Task,
    reviewers: Reviewers,
    limit_usd: float,
    should_stop: Callable[[], bool],
) -> tuple[Task, str]:
    """The task with what came of it, and a line for the journal."""
    profile, runner, seat = writer.profile, reviewers.runner, reviewers.next_seat(task.round)
    assert seat is not None
    try:
        question = reviewers.question(task, seat)
    except BadInput as error:
        return reviewers.without_a_verdict(task, str(error)), str(error)
    asked = Call(call_files.new_id(profile, "review"), "review", runner, question, limit_usd)
    answer = call(writer, settings, asked, should_stop)
    task = tasks.load(writer, task.id) or task  # A person may have stopped it meanwhile.
    task = replace(task, cost_usd=round(task.cost_usd + answer.cost.usd, PRECISION))
    task = task.in_round(review_usd=task.round.review_usd + answer.cost.usd)
    is_the_runners = answer.fault is not None and answer.fault.kind in RUNNERS_OWN_FAULTS
    runners_fault = answer.fault if is_the_runners else None
    writer.stage(state=after_runner_fault(writer.state, runner, runners_fault, profile.clock()))
    try:
        by = f"{runner} ({answer.model})" if answer.model else runner
        said = parse_review(profile.secrets.mask(answer.text or "") if answer.usable else "", by)
    except BadInput as error:
        fault = answer.fault or Fault("bad_answer", one_line(str(error)))
        line = f"reviewer {seat} gave no verdict: {fault}"
        met_the_cap = fault.kind == "allowance" and answer.cost.usd <= limit_usd
        if is_the_runners or met_the_cap or fault.kind == "stopped":
            return task, f"{line}; it waits"
        if task.setbacks:
            return reviewers.without_a_verdict(task, line), line
        return replace(task, setbacks=1), f"{line}; trying once more"
    verdict = f"{said.verdict}s" + (f" ({said.category})" if said.verdict == "reject" and said.category else "")
    task = replace(task, setbacks=0).in_round(reviews=task.round.reviews | {seat: said})
    return task, ": ".join([f"reviewer {seat} {verdict}", *said.findings[:1]])
