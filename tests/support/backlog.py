"""Tasks on the person's repository, in a profile that has no decider."""

import time

from looop.model.requests import AddTasks, LandTasks, NewTask
from looop.status.inbox import Inbox
from looop.status.tasks import TaskViews
from looop.store import landings, syncs, tasks
from tests.support.project import Project

KEEP_ALERTS = "cat >> alerts; printf '\\f' >> alerts"
OWN_FILE = 'echo work >> "$LOOOP_WORKER.txt"'


class Backlog(Project):
    def add(self, *names, **fields):
        self.loop.request(AddTasks([NewTask(f"Do {name}.", name) for name in names], **fields))

    def drain(self):
        """Ticks until no turn runs and a tick moves nothing."""
        deadline = time.monotonic() + 100
        while self.loop.tick().moved or self._is_busy():
            assert time.monotonic() < deadline, self.loop.journal
            time.sleep(0.02)
        return self.states

    def _is_busy(self):
        profile = self.loop.profile
        return (
            any(task.turn for task in tasks.read(profile, "active"))
            or landings.being_tried(profile)
            or syncs.under_way(profile)
        )

    def land(self, *names):
        self.loop.request(LandTasks(list(names)))
        return self.drain()

    def run(self, script, *names, **fields):
        self.loop.works(script)
        self.add(*names, **fields)
        return self.drain()

    def __getitem__(self, name):
        return tasks.require(self.loop.profile, name)

    @property
    def states(self):
        """A queued task is shown as what it waits for."""
        found = TaskViews(self.loop.profile).of_all(ended=None)
        return {each.task.id: each.wait.waits_for if each.wait else each.task.state for each in found}

    @property
    def alerts(self):
        """Those that have been delivered, if `notify` is KEEP_ALERTS."""
        for _ in range(2):
            self.loop.tick()
            self.loop.session.alert_sender.wait(30)
        return self.loop.read("alerts").split("\f")[:-1]

    @property
    def inbox(self):
        return [(item.kind, item.id) for item in Inbox.of(self.loop.profile).items]
