"""Tasks as every view shows them."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Any

from looop.model.admission import Later, Situation, admit
from looop.model.frozen import frozen
from looop.model.rounds import Round
from looop.model.settings import Settings
from looop.model.tasks import Recurring, Task
from looop.model.text import one_line, usd
from looop.model.waiting import local_time, utc_time
from looop.model.workers import Doubt
from looop.store import landings, syncs, tasks
from looop.store.ledger import Ledger
from looop.store.profile import Profile
from looop.store.settings import settings_in_force
from looop.store.writer import state_to_show
from looop.tasks.situation import need_of, situation_of


@frozen
class TaskStatus:
    task: Task
    wait: Later | None

    @property
    def doubts(self) -> list[Doubt]:
        return self.task.round.doubts

    @property
    def size(self) -> str:
        diff = self.task.round.diff
        return diff.summary if diff else ""

    @property
    def in_words(self) -> str:
        task = self.task
        if self.wait:
            return f"waits for {self.wait.waits_for}: {self.wait.why}"
        if task.state == "working":
            return f"round {len(task.latest_rounds)}"
        if task.state == "landing" and task.pull and task.is_pushed:
            return "; ".join(filter(None, [task.pull.url, task.pull.ci]))
        if task.state == "landing":
            return "it is on its way to the branch"
        verdict = {"pass": "checks pass", "fail": "checks fail", None: ""}[task.verify]
        doubts = (f"{doubt.kind}: {doubt.detail}" for doubt in self.doubts)
        return "; ".join(filter(None, [self.size, verdict, *doubts, task.detail.partition("\n")[0]]))

    def as_json(self) -> dict[str, Any]:
        task = self.task
        plain = ("id", "state", "verify", "branch", "commit", "cost_usd", "repo", "source", "after", "ask", "loop")
        return {name: getattr(task, name) for name in plain} | {
            "title": task.title,
            "waits_for": self.wait.waits_for if self.wait else None,
            "detail": self.wait.why if self.wait else task.detail,
            "doubts": [doubt.kind for doubt in self.doubts],
            "size": self.size,
            "landed_as": task.landed_as,
            "issue": task.issue.number if task.issue else None,
            "pull_request": task.pull.url if task.pull else None,
            "rounds": len(task.rounds),
            "created": utc_time(task.created),
        }

    def in_full(self) -> dict[str, Any]:
        task = self.task
        rounds = [asdict(each) for each in task.rounds]
        return self.as_json() | {
            "prompt": task.prompt,
            "account": task.account,
            "base": task.base,
            "round_details": rounds,
        }

    def rounds_in_words(self) -> Iterator[str]:
        for number, each in enumerate(self.task.rounds, 1):
            if each.diff:
                yield f"round {number}: {each.diff.summary or 'made'}; {usd(each.maker_usd + each.review_usd)}"
                yield from (f"  {line}" for line in round_in_words(each))


def round_in_words(round: Round) -> Iterator[str]:
    for result in round.checks or []:
        yield f"check {'passed' if result.passed else f'failed ({result.ending})'}: {one_line(result.cmd, 100)}"
    for seat, review in round.reviews.items():
        yield f"reviewer {seat}, {review.by}: {review.verdict}" + (f" ({review.category})" if review.category else "")
        yield from (f"  {finding}" for finding in review.findings)


class TaskViews:
    """Works out what a queued task waits for, by the same `admit` that will start it."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    @cached_property
    def settings(self) -> Settings:
        return settings_in_force(self._profile)

    @cached_property
    def _situation(self) -> Situation:
        profile, state = self._profile, state_to_show(self._profile)
        return situation_of(profile, self.settings, state, Ledger(profile), tasks.read(profile, "active"))

    @cached_property
    def _landing_waits(self) -> dict[str, Later]:
        from looop.tasks.landing.entering import line_up  # Most views need none of git's code.

        profile, waits = self._profile, dict[str, Later]()
        landing, attempts = tasks.read(profile, "landing"), landings.attempts(profile)
        for repo in {str(task.repo) for task in landing}:
            is_local = not self.settings.opens_pull_requests(repo)
            line, behind_others = line_up(profile, [task for task in landing if task.repo == repo], together=is_local)
            waits |= behind_others | {task.id: Later("approval", task.detail) for task in line if task.detail}
            if trouble := None if is_local else syncs.trouble_of(profile, repo):
                waits |= {task.id: Later("repo", trouble.message) for task in line if not task.is_pushed}
            if (attempt := attempts.get(repo)) and attempt.hold and not attempt.awaits_a_trial:
                waits |= {task.id: Later("repo", attempt.hold.problem) for task in line}
        return waits

    def of(self, task: Task) -> TaskStatus:
        if task.state == "landing":
            return TaskStatus(task, self._landing_waits.get(task.id))
        return TaskStatus(task, self._wait_of(task) if task.state == "queued" else None)

    def of_all(self, *, ended: int | None) -> list[TaskStatus]:
        """Oldest first, with the last `ended` that have ended. None takes all of those."""
        profile = self._profile
        ended_ids = None if ended is None else {task_id for _, task_id, _ in tasks.lately_ended(profile, ended)}
        found = {task.id: task for task in tasks.read(profile, "ended", ended_ids)}
        found |= {task.id: task for shelf in tasks.SHELVES[:-1] for task in tasks.read(profile, shelf)}
        ordered = sorted(found.values(), key=lambda task: task.seniority)
        return [*map(self.of, ordered), *self.scheduled()]

    def scheduled(self) -> list[TaskStatus]:
        return [_of_a_schedule(each) for each in tasks.recurring(self._profile)]

    def named(self, task_id: str) -> TaskStatus:
        scheduled = (each for each in self.scheduled() if each.task.id == task_id)
        return next(scheduled, None) or self.of(tasks.require(self._profile, task_id))

    def _wait_of(self, task: Task) -> Later:
        if not task.ask and (task.red_base or (task.retry and task.retry.problem)):
            return Later("repo", task.detail)
        if task.cannot_start:
            return Later("runner", task.detail)
        calls_its_agent = task.round.result is None and not (task.retry and task.retry.outcome)
        answer = admit(need_of(self._profile, self.settings, task, calls_its_agent=calls_its_agent), self._situation)
        return answer if isinstance(answer, Later) else Later("room", "a pulse takes it up in its turn")


def _of_a_schedule(recurring: Recurring) -> TaskStatus:
    why = f"it is made by {recurring.cron!r}, next at {local_time(recurring.timer.due)}"
    return TaskStatus(recurring.template, Later("task", why, recurring.timer.due))
