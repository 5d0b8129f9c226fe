"""Scripted workers, checks and reviewers, with a record of what they truly did and cost.

For each response that it is paid for, a worker leaves a file of its own, such as `src/paid.t3.17`.
"""

import json
import re
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from looop.host.process import Exit
from looop.supervisor import mailbox
from tests.simulation.tasks.git_model import blob_id, files_in, put
from tests.simulation.tasks.repository import SHARED
from tests.support.specs import APPROVE, reject

LARGEST_RESPONSE_USD = 0.05
VERIFY, LOOP_CHECK = "verify", "is-mended"
BAD, MENDED, CLASHING = "src/bad", "src/mended", ("src/left", "src/right")
STEPS_TO_RECORD_AN_END = 4

_SAYS = {
    "login": b"Invalid API key. Please run /login",
    "usage limit": b"You have hit your usage limit",
    "overloaded": b"Error: 529 overloaded",
    "crash": b"Segmentation fault",
}
_TURNS = {None: 66, "asks": 6, "gives up": 2, "runs away": 4, "hangs": 2, "errs": 12} | dict.fromkeys(_SAYS, 2)
_REVIEWS = {"approves": 84, "rejects": 6, "prose": 4, "overloaded": 3, "crash": 3}


def owners_of(paths):
    return {found[1] for path in paths if (found := re.fullmatch(r"src/paid\.(.+)\.\d+", path))}


@dataclass
class Response:
    usd: float
    day: int
    """Counted by each change of the date, in either direction."""
    was_heard: bool = False
    """Not if it passed its allowance or was stopped, or whoever paid for it died or had no room to note it."""


class Agents:
    """It stands in for the sandbox, which runs workers and checks, and for the runner that reviews."""

    confines = maps_paths = True

    def __init__(self, world):
        self._world, self._draw = world, world.draw
        self.responses, self.paid_files = [], defaultdict(list)
        self.passed = set()
        """Each set of files on which `verify` has passed."""
        self.runs, self.reasons, self.approvals = Counter(), Counter(), Counter()
        """By task: its worker's runs, and all that could rightly cause another."""
        self.at_work, self.at_work_twice = set(), []
        self.habits = {}
        """The file that a task's worker also writes, and that others may."""
        self._ended_at = {}

    def run(self, job, _access, should_stop, on_line, *_):
        name = job.env["LOOOP_WORKER"]
        if job.env["LOOOP_ROLE"] == "verify":
            return self._check(job.argv[-1], Path(job.cwd), name)
        if name in self.at_work:
            self.at_work_twice.append(name)
        self.at_work.add(name)
        self.runs[name] += 1
        ended = None
        try:
            ended = self._work(name, Path(job.cwd), should_stop, on_line)
        finally:
            self.at_work.discard(name)
            self.reasons[name] += not (ended and ended.ok)
        process = threading.current_thread()
        self._ended_at[process] = process.steps
        return ended

    def note_a_death(self, process):
        """Nobody can know that a worker had finished, if its supervisor died before it could write that down."""
        if process in self._ended_at and process.steps - self._ended_at[process] <= STEPS_TO_RECORD_AN_END:
            self.reasons[process.folder.root.name] += 1

    def review(self, job, should_stop, on_line):
        owners, how = owners_of(re.findall(r"src/paid[\w.-]+", job.stdin)), self._pick(_REVIEWS)
        self._world.counts["reviews"] += 1
        if stop := self._respond(0.01, should_stop, on_line):
            return Exit(-9, stop, b"", b"")
        if how in _SAYS:
            return Exit(1, None, b"", _SAYS[how])
        verdicts = {"approves": APPROVE, "rejects": reject(finding=f"Fault {len(self.responses)}."), "prose": "Fine."}
        on_line(json.dumps(verdicts[how]).encode())
        (self.approvals if how == "approves" else self.reasons).update(owners)
        return Exit(0, None, b"", b"")

    def _work(self, name, folder, should_stop, on_line):
        how, mail = self._pick(_TURNS), threading.current_thread().folder
        self._world.counts["runner faults"] += how not in (None, "asks", "errs")
        if how in ("login", "usage limit"):
            return Exit(1, None, b"", _SAYS[how])
        for _ in range(1_000 if how == "runs away" else self._draw.randint(1, 2)):
            self._world.machine.point("before a response", on_disk=False)
            put(folder, path := f"src/paid.{name}.{len(self.responses)}", f"{path}\n")
            self.paid_files[name].append(path)
            if stop := self._respond(self._draw.randint(1, 5) * LARGEST_RESPONSE_USD / 5, should_stop, on_line):
                return Exit(-9, stop, b"", b"")
        self._edit(name, folder, errs=how == "errs")
        self.reasons[name] += how in ("asks", "gives up")
        if how == "asks":
            mailbox.ask(mail, f"Which, for {name}?", [])
        if how == "gives up":
            mailbox.give_up(mail, "It is too hard.")
        if how == "hangs":
            return Exit(-15, "timeout", b"", b"")
        return Exit(int(how in _SAYS), None, b"", _SAYS.get(how, b""))

    def _edit(self, name, folder, *, errs):
        present, habit = files_in(folder), self.habits.get(name, MENDED)
        if habit == MENDED or (habit in CLASHING and habit not in present):
            put(folder, habit, "yes\n")
            present[habit] = "yes\n"
        if habit == SHARED or present[SHARED].startswith("<<<<<<<"):
            put(folder, SHARED, f"{name} {len(self.responses)}\n")
        if present.keys() >= set(CLASHING):
            put(folder, habit if habit in CLASHING else CLASHING[0], None)
        if errs != (BAD in present):
            put(folder, BAD, "bad\n" if errs else None)

    def _respond(self, usd, should_stop, on_line):
        self.responses.append(response := Response(usd, self._world.day))
        self._world.machine.point("in a call", on_disk=False)
        on_line(json.dumps({"cost_usd": usd}).encode())
        stop = should_stop()
        response.was_heard = not stop
        return stop

    def _check(self, command, folder, name):
        self._world.machine.point("in a check", on_disk=False)
        present = files_in(folder)
        if command == LOOP_CHECK:
            passes = MENDED in present
        else:
            passes = not (BAD in present or present.keys() >= set(CLASHING) or present[SHARED].startswith("<<<<<<<"))
        passes = passes and not self._pick({None: 97, "flaky": 3})
        if not passes:
            self.reasons.update(self._being_landed(present) if name.startswith(".") else [name])
        elif command == VERIFY:
            self.passed.add(frozenset((path, blob_id(text)) for path, text in present.items()))
        return Exit(int(not passes), None, b"", b"")

    def _being_landed(self, present):
        return owners_of(present) - owners_of(self._world.repo.files("main"))

    def _pick(self, weights):
        """The first, once the faults have stopped."""
        if self._world.is_calm:
            return next(iter(weights))
        return self._draw.choices(list(weights), weights.values())[0]
