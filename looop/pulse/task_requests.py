"""Adding and steering tasks, for a person, a rule or the decider."""

from dataclasses import replace
from pathlib import Path

from looop.model.actions import KillWorker, StartWorker, TellWorker, WorkerAction
from looop.model.errors import Refused
from looop.model.frozen import frozen
from looop.model.requests import AddTasks, ChangeTask, LandTasks
from looop.model.settings import Settings
from looop.model.tasks import TRIAL_ID, Source, Task
from looop.model.text import plural, some_of
from looop.model.waiting import local_time
from looop.pulse import landing
from looop.pulse.workflows import workflows
from looop.repos.source import Source as RepoSource
from looop.store import commits, fleet, journal, tasks
from looop.store.writer import Writer
from looop.tasks import adding, backlog, recurring, steering
from looop.tasks.booking import book_ended_turns
from looop.tasks.landing import entering
from looop.tasks.landing.telling import ASKERS
from looop.tasks.queue import Queue
from looop.tasks.situation import need_of

_TRIAL = "This only tests the set-up. Run the shell command `touch hello.txt`, and then stop."
_TRIAL_CHECK = "test -f hello.txt"
_TRIAL_USD = 0.5


@frozen
class TaskRequests:
    """Each method stages its changes, and says what came of it. The same `request_id` starts or tells once."""

    writer: Writer
    settings: Settings
    request_id: str

    def act(self, action: WorkerAction, source: Source, runner: str | None = None) -> str:
        self._settle()
        match action:
            case StartWorker():
                return self._start(action, source, runner)
            case TellWorker():
                task = tasks.require(self.writer.profile, action.id)
                return steering.tell(self.writer, task, action.message, self.request_id)
        reason = action.reason if isinstance(action, KillWorker) else None
        return self._stop(action.id, f"stopped by {ASKERS[source]}" + (f": {reason}" if reason else ""))

    def restart(self, task_id: str) -> str:
        self._settle()
        old = tasks.require(self.writer.profile, task_id)
        if old.is_under_way and not old.loop and old.start_id != self.request_id:
            self._stop(task_id, "stopped by a person: to restart it")
            steering.wait_for_turns(self.writer, [task_id])
        action = StartWorker(id=old.id, prompt=old.prompt, repo=old.repo, verify=old.verify_cmd)
        return self.act(action, "decider" if old.source == "decider" else "person", old.runner)

    def try_a_worker(self) -> str:
        self._settle()
        blank = adding.new_task(self.writer, self.settings, self.request_id, "person", repo=None, runner=None)
        trial = replace(blank, id=TRIAL_ID, prompt=_TRIAL, verify_cmd=_TRIAL_CHECK, budget_usd=_TRIAL_USD)
        return self._add_and_start(replace(trial, is_a_trial=True))

    def stop_all(self) -> str:
        count = steering.stop_all(self.writer)
        left = len(fleet.running_ids(self.writer.profile))
        on_nodes = f"; {left} on nodes will follow" if left else ""
        return f"stopped {plural(count - left, 'worker')}{on_nodes}; their tasks go on with the next pulse"

    def catch_up(self) -> str:
        self._settle()
        self._notice_merges()
        return "up to date"

    def land(self, request: LandTasks) -> str:
        self.catch_up()
        return landing.land(self.writer, self.settings, request)

    def go_on_landing(self) -> str:
        return "; ".join(landing.go_on(self.writer, self.settings))

    def revert(self, request: ChangeTask) -> str:
        self.catch_up()
        return landing.revert(self.writer, self.settings, request, self.request_id)

    def _notice_merges(self) -> None:
        from looop.tasks.landing.noticing import notice_merges  # Loading it would slow every worker's start.

        notice_merges(self.writer, self.settings)

    def _settle(self) -> None:
        """Takes in what has ended, and starts nothing."""
        book_ended_turns(self.writer)
        landing.catch_up_on_landings(self.writer, self.settings)
        Queue(self.writer, self.settings, workflows(self.writer, self.settings), may_start=False).advance()

    def add(self, request: AddTasks, *, is_unattended: bool = False) -> str:
        writer, profile = self.writer, self.writer.profile
        only_repo = next(iter(self.settings.repos)) if len(self.settings.repos) == 1 else None
        if not request.repo and len(self.settings.repos) > 1:
            raise Refused(f"say which repo it is for: --repo {' or '.join(list(self.settings.repos)[:5])}")
        source: Source = "decider" if request.by_agent else "person"
        blank = adding.new_task(
            writer, self.settings, self.request_id, source, repo=request.repo or only_repo, runner=request.runner
        )
        blank = replace(blank, verify_cmd=request.verify, after=request.after, budget_usd=request.budget_usd)
        new = self._named(blank, request)
        if request.cron:
            return self._schedule(new[0], request.cron)
        if request.by_agent or (is_unattended and not blank.confined):
            adder = "Your agent" if request.by_agent else "The backlog"
            new = [
                adding.as_permitted(writer, self.settings, t, f"{adder} has added task {t.id}. May it start?")
                for t in new
            ]
        adding.add(writer, new)
        if request.backlog and blank.repo:
            self._protect(blank.repo, Path(request.backlog))
        if not new:
            return f"{request.backlog} has no new item"
        asking = sum(bool(task.ask) for task in new)
        line = (
            f"added task {new[0].id}"
            if len(new) == 1
            else f"added {len(new):,} tasks: {some_of([t.id for t in new], 5)}"
        )
        line += f"; {plural(asking, 'ask')} for you, in `looop inbox`" if asking else ""
        who = "your agent" if request.by_agent else "a person"
        writer.stage(backlog.remembering(profile, new), journal.entry(profile, f"{line} — by {who}"))
        return line

    def change(self, request: ChangeTask) -> str:
        writer, profile = self.writer, self.writer.profile
        self._settle()
        if request.shown is not None:
            task = entering.as_it_would_land(profile, self.settings, tasks.require(profile, request.task))
            entering.require_shown(task, request.shown)
        if request.kind == "revise":
            task = tasks.require(profile, request.task)
            return steering.revise(writer, self.settings, task, request.text, request.budget_usd)
        if not tasks.exists(profile, request.task) and request.task in tasks.ids(profile, "cron"):
            writer.stage(commits.drop(tasks.path_of(profile, "cron", request.task)))
            return "it is not made again"
        if tasks.require(profile, request.task).loop:
            from looop.loops.person import drop

            return drop(writer, request.task, request.by)
        return self._stop(request.task, f"dropped by {request.by}" + (f": {request.text}" if request.text else ""))

    def _start(self, action: StartWorker, source: Source, runner: str | None) -> str:
        writer, profile = self.writer, self.writer.profile
        if (earlier := tasks.load(writer, action.id)) and earlier.start_id == self.request_id:
            return f"{action.id} was already started"
        if earlier and earlier.state == "ready":
            self._notice_merges()
        blank = adding.new_task(writer, self.settings, self.request_id, source, repo=action.repo, runner=runner)
        prompt = action.prompt if source == "person" else profile.secrets.mask(action.prompt)
        task = replace(blank, id=action.id, prompt=prompt, verify_cmd=action.verify, wakes_decider=True)
        return self._add_and_start(task)

    def _add_and_start(self, task: Task) -> str:
        writer, profile = self.writer, self.writer.profile
        with writer.transaction():
            adding.add(writer, [task], replaces_a_ready_one=task.source != "rule")
        queue = self._queue(quiet_about=task.id)
        passed = queue.advance(lambda each: each.id == task.id if task.is_a_trial else not each.loop)
        if task.id in passed.started:
            return passed.started[task.id]
        wait = passed.waits.get(task.id) or need_of(profile, self.settings, task, calls_its_agent=True).blocked
        return f"queued: {wait.why}" if wait else "queued: every seat is taken"

    def _stop(self, task_id: str, why: str) -> str:
        before = tasks.require(self.writer.profile, task_id)
        task = self._queue().settle(steering.stop(self.writer, before, why))
        if task.turn:
            return "told to stop; its node has yet to answer"
        if task.retry:
            self._queue().advance(lambda each: each.id == task_id)
            return "stopped; its work is being saved"
        what = "stopped" if before.is_under_way else "dropped"
        what += f"; its branch {task.branch} stays" if task.branch else ""
        return what + (f", and {task.pull.url} is yours to close" if task.pull else "")

    def _queue(self, quiet_about: str = "") -> Queue:
        return Queue(self.writer, self.settings, workflows(self.writer, self.settings), quiet_about=quiet_about)

    def _named(self, blank: Task, request: AddTasks) -> list[Task]:
        """Of a backlog only the new items, and each that resembles an earlier task waits for a person's word."""
        profile = self.writer.profile
        earlier = backlog.earlier_tasks(profile, blank.repo) if request.backlog else {}
        by_key = {backlog.key_of(each.prompt): each for each in reversed(request.tasks)}
        others = {key: set(key.split()) for key in earlier.keys() - by_key.keys()}
        found: dict[str, Task] = {}
        numbers: dict[str, int] = {}
        for key in dict.fromkeys(backlog.key_of(each.prompt) for each in request.tasks):
            if key in earlier:
                continue
            wanted = by_key[key]
            task_id = wanted.id or adding.free_id(profile, wanted.prompt, found, numbers)
            task = replace(blank, id=task_id, prompt=wanted.prompt, order=blank.order + len(found))
            if like := backlog.resembled(key, others):
                question = f'"{task.title}" is much like task {earlier[like]}. Is it to be worked on as well?'
                task = adding.asking_to_start(self.writer, task, question, f"-{like}\n+{key}")
            found[task_id] = task
        return list(found.values())

    def _schedule(self, template: Task, cron: str) -> str:
        profile = self.writer.profile
        for earlier_id in template.after:
            tasks.require(profile, earlier_id)
        scheduled = recurring.scheduling(profile, template, cron)
        line = f"task {template.id} is made at {local_time(scheduled.timer.due)}, and then by {cron!r}"
        self.writer.stage(commits.put(tasks.path_of(profile, "cron", template.id), scheduled))
        self.writer.stage(journal.entry(profile, f"{line} — by a person"))
        return line

    def _protect(self, repo: str, path: Path) -> None:
        """Otherwise a worker could write itself more work."""
        state, profile = self.writer.state, self.writer.profile
        top = RepoSource.find(profile, profile.expand(self.settings.repos[repo].path)).top
        if path.is_relative_to(top):
            known = sorted({*state.backlogs.get(repo, []), str(path.relative_to(top))})
            self.writer.stage(state=replace(state, backlogs=state.backlogs | {repo: known}))
