"""What is written down of a landing: the commit's message, and the signed account."""

from collections.abc import Iterator
from dataclasses import asdict

from looop.model.landing import TRAILER, Trial
from looop.model.provenance import Provenance, Step
from looop.model.secrets import Secrets
from looop.model.tasks import Source, Task
from looop.model.text import clip, one_line, plural, printable, sha256
from looop.model.waiting import local_time, utc_time
from looop.model.workers import CheckResult

MAX_PART_CHARS = 2_000

ASKERS: dict[Source, str] = {"person": "a person", "rule": "a rule", "decider": "the decider", "loop": "a loop"}


def commit_message(task: Task, secrets: Secrets) -> str:
    """What was asked, and the worker's account.

    A rule's text is left out, as it holds a sensor's output. So is a maker's account, which a loop keeps off branches.
    """
    first, _, rest = task.prompt.strip().partition("\n")
    details = rest if one_line(first) == task.title else task.prompt
    parts = [task.title, details if task.source != "rule" else "", task.account if not task.loop else ""]
    kept = (clip(printable(secrets.mask(part)).strip(), MAX_PART_CHARS) for part in parts)
    return "\n\n".join([*filter(None, kept), f"{TRAILER}: {task.id}\n"])


def approver(task: Task) -> str:
    return "a person" if task.landing and task.landing.by == "person" else "its reviewers"


def story(task: Task) -> Iterator[str]:
    """Who asked, what was checked on which commit, and who approved."""
    yield f'{ASKERS[task.source]} asked for task {task.id} at {local_time(task.created)}: "{task.title}"'
    if task.commit:
        returns = f", and landing sent it back {plural(task.returns, 'time')}" if task.returns else ""
        yield f"its worker, on {task.runner}, took {plural(len(task.rounds), 'round')}{returns}"
    if task.round.diff:
        yield from (_in_words(result, task.round.diff.commit) for result in task.round.checks or [])
    yield from (f"it has the doubt {doubt.kind}: {doubt.detail}" for doubt in task.round.doubts)
    for seat, review in task.round.reviews.items():
        yield f"the reviewer {seat}, {review.by}, said {review.verdict}"
    if task.landing and task.state in ("landing", "landed"):
        yield f"{approver(task)} let {task.landing.commit[:12]} land, at {local_time(task.landing.ts)}"


def provenance(task: Task, trial: Trial, branch: str, tip: str, commits: dict[str, str]) -> Provenance:
    """`commits` are those of the trial, or their signed twins."""
    assert task.landing is not None
    assert trial.finding is not None
    checked, top = list(trial.commits.values())[-1], list(commits.values())[-1]
    others = f", with {plural(len(commits) - 1, 'other task')}" if len(commits) > 1 else ""
    steps = [f"it was put on {branch} at {tip[:12]}{others}, as {commits[task.id][:12]}"]
    steps += [_in_words(result, checked) for result in trial.finding.results] or ["there was no check to run"]
    steps += ["a check failed once there, and then passed"] if trial.is_flaky else []
    steps += [f"the same tree was signed as {top[:12]}"] if top != checked else []
    record = {
        "task": task.id,
        "asked_by": task.source,
        "approved_by": task.landing.by,
        "approved_at": utc_time(task.landing.ts),
        "reviews": {seat: asdict(review) for seat, review in task.round.reviews.items()},
        "doubts": [doubt.kind for doubt in task.round.doubts],
        "result": {"start": task.landing.start, "commit": task.landing.commit},
        "commit": commits[task.id],
        "move": {"repo": task.repo, "branch": branch, "from": tip, "to": top},
        "checked": {"commit": checked, "tree": trial.finding.tree, "flaky": trial.is_flaky},
        "checks": [asdict(result) | {"output": sha256(result.output)} for result in trial.finding.results],
    }
    phases = {"Task": [Step(line) for line in story(task)], "Landing": [Step(line) for line in steps]}
    policy = {"land": "ask" if task.landing.by == "person" else "auto"}
    return Provenance("landing", approver(task), phases, [], policy, [record], {"CostUsd": f"{task.cost_usd:.6f}"})


def _in_words(result: CheckResult, commit: str) -> str:
    return f"the check `{one_line(result.cmd, 200)}` {'passed' if result.passed else 'failed'} on {commit[:12]}"
