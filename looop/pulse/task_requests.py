"""Starting, steering and landing tasks, for a person, a rule or the decider."""

from contextlib import suppress
from dataclasses import replace

from looop.model.actions import KillWorker, StartWorker, TellWorker, WorkerAction
from looop.model.errors import LooopError
from looop.model.frozen import frozen
from looop.model.requests import A_PERSON, ChangeTask, LandTasks
from looop.model.settings import Settings
from looop.model.tasks import TRIAL_ID, Source, Task
from looop.model.text import plural
from looop.pulse import landing
from looop.pulse.catching_up import catch_up, settle
from looop.pulse.workflows import workflows
from looop.store import commits, fleet, tasks
from looop.store.writer import Writer
from looop.tasks import adding, steering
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
    by: str = A_PERSON

    def act(self, action: WorkerAction, source: Source, runner: str | None = None) -> str:
        settle(self.writer, self.settings)
        match action:
            case StartWorker():
                return self._start(action, source, runner)
            case TellWorker():
                task = tasks.require(self.writer.profile, action.id)
                return steering.tell(self.writer, task, action.message, self.request_id)
        reason = action.reason if isinstance(action, KillWorker) else None
        return self._stop(action.id, f"stopped by {ASKERS[source]}" + (f": {reason}" if reason else ""))

    def restart(self, task_id: str) -> str:
        settle(self.writer, self.settings)
        old = tasks.require(self.writer.profile, task_id)
        if old.is_under_way and not old.loop and old.start_id != self.request_id:
            self._stop(task_id, f"stopped by {self.by}: to restart it")
            steering.wait_for_turns(self.writer, [task_id])
        action = StartWorker(id=old.id, prompt=old.prompt, repo=old.repo, verify=old.verify_cmd)
        return self.act(action, "decider" if old.source == "decider" else "person", old.runner)

    def try_a_worker(self) -> str:
        settle(self.writer, self.settings)
        blank = adding.new_task(self.writer, self.settings, self.request_id, "person", repo=None, runner=None)
        trial = replace(blank, id=TRIAL_ID, prompt=_TRIAL, verify_cmd=_TRIAL_CHECK, budget_usd=_TRIAL_USD)
        return self._add_and_start(replace(trial, is_a_trial=True))

    def stop_all(self) -> str:
        count = steering.stop_all(self.writer)
        left = len(fleet.running_ids(self.writer.profile))
        on_nodes = f"; {left} on nodes will follow" if left else ""
        return f"stopped {plural(count - left, 'worker')}{on_nodes}; their tasks go on with the next pulse"

    def land(self, request: LandTasks) -> str:
        catch_up(self.writer, self.settings)
        return landing.land(self.writer, self.settings, request, self.by)

    def go_on_landing(self) -> str:
        return "; ".join(landing.go_on(self.writer, self.settings))

    def revert(self, request: ChangeTask) -> str:
        catch_up(self.writer, self.settings)
        return landing.revert(self.writer, self.settings, request, self.request_id, self.by)

    def change(self, request: ChangeTask) -> str:
        writer, profile = self.writer, self.writer.profile
        settle(self.writer, self.settings)
        if request.shown is not None:
            task = tasks.require(profile, request.task)
            with suppress(LooopError):  # It can be dropped even when its repo is gone.
                [task] = entering.as_they_would_land(profile, self.settings, [task])
            entering.require_shown(task, request.shown)
        if request.kind == "revise":
            task = tasks.require(profile, request.task)
            return steering.revise(writer, self.settings, task, request.text, request.budget_usd, self.request_id)
        if not tasks.exists(profile, request.task) and request.task in tasks.ids(profile, "cron"):
            writer.stage(commits.drop(tasks.path_of(profile, "cron", request.task)))
            return "it is not made again"
        if tasks.require(profile, request.task).loop:
            from looop.loops.person import drop

            return drop(writer, request.task, self.by)
        return self._stop(request.task, f"dropped by {self.by}" + (f": {request.text}" if request.text else ""))

    def _start(self, action: StartWorker, source: Source, runner: str | None) -> str:
        writer, profile = self.writer, self.writer.profile
        if (earlier := tasks.load(writer, action.id)) and earlier.start_id == self.request_id:
            return f"{action.id} was already started"
        if earlier and earlier.state == "ready":
            catch_up(writer, self.settings)
        blank = adding.new_task(writer, self.settings, self.request_id, source, repo=action.repo, runner=runner)
        prompt = action.prompt if source == "person" else profile.secrets.mask(action.prompt)
        task = replace(blank, id=action.id, prompt=prompt, verify_cmd=action.verify, wakes_decider=True)
        return self._add_and_start(task)

    def _add_and_start(self, task: Task) -> str:
        writer, profile = self.writer, self.writer.profile
        with writer.transaction():
            adding.add(writer, [task], replaces_a_ready_one=task.source != "rule")
        queue = self._queue(quiet_about=task.id)
        has_a_free_seat = len(fleet.running_ids(profile)) < self.settings.max_workers
        if has_a_free_seat and not task.is_a_trial:
            passed = queue.advance(lambda each: not each.loop)  # Those ahead of it go first.
        else:
            passed = queue.advance_one(task.id)
        if task.id in passed.started:
            return passed.started[task.id]
        wait = passed.waits.get(task.id) or need_of(profile, self.settings, task, calls_its_agent=True).blocked
        return f"queued: {wait.why}" if wait else "queued: every seat is taken"

    def _stop(self, task_id: str, why: str) -> str:
        before = tasks.require(self.writer.profile, task_id)
        task = self._queue().settle(steering.stop(self.writer, before, why, self.request_id))
        if task.turn:
            return "told to stop; its node has yet to answer"
        if task.retry:
            self._queue().advance_one(task_id)
            return "stopped; its work is being saved"
        what = "stopped" if before.is_under_way else "dropped"
        what += f"; its branch {task.branch} stays" if task.branch else ""
        return what + (f", and {task.pull.url} is yours to close" if task.pull else "")

    def _queue(self, quiet_about: str = "") -> Queue:
        return Queue(self.writer, self.settings, workflows(self.writer, self.settings), quiet_about=quiet_about)
