"""A seeded story around the real writer, supervisors and landers."""

import json
import random
import threading

from looop.alerts.sender import AlertSender
from looop.host import bubblewrap
from looop.loops.adding import candidate
from looop.model.waiting import DAY_S, HOUR_S, local_day
from looop.store.settings import read_settings
from looop.store.vitals import Vitals
from tests.simulation.tasks.agents import LOOP_CHECK, VERIFY, Agents
from tests.simulation.tasks.person import Person
from tests.simulation.tasks.processes import Processes
from tests.simulation.tasks.repository import Repository
from tests.support.loop import Loop
from tests.support.specs import spec

CAP_USD, SEATS = 0.8, 3
MOST_TICKS_TO_REST = 400

_JUMPS_S = {0: 92, -3 * HOUR_S: 2, 8 * HOUR_S: 3, DAY_S: 2, -DAY_S: 1}
_SITES = ("", "", "", "", "append", "git", "after git", "after git merge", "in a call")


class World:
    def __init__(self, folder, seed, patch, *, on_real_git):
        self.draw, self.loop = random.Random(seed), Loop(folder)
        self.is_calm, self.came_to_rest = False, False
        self.day, self._latest = 0, 0
        self.agents = Agents(self)
        self.machine = Processes(patch, self.draw, self.agents.review, self.agents.note_a_death)
        self.counts = self.machine.counts
        self.repo = Repository(patch, self.loop, self.machine, is_real=on_real_git)
        patch.setattr(bubblewrap, "why_not", lambda _: "")
        patch.setattr("looop.supervisor.turn.open_sandbox", lambda *_, **__: self.agents)
        patch.setattr("looop.tasks.landing.noticing._looked_at", set())
        patch.setattr("looop.loops.validation.syntax_error", lambda *_: "")
        # These two go by the real clock, which no seed fixes.
        patch.setattr(AlertSender, "send", lambda *_: None)
        patch.setattr(Vitals, "silent_s", 0)
        self._set_up(land="auto" if seed % 3 == 0 else "ask")
        self.person = Person(self)
        self.repo.before_a_call = self._let_the_person_cut_in

    def _set_up(self, land):
        loop = self.loop
        loop.runner |= {"tick": "review", "worker": "work"}
        loop.configure(
            runner="none",
            worker_runner="scripted",
            max_workers=SEATS,
            max_daily_usd=CAP_USD,
            max_worker_usd=0.2,
            max_task_usd=0.4,
            max_tick_usd=0.05,
            worker_retention="1d",
            repos={"app": {"path": str(self.repo.top), "verify": VERIFY, "land": land}},
        )
        given = loop.write("spec.yaml", json.dumps(spec([LOOP_CHECK])))
        binding = {"repo": "app", "checker": "scripted", "lite_max_files": 5}
        loop.request(candidate(loop.profile, read_settings(loop.profile), given, binding, False).request(replace=True))

    def play(self, tasks):
        """Faults go on until that many tasks are accepted, and for a while longer."""
        while len(self.person.accepted) < tasks:
            self._step(tasks - self.person.tasks_added)
        for _ in range(tasks):
            self._step(0)

    def calm_down(self):
        """The faults stop, and the person deals with all that is put to them."""
        self.is_calm, person = True, self.person
        self.machine.mend()
        person.tidy()
        self._move_the_clock(self._latest + DAY_S - self.loop.now)
        for _ in range(MOST_TICKS_TO_REST):
            self.machine.run_each(10_000)
            outcome = self.machine.tick(self.loop, 0)
            person.hear_replies()
            person.go_through_the_inbox()
            if outcome.moved or self.machine.running or self.machine.has_rung or person.is_waiting:
                continue
            person.drop_what_follows_a_dropped_task()
            if outcome.kind == "unchanged" and not (person.is_waiting or self.loop.troubles):
                self.came_to_rest = True
                return
            person.resume()
            self._move_the_clock(max((outcome.until or 0) - self.loop.now, HOUR_S))

    def _step(self, tasks_left):
        draw, machine = self.draw, self.machine
        self._let_the_person_act(tasks_left)
        if draw.random() < 0.4 and not machine.failure:
            site = draw.choice(_SITES)
            failure = draw.choice(["crash", "crash", "full"]) if site in ("", "append") else "crash"
            machine.plan(failure, draw.randrange(draw.choice([8, 80])), site)
        elif draw.random() < 0.25 and not machine.is_failing:
            machine.mend()  # Its site may never come.
        machine.run_each(draw.choice([40, 400, 400]))
        if machine.running and draw.random() < 0.3:
            machine.kill(draw.choice(machine.running))
        jump_s = draw.choices(list(_JUMPS_S), _JUMPS_S.values())[0]
        self.counts["clock jumps"] += bool(jump_s)
        self._move_the_clock(jump_s + draw.choice([0, 1, 60, 60, 600]))
        outcome = machine.tick(self.loop, 0)
        if outcome and outcome.until and not machine.running and draw.random() < 0.6:
            self._move_the_clock(max(outcome.until - self.loop.now, 0))

    def _let_the_person_act(self, tasks_left):
        draw, person = self.draw, self.person
        person.hear_replies()
        if tasks_left > 0 and draw.random() < 0.25:
            person.add_tasks(tasks_left)
        elif tasks_left > 0 and not person.is_waiting and draw.random() < 0.3:
            person.start_the_loop()
        if draw.random() < 0.3:
            person.go_through_the_inbox()
        if person.accepted and draw.random() < 0.3:
            person.meddle()
        if draw.random() < 0.2:
            person.work()

    def _let_the_person_cut_in(self):
        """No git command can both confirm which branch is checked out and move it, so they do not switch here."""
        is_the_writer = threading.current_thread() is threading.main_thread()
        if is_the_writer and not self.is_calm and self.draw.random() < 0.01:
            self.person.work(may_switch=False)

    def _move_the_clock(self, seconds):
        self.day += local_day(self.loop.now) != local_day(self.loop.now + seconds)
        self.loop.now += seconds
        self._latest = max(self._latest, self.loop.now)
