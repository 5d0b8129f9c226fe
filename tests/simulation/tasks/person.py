"""A person who adds, answers, revises, drops and lands tasks, and who meanwhile works in the same repository."""

from looop.model.requests import AddTasks, ChangeTask, Fleet, LandTasks, LoopRequest, NewTask, Respond, Steer
from looop.store import asks, requests, tasks
from tests.simulation.tasks.agents import CLASHING
from tests.simulation.tasks.git_model import files_in, put
from tests.simulation.tasks.repository import SHARED

LOOP = "mend"
ENOUGH_USD = 100
_HABITS = {None: 70, SHARED: 18, CLASHING[0]: 6, CLASHING[1]: 6}


class Person:
    def __init__(self, world):
        self._world, self._draw, self._repo, self._profile = world, world.draw, world.repo, world.loop.profile
        self.accepted, self.dropped, self.asked_to_land = [], set(), set()
        self.uncommitted, self.committed, self.lost = {}, [], []
        self._sent, self._added, self._tokens, self._branch = {}, 0, 0, "main"
        self._repo.git("branch", "feature")

    @property
    def is_waiting(self):
        return bool(self._sent)

    @property
    def tasks_added(self):
        return len(self.accepted) + sum(len(each.tasks) for each in self._sent.values() if isinstance(each, AddTasks))

    # With looop

    def hear_replies(self):
        for path, request in list(self._sent.items()):
            if path.exists() or not (reply := requests.read_reply(path)):
                continue
            del self._sent[path]
            if reply.ok and isinstance(request, AddTasks):
                self.accepted += [each.prompt for each in request.tasks]
            elif reply.ok and request == LoopRequest("start", LOOP):
                self.accepted.append(reply.message.split()[2])
                self._world.counts["runs of a loop"] += 1

    def add_tasks(self, most):
        """Each is named after its prompt, so that one that is made twice gets a second name."""
        draw, names = self._draw, []
        for _ in range(draw.randint(1, min(most, 4))):
            self._added += 1
            names.append(f"t{self._added}")
            self._world.agents.habits[names[-1]] = draw.choices(list(_HABITS), _HABITS.values())[0]
        after = self.accepted[-1:] if draw.random() < 0.2 else []
        self._send(AddTasks([NewTask(name) for name in names], after=after))

    def start_the_loop(self):
        self._send(LoopRequest("start", LOOP))

    def meddle(self):
        """With any task, whatever it is doing."""
        name = self._draw.choice(self.accepted[-8:])
        self._draw.choice([self._revise, self._revise, self._drop, self._land, self._stop_all])(name)

    def go_through_the_inbox(self):
        if self._sent:
            return
        for ask in sorted(asks.read_all(self._profile)[0], key=lambda ask: ask.task):
            self._send(Respond("answer", ask.id, "This one.") if ask.kind == "question" else Respond("approve", ask.id))
        for task in (task for task in tasks.read(self._profile, "inbox") if not task.ask):
            if task.state == "ready":
                self._take(task)
            elif task.loop:
                self._drop(task.id)
            else:
                self._revise(task.id)

    def drop_what_follows_a_dropped_task(self):
        for task in (task for shelf in tasks.SHELVES[:-1] for task in tasks.read(self._profile, shelf)):
            is_stuck = any(tasks.require(self._profile, each).state == "dropped" for each in task.after)
            if is_stuck and task.stop != "kill" and not self._sent:
                self.dropped.add(task.id)
                self._send(ChangeTask("drop", task.id))

    def resume(self):
        self._send(Steer("resume"))
        self._send(LoopRequest("reset", ""))

    def _take(self, task):
        fits = not (task.after or task.loop or task.first_round or self._world.agents.habits[task.id])
        if fits and self._branch == "main" and self._draw.random() < 0.1:
            self._repo.git("merge", "-q", "--no-edit", task.branch)
        else:
            self._land(task.id)

    def _land(self, name):
        self.asked_to_land.add(name)
        self._send(LandTasks([name]))

    def _revise(self, name):
        self._world.agents.reasons[name] += 1
        self._send(ChangeTask("revise", name, f"Mind {self._token()}.", ENOUGH_USD))

    def _drop(self, name):
        """A second drop would give up what is still to be saved."""
        if name not in self.dropped or not tasks.require(self._profile, name).is_under_way:
            self.dropped.add(name)
            self._send(ChangeTask("drop", name))

    def _stop_all(self, _name):
        self._send(Fleet("stop-all"))

    def _send(self, request):
        self._world.counts["requests of a person's"] += 1
        with self._world.machine.spared():
            self._sent[requests.drop_off(self._profile, request)] = request

    # With git

    def work(self, *, may_switch=True):
        self.look_for_losses()
        deeds = [self._commit, self._edit, self._edit, self.tidy]
        self._draw.choice([*deeds, self._switch] if may_switch else deeds)()
        self._world.counts["commits, edits and switches of a person's"] += 1

    def look_for_losses(self):
        present = files_in(self._repo.top) if self.uncommitted else {}
        self.lost += [path for path, text in self.uncommitted.items() if present.get(path) != text]

    def tidy(self):
        self.look_for_losses()
        tracked = self._repo.files("HEAD")
        for path in self.uncommitted.keys() - tracked.keys():
            (self._repo.top / path).unlink(missing_ok=True)
        self._repo.git("reset", "-q", "--hard", "HEAD")
        self.uncommitted = {}

    def _commit(self):
        token = self._token()
        path = SHARED if self._draw.random() < 0.3 else token
        put(self._repo.top, path, f"{token}\n")
        self._repo.git("add", path)
        assert self._repo.git("commit", "-q", "-m", token, "--", path) is not None
        self.uncommitted.pop(path, None)
        self.committed.append((self._branch, self._repo.git("rev-parse", "HEAD")))

    def _edit(self):
        """Often in a file that a task is to change, or to make."""
        on_their_way = [path for paths in self._world.agents.paid_files.values() for path in paths][-3:]
        path = self._draw.choice([SHARED, SHARED, "notes", "draft", *on_their_way])
        self.uncommitted[path] = f"{self._token()}\n"
        put(self._repo.top, path, self.uncommitted[path])

    def _switch(self):
        other = "feature" if self._branch == "main" else "main"
        if self._repo.git("switch", "-q", other) is not None:
            self._branch = other

    def _token(self):
        self._tokens += 1
        return f"own{self._tokens}"
