"""A task on a repo with `"land": "auto"`. It lands by itself if all is well, and anything else asks."""

from dataclasses import replace

from looop.model.frozen import frozen
from looop.model.rounds import Diff, Round, Seat
from looop.model.tasks import Task
from looop.model.text import material, one_line
from looop.runners.base import Question
from looop.tasks import diffs, reviewers
from looop.tasks.landing.entering import with_leave
from looop.tasks.plain import PlainWorkflow

SEATS: tuple[Seat, ...] = ("A", "B")


@frozen
class AutoWorkflow(PlainWorkflow):
    """It is also its own `Reviewers`. A rejection buys no repair, as a worker would learn to get past the reviewers."""

    task: Task

    @property
    def reviewers(self) -> "AutoWorkflow":
        return self

    @property
    def runner(self) -> str:
        return self.settings.runner if self.settings.decider else self.task.runner

    def measure(self, task: Task) -> Diff:
        diff = super().measure(task)
        if not task.change:
            return diff
        return replace(diffs.measure(self.writer.profile, task.id, *task.change), summary=diff.summary)

    def next_seat(self, round: Round) -> Seat | None:
        if self._why_it_asks(self.task):
            return None
        return next((seat for seat in SEATS if seat not in round.reviews), None)

    def question(self, task: Task, seat: Seat) -> Question:
        assert task.change is not None
        profile = self.writer.profile
        asked = {"Goal": task.prompt if task.source == "person" else material(task.prompt)}
        if task.revisions:
            asked["What the person then asked for"] = "\n\n".join(task.revisions)
        patch = diffs.patch(profile, task.id, *task.change)
        return reviewers.question(profile, seat, asked, patch, task.round.checks or [])

    def without_a_verdict(self, task: Task, why: str) -> Task:
        return replace(task, setbacks=0).in_round(unreviewed=why)

    def out_of_money(self, task: Task) -> Task:
        if task.round.checks and not task.ran_out:
            return self.without_a_verdict(task, "its budget left nothing for its reviews")
        return super().out_of_money(task)

    def _ended(self, task: Task) -> Task:
        task = super()._ended(task)
        if task.state != "ready":
            return task
        is_reviewed = task.round.reviews.keys() >= set(SEATS)
        unreviewed = "" if is_reviewed else "it was not reviewed"
        if why := self._why_it_asks(task) or unreviewed:
            return replace(task, detail="; ".join(filter(None, [f"it asks, as {why}", task.detail])))
        return with_leave(self.writer.profile, task, "reviewers", self.own_checks(task))

    def _why_it_asks(self, task: Task) -> str:
        """Empty for as long as it may land by itself."""
        latest = task.round
        if task.misgivings:
            return "it has a doubt" if latest.doubts else one_line(task.misgivings[0], 300)
        if self._verdict(task) != "pass":
            return "no check proves it"
        if task.landing and task.landing.by == "person":
            return "it has changed since you said to land it"
        if not (latest.diff and latest.diff.files):
            return "it was not measured for review"
        if latest.diff.opaque:
            return f"no reviewer can judge it: {latest.diff.opaque[0]}"
        if not self.settings.can_answer(self.runner):
            return f"runner {self.runner} cannot review"
        return latest.unreviewed
