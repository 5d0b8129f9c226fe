"""The landing queue of one repo. Each pass acts on what the last trial found, and starts the next."""

import os
from dataclasses import asdict, replace
from typing import Any

from looop.host.git import GitError
from looop.model.errors import Halt, LooopError, RepoTrouble, cause_of
from looop.model.landing import Attempt, Batch, Change, Hold, Trial
from looop.model.settings import Settings
from looop.model.tasks import Retry, Task
from looop.model.text import canonical, digest, one_line
from looop.model.waiting import LONGEST_DURATION_S, Wait
from looop.repos import advancing, authorship
from looop.repos.source import Branch, Source
from looop.store import commits, journal, landings, tasks
from looop.store.writer import Writer
from looop.tasks.landing import moving, trials
from looop.tasks.landing.entering import line_up
from looop.tasks.landing.noticing import notice_rewrite
from looop.tasks.landing.sending_back import send_back
from looop.tasks.repo_waits import repo_situation

QUIET_DEATHS = 2


class RedTip(RepoTrouble):
    """Trying again changes nothing, until the branch, the settings or the queue do."""


class LandingQueue:
    def __init__(self, writer: Writer, settings: Settings, repo: str) -> None:
        self._writer, self._profile, self._settings, self._repo = writer, writer.profile, settings, repo
        self._path, self._folder = landings.path_of(self._profile, repo), landings.folder_of(self._profile, repo)
        self._attempt = writer.load(Attempt, self._path) or Attempt()
        self._situation = ""
        self.lines: list[str] = []

    def advance(self) -> None:
        if self._folder.is_supervised():
            return
        try:
            with self._writer.all_or_nothing():
                self._hear_the_lander()
                self.catch_up()
                self._withdraw_what_must_ask()
                while self._step():
                    pass
        except Halt:
            raise
        except (LooopError, OSError) as error:
            self._hold(error)

    def catch_up(self) -> None:
        """Records a move that was made by a writer who then died."""
        intent = self._attempt.intent
        if (
            intent
            and self._repo in self._settings.repos
            and advancing.has_reached(self._source(), intent.branch, intent.top)
        ):
            self._record_the_move()

    def try_afresh(self) -> None:
        """A person has asked. What has passed is kept."""
        if self._attempt.hold:
            self._save(hold=None, findings=[], deaths=0)

    def _step(self) -> bool:
        """Returns whether another can be taken at once."""
        if not self._tasks():
            return self._finish()
        source, branch = Source.with_its_branch(self._profile, self._settings, self._repo)
        notice_rewrite(self._writer, self._repo, source, branch)
        line, _ = line_up(self._profile, self._tasks())
        if not line:
            return self._finish()
        changes = trials.changes_of(self._profile, line)
        self._forget_what_is_stale(branch, changes)
        hold, trial = self._attempt.hold, self._attempt.trial
        if hold and hold.situation == self._situation and hold.wait.holds(self._profile.clock()):
            return False
        if trial:
            self._act_on(trial, source, branch)
            return True
        batch = Batch(os.urandom(8).hex(), branch.tip, changes, authorship.identity_of(source), self._attempt.findings)
        trials.start(self._profile, self._settings, self._repo, batch, needs_sandbox=any(t.confined for t in line))
        self._save(batch=batch)
        return False

    def _act_on(self, trial: Trial, source: Source, branch: Branch) -> None:
        if trial.outcome == "green":
            self._land(trial, source, branch)
            return
        self._save(batch=None, trial=None)
        if trial.outcome == "red-tip":
            raise RedTip(trial.problem, trial.fix)
        if trial.outcome == "trouble":
            raise RepoTrouble(trial.problem, trial.fix)
        if trial.outcome in ("at-fault", "already-there"):
            [task] = (tasks.require(self._profile, task_id) for task_id in trial.commits)
            if trial.outcome == "at-fault":
                self.lines.append(send_back(self._writer, task, trial, branch))
            else:
                self.lines.append(self._is_there(task, branch))
            self._save(hold=None)

    def _land(self, trial: Trial, source: Source, branch: Branch) -> None:
        top = list(trial.commits.values())[-1]
        try:
            source.fetch(self._folder.git, top)
        except GitError:
            self._save(batch=None, trial=None)
            raise
        advancing.require_a_clear_way(source, branch.name, branch.tip, top)
        intent = self._attempt.intent or moving.intend(self._writer, source, branch, trial)
        self._save(intent=intent)
        moving.move(self._writer, source, intent)
        self._record_the_move()

    def _record_the_move(self) -> None:
        self._attempt, line = moving.record(self._writer, self._repo, self._attempt)
        self._writer.commit(commits.put(self._path, self._attempt))
        self.lines.append(line)

    def _is_there(self, task: Task, branch: Branch) -> str:
        detail = f"{branch.name} already had its change"
        line = f"task {task.id} landed: {detail}"
        moving.mark_landed(self._writer, replace(task, detail=detail, landing=None, landed_as=branch.tip), line)
        return line

    def _hear_the_lander(self) -> None:
        attempt = self._attempt
        if not (attempt.batch and attempt.awaits_a_trial):
            return
        if trial := trials.outcome_of(self._profile, self._repo, attempt.batch):
            self._save(trial=trial, findings=[*attempt.findings, *filter(None, [trial.finding])], deaths=0)
        elif attempt.deaths < QUIET_DEATHS:
            self._save(batch=None, deaths=attempt.deaths + 1)
        else:
            fix = f"see {self._folder.crash_log}"
            self._save(trial=Trial(attempt.batch.id, "trouble", problem="its check keeps dying", fix=fix))

    def _withdraw_what_must_ask(self) -> None:
        approvers = ("person", "reviewers") if self._settings.lands_by_itself(self._repo) else ("person",)
        for task in self._tasks():
            if task.pull or (task.landing and task.landing.by not in approvers):
                ready = replace(
                    task, state="ready", landing=None, pull=None, detail=f"{self._repo} has another `land` now"
                )
                line = journal.entry(self._profile, f"task {task.id} is ready again: {ready.detail}")
                self._writer.commit(*tasks.saving(self._profile, ready), line)

    def _forget_what_is_stale(self, branch: Branch, changes: list[Change]) -> None:
        """A trial holds only for its tip, its settings, and the changes as they were."""
        attempt, settings = self._attempt, repo_situation(self._profile, self._settings, self._repo, None)
        self._situation = digest(canonical([settings, branch.tip, [asdict(change) for change in changes]]))
        if attempt.trial and not (attempt.settings == settings and attempt.is_about(branch.tip, changes)):
            self._drop_the_trial()
        if attempt.settings != settings:
            self._save(settings=settings, findings=[], hold=None)

    def _drop_the_trial(self) -> None:
        self.catch_up()
        if self._attempt.intent:
            moving.abandon(self._writer, self._attempt.intent)
        self._save(batch=None, trial=None, intent=None, hold=None)

    def _finish(self) -> bool:
        if self._path.exists():
            self._drop_the_trial()
            self._writer.commit(commits.drop(self._path))
            trials.clear(self._profile, self._repo)
        return False

    def _hold(self, error: Exception) -> None:
        last, now = self._attempt.hold, self._profile.clock()
        problem = one_line(self._profile.secrets.mask(cause_of(error)), 1_000)
        fix = error.fix if isinstance(error, RepoTrouble) else "mend that; it is tried again by itself"
        if isinstance(error, advancing.InTheWay):
            hold = Hold(problem, fix, "", Wait(0, 0))
        elif isinstance(error, RedTip):
            hold = Hold(problem, fix, self._situation, Wait(now, now + LONGEST_DURATION_S))
        else:
            fails = last.fails + 1 if last else 1
            hold = Hold(problem, fix, self._situation, Retry(fails=fails, ts=now).wait, fails)
        if not last or last.problem != problem:
            self._writer.stage(journal.entry(self._profile, f"landing on {self._repo} waits: {problem}"))
        self._save(hold=hold)

    def _source(self) -> Source:
        return Source.find(self._profile, self._profile.expand(self._settings.repo_named(self._repo).path))

    def _tasks(self) -> list[Task]:
        if self._settings.opens_pull_requests(self._repo):
            return []
        return [task for task in tasks.held_by(self._writer, "landing") if task.repo == self._repo]

    def _save(self, **news: Any) -> None:
        """Commits, with all that is staged."""
        if (attempt := replace(self._attempt, **news)) != self._attempt:
            self._attempt = attempt
            self._writer.stage(commits.put(self._path, attempt))
        self._writer.commit()
