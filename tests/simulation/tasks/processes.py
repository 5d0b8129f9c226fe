"""A machine with several processes. Each is a thread, only one runs at a time, and the seed says which."""

import os
import sys
import threading
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, cached_property
from types import SimpleNamespace

from looop.host import files, trees
from looop.store.profile import Profile
from looop.supervisor import conversation, lander, main
from looop.supervisor.launching import LANDER, SUPERVISOR
from looop.supervisor.turn import Turn
from looop.tasks import errands, starting, steering
from tests.simulation.machine import Machine
from tests.support.disk import Crash

PROGRAMS = {SUPERVISOR: main, LANDER: lander}
NOBODY = trees.Identity(-1, 0, 0)


class Process(threading.Thread):
    """A supervisor or a lander. It takes as many steps as it is given, and then waits for more."""

    def __init__(self, program, profile, folder, turn_id):
        super().__init__(daemon=True)
        self.program, self.profile, self.folder, self.turn_id = program, profile, folder, turn_id
        self.steps, self.is_killed, self.has_ended, self.error = 0, False, False, None
        self._last_step, self._held = 0, folder.hold()
        self._may_go, self._has_stopped = threading.Semaphore(0), threading.Semaphore(0)
        self.start()

    def run(self):
        self._may_go.acquire()
        try:
            with suppress(Crash, SystemExit):
                self.step()
                self.program.main()
        except Exception as error:
            self.error = error
        finally:
            os.close(self._held)
            self.has_ended = True
            self._has_stopped.release()

    def go_on(self, steps):
        self._last_step = self.steps + steps
        self._may_go.release()
        self._has_stopped.acquire()

    def step(self):
        if self.steps >= self._last_step:
            self.wait()
        if self.is_killed:
            raise Crash
        self.steps += 1

    def wait(self):
        if not self.is_killed:
            self._has_stopped.release()
            self._may_go.acquire()
        if self.is_killed:
            raise Crash


class Processes(Machine):
    """The writer is the thread that made this. A planned crash is the writer's alone; a full disk is everyone's."""

    def __init__(self, patch, draw, run_child, on_death):
        super().__init__(patch, draw, run_child)
        self.running, self._on_death, self._writer = [], on_death, threading.current_thread()
        self.has_rung = False
        """Whether a process has ended since the last tick began, which wakes a pulse for another."""
        self._monotonic, self._is_interrupted = 0.0, False
        clock = SimpleNamespace(monotonic=self._read_the_clock, sleep=self._sleep, time=lambda: 0, time_ns=self._count)
        for module in (files, steering, conversation):
            patch.setattr(module, "time", clock)
        for module in (starting, errands):
            patch.setattr(module, "launching", self._launching)
        for module in PROGRAMS.values():
            patch.setattr(module, "launched", _launched)
        patch.setattr(Turn, "stop_on_signals", lambda _: None)
        patch.setattr(trees, "end_marked", lambda *_: None)  # A scripted child ends with its parent.
        for each in _cached_properties():
            patch.setattr(each, "lock", nullcontext())

    def tick(self, loop, after_s):
        self.has_rung = False
        return super().tick(loop, after_s)

    def point(self, site, *, on_disk=True):
        current = threading.current_thread()
        if isinstance(current, Process):
            current.step()
            if self.failure == "full":
                super().point(site, on_disk=on_disk)
        elif current is self._writer:
            if self.running and not self._is_interrupted and self.draw.random() < 0.02:
                self._go_on(self.draw.choice(self.running), self.draw.randrange(30))
            super().point(site, on_disk=on_disk)

    @contextmanager
    def spared(self):
        was_interrupted, self._is_interrupted = self._is_interrupted, True
        with super().spared():
            yield
        self._is_interrupted = was_interrupted

    def run_each(self, most_steps):
        for process in list(self.running):
            self._go_on(process, self.draw.randint(1, most_steps))

    def kill(self, process):
        process.is_killed = True
        self._go_on(process, 0)

    def kill_all(self):
        for process in list(self.running):
            self.kill(process)

    def cut_power(self):
        self.counts["power cuts"] += 1
        self.kill_all()
        super().cut_power()

    def _go_on(self, process, steps):
        process.go_on(steps)
        if not process.has_ended:
            return
        self.running.remove(process)
        self.has_rung = True
        if process.error and not (isinstance(process.error, OSError) and self.counts["full"] + self.is_failing):
            raise AssertionError(f"the process of {process.folder.root.name} raised") from process.error
        if process.is_killed or process.error:
            self.counts["landers that died" if process.program is lander else "supervisors that died"] += 1
            self._on_death(process)

    @contextmanager
    def _launching(self, profile, folder, module, turn_id):
        files.make_folder(folder.root)
        process = Process(PROGRAMS[module], Profile(profile.root, profile.user_env, profile.clock), folder, turn_id)
        try:
            yield
        finally:
            self.running.append(process)

    def _sleep(self, seconds):
        """Whoever waits for another process lets the others run."""
        self._monotonic += seconds
        if isinstance(current := threading.current_thread(), Process):
            current.wait()
        else:
            self.run_each(200)

    def _read_the_clock(self):
        self._monotonic += 0.05
        return self._monotonic

    def _count(self):
        return round(1_000 * self._read_the_clock())


@contextmanager
def _launched(*, needs_allowance=True, meanwhile=()):
    me = threading.current_thread()
    if needs_allowance and not (me.profile.allowances / f"{me.turn_id}.json").exists():
        sys.exit()
    yield Turn(me.profile, me.folder, NOBODY)


@cache
def _cached_properties():
    """Python 3.11 holds one lock for all instances while it works one out, which a waiting thread must not keep."""
    modules = [module for name, module in sys.modules.items() if name.startswith("looop.")]
    classes = {each for module in modules for each in vars(module).values() if isinstance(each, type)}
    members = [member for each in classes for member in vars(each).values()]
    return [member for member in members if isinstance(member, cached_property) and hasattr(member, "lock")]
