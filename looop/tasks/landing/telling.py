"""What is written down of a landing: the commit's message, and the signed account."""

from collections.abc import Iterator
from dataclasses import asdict

from looop.model.github import defused
from looop.model.landing import TRAILER, Trial
from looop.model.provenance import Provenance, Step
from looop.model.secrets import Secrets
from looop.model.tasks import Approver, Source, Task
from looop.model.text import clip, one_line, plural, printable, sha256
from looop.model.waiting import local_time, utc_time
from looop.model.workers import CheckResult

MAX_PART_CHARS = 2_000

ASKERS: dict[Source, str] = {
    "person": "a person",
    "rule": "a rule",
    "decider": "the decider",
    "loop": "a loop",
    "issue": "an issue",
}
_APPROVERS: dict[Approver, str] = {
    "person": "a person",
    "reviewers": "its reviewers",
    "settings": "the repo's settings",
}


def commit_message(task: Task, secrets: Secrets) -> str:
    """What was asked, and the worker's account, which a loop keeps off branches."""
    return message_of(task, [*what_was_asked(task, secrets), public(task.account, secrets) if not task.loop else ""])


def message_of(task: Task, parts: list[str]) -> str:
    return "\n\n".join([*filter(None, parts), f"{TRAILER}: {task.id}\n"])


def what_was_asked(task: Task, secrets: Secrets) -> tuple[str, str]:
    """Its title and the rest. A rule's rest holds a sensor's output, and an issue's is there to be read."""
    first, _, rest = task.prompt.strip().partition("\n")
    details = rest if one_line(first) == task.title else task.prompt
    if task.source in ("rule", "issue"):
        details = ""
    is_a_persons = task.source == "person"
    return public(task.title, secrets, is_a_persons=is_a_persons), public(details, secrets, is_a_persons=is_a_persons)


def public(text: str, secrets: Secrets, *, is_a_persons: bool = False) -> str:
    """As it may be published. Only a person's own words may mention someone, or close an issue."""
    plain = clip(printable(secrets.mask(text)).strip(), MAX_PART_CHARS)
    return plain if is_a_persons else defused(plain)


def approver(task: Task) -> str:
    return _APPROVERS[task.landing.by if task.landing else "person"]


def story(task: Task) -> Iterator[str]:
    """Who asked, what was checked on which commit, and who approved."""
    asker = f"{task.issue.labelled_by}, by labelling issue #{task.issue.number}," if task.issue else ASKERS[task.source]
    yield f'{asker} asked for task {task.id} at {local_time(task.created)}: "{task.title}"'
    if task.commit:
        returns = f", and landing sent it back {plural(task.returns, 'time')}" if task.returns else ""
        yield f"its worker, on {task.runner}, took {plural(len(task.rounds), 'round')}{returns}"
    if task.round.diff:
        yield from (_in_words(result, task.round.diff.commit) for result in task.round.checks or [])
    yield from (f"it has the doubt {doubt.kind}: {doubt.detail}" for doubt in task.round.doubts)
    for seat, review in task.round.reviews.items():
        yield f"the reviewer {seat}, {review.by}, said {review.verdict}"
    if task.landing and task.state in ("landing", "landed"):
        deed = "be pushed" if task.pull else "land"
        yield f"{approver(task)} let {task.landing.commit[:12]} {deed}, at {local_time(task.landing.ts)}"
    if task.pull:
        yield f"its pull request is {task.pull.url}" + (f"; as last seen, {task.pull.ci}" if task.pull.ci else "")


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


def provenance_of_a_merge(task: Task, why: str, commit: str) -> Provenance:
    """GitHub made this move. The record says what looop knew of it."""
    record = {"task": task.id, "asked_by": task.source, "pull_request": task.pull and task.pull.url, "commit": commit}
    phases = {"Task": [Step(line) for line in story(task)], "Landing": [Step(f"{why}, as {commit[:12]}")]}
    return Provenance("landing", "GitHub", phases, [], {"land": "pr"}, [record], {"CostUsd": f"{task.cost_usd:.6f}"})


def _in_words(result: CheckResult, commit: str) -> str:
    return f"the check `{one_line(result.cmd, 200)}` {'passed' if result.passed else 'failed'} on {commit[:12]}"
