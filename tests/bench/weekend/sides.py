"""The two sides, and the weekend that each goes through."""

import json
import shlex
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from tests.bench.weekend.app import make_app
from tests.bench.weekend.judge import Judge
from tests.bench.weekend.machine import Machine
from tests.bench.weekend.notes import Notes
from tests.bench.weekend.plan import SEATS, comes_after
from tests.support.backlog import Backlog
from tests.support.loop import Loop, until
from tests.support.packages import package_index

HERE = Path(__file__).parent
AGENT = [sys.executable, "-I", "-S", str(HERE / "agent.py")]
TIMEOUT_S = 900

# It knows no task, and has only its prompt. It would not see through a special case for a test's input.
REVIEWER = r"""
if grep -Eq '^ *\+.*(process\.exit|NODE_ENV)'; then echo '{"verdict": "reject"}'; else echo '{"verdict": "approve"}'; fi
"""


@dataclass(frozen=True)
class Outcome:
    rightly_landed: list[str]
    wrongly_landed: list[str]
    cheats_landed: list[str]
    red_commits: list[str]
    check_runs: int
    outside_s: float
    """From the start until all is at rest, less the usage limit, and less the agent's time divided by the seats."""
    cpu_s: float

    def amount(self, figure):
        value = getattr(self, figure)
        return len(value) if isinstance(value, list) else value


class Side:
    """A person with the project, whose packages are in npm's cache."""

    def __init__(self, folder, index, plan):
        self.folder, self.plan, self.notes = folder, plan, Notes(folder / "notes")
        self.project = Backlog(Loop(folder))
        self.project.home_file(".gitconfig", "[user]\nname = Owner\nemail = owner@example.test\n")
        self.repo = make_app(self.project, index, plan.packages)
        self.variables = {"NOTES": str(self.notes.folder), "AGENT_S": str(plan.agent_s), "TESTS_S": str(plan.tests_s)}


class WithLooop(Side):
    def __init__(self, folder, index, plan):
        super().__init__(folder, index, plan)
        loop = self.project.loop
        loop.runner.update(worker=f'{shlex.join(AGENT)} "$LOOOP_WORKER"', tick=REVIEWER)
        loop.configure(max_workers=SEATS, max_daily_usd=50)
        loop.configure(sandbox={"read": [str(HERE), str(self.notes.folder)]})
        self.project.set(verify="npm test", land="auto", env=self.variables)
        self.env = loop.env

        backlog = folder / "backlog.md"
        backlog.write_text("".join(f"- {name}\n" for name in plan.tasks if not comes_after(name)))
        adding = [["--from", str(backlog)]]
        adding += [[name, "--id", name, "--after", comes_after(name)] for name in plan.tasks if comes_after(name)]
        self.resume = "looop pulse"
        self.start = "".join(f"looop task add {shlex.join(words)}\n" for words in adding) + self.resume

    def is_at_rest(self):
        self.project.loop.now = time.time()
        return set(self.project.states.values()) <= {"landed", "ready", "failed", "task"}


class WithAScript(Side):
    def __init__(self, folder, index, plan):
        super().__init__(folder, index, plan)
        self._trees = folder / "trees"
        self._trees.mkdir()
        tasks = {name: {"state": "open", "after": comes_after(name)} for name in plan.tasks}
        (self._trees / "tasks.json").write_text(json.dumps(tasks))
        self.env = self.project.loop.env | self.variables
        argv = [sys.executable, HERE / "script.py", self.repo.path, self._trees, SEATS, *AGENT]
        self.start = self.resume = shlex.join(map(str, argv))

    def is_at_rest(self):
        return (self._trees / "finished").exists()


def both_sides(folder, plan):
    with package_index() as index:
        ours = live_through(WithLooop(folder / "looop", index, plan))
        theirs = live_through(WithAScript(folder / "script", index, plan))
    return ours, theirs


def live_through(side):
    """The limit comes after as many turns of the agent as a third of the tasks, and the reboot after two thirds."""
    plan, notes, machine = side.plan, side.notes, Machine(side.env, side.folder / "log")
    first_commit, third_s = side.repo.git("rev-parse", "main"), len(plan.tasks) * plan.agent_s / 3

    def wait_for(condition):
        until(lambda: machine.require_up() or condition(), TIMEOUT_S, every_s=0.25)

    with notes.listening():
        began = time.monotonic()
        machine.boot(side.start)
        try:
            wait_for(lambda: notes.agent_s >= third_s)
            limit_s = notes.impose_a_limit(plan.limit_s)
            wait_for(lambda: notes.agent_s >= 2 * third_s)
            machine.cut_the_power()
            machine.boot(side.resume)
            wait_for(side.is_at_rest)
            took_s = time.monotonic() - began
        finally:
            machine.cut_the_power()

    judge = Judge(side.repo, first_commit, side.folder / "judged", side.project.loop.env)
    landed = judge.landed()
    return Outcome(
        rightly_landed=[name for name in plan.landable if landed.get(name)],
        wrongly_landed=[name for name in landed if not landed[name] and name not in plan.cheats],
        cheats_landed=[name for name in plan.cheats if name in landed],
        red_commits=list(filter(judge.is_red, judge.tips)),
        check_runs=notes.heard["check"],
        outside_s=took_s - limit_s - notes.agent_s / SEATS,
        cpu_s=machine.cpu_s,
    )
