"""The everyday commands and MCP, on a small profile and a large one. Each command's figures go to stderr."""

import asyncio
import json
import statistics
import sys
import time
from dataclasses import replace
from itertools import count

from mcp import Client, StdioServerParameters

from looop.model.actions import AskHuman
from looop.model.asks import Question
from looop.store import asks, tasks
from tests.bench.commands import fill_the_logs, timed
from tests.bench.queue import add_ended
from tests.bench.rows import Row, by_turns
from tests.support.landing import Landings
from tests.support.loop import Loop, shell

ROUNDS = 5
USES = 2 * (ROUNDS + 2)
"""Of each command on a profile: with a pulse and with none, each after its warm-up."""

SMALL = {"ended": 10, "queued": 10, "ready": 2 * USES + 1, "questions": USES, "goals": 10, "rows": 1_000}
LARGE = {"ended": 10_000, "queued": 1_000, "ready": 300, "questions": 100 - USES, "goals": 1_000, "rows": 200_000}

# No seat is free, and a landing is dropped while looop is paused, so no command waits for an agent or a check.
COMMANDS = {
    "--help": "",
    "status": "",
    "inbox": "",
    "asks": "",
    "task": "",
    "task show": "real",
    "task diff": "real",
    "cost": "",
    "journal --tail": "",
    "why": "",
    "why last": "",
    "goal": "",
    "worker": "",
    "config get": "interval",
    "task add": "Sweep-{n}",
    "worker start": "w{n} Sweep",
    "task revise": "ready-{odd} Again",
    "answer": "{question} Yes",
    "approve": "{action}",
    "wake": "",
    "pause": "",
    "task land": "ready-{even}",
    "task drop": "ready-{even}",
    "resume": "",
}
NAMED = ("--help", "status", "asks", "resume", "cost", "journal --tail")
TOOLS = {"read_task": {"id": "real"}} | {
    name: {} for name in ("status", "inbox", "asks", "tasks", "journal", "cost", "why", "goals")
}

TYPER = "import typer\n\ndef main(name: str = 'x'):\n    typer.echo(name)\n\ntyper.run(main)\n"
MCP = """\
from mcp.server import MCPServer

server = MCPServer("one")
server.tool(name="status")(lambda: "well")
server.run()
"""


class Filled:
    """Its tasks are copies of a real one. Each ready one has a commit of its own, and main has moved on since."""

    def __init__(self, folder, *, ended, queued, ready, questions, goals, rows):
        folder.mkdir()
        self.loop = loop = Loop(folder)
        loop.now = time.time()
        fill_the_logs(loop, rows)
        main = Landings(loop)
        main.ready("real")
        loop.configure(runner="scripted", max_workers=0)
        self.actions = [self._parked(f"true {number}") for number in range(USES)]
        loop.configure(runner="none")
        real, profile, writer = main["real"], loop.profile, loop.session.writer
        add_ended(loop, replace(real, state="landed"), ended)
        waiting = replace(real, state="queued", turns=0, base=None, commit=None, branch=None)
        copies = [replace(waiting, id=f"queued-{number}") for number in range(queued)]
        copies += [_on_its_own_branch(main.repo, real, f"ready-{number}") for number in range(ready - 1)]
        self.questions = [
            Question(ts=loop.now, action=AskHuman(question=f"Is it {number}?")).named() for number in range(questions)
        ]
        writer.stage(*(asks.opening(profile, question)[0] for question in self.questions))
        writer.commit(*(tasks.adding(profile, task) for task in copies))
        for number in range(goals):
            loop.goal(f"g{number}", f"Goal {number}\n" * 10)
        main.repo.commit({"later.txt": "A person's work\n"})
        loop.tick()
        loop.restart()
        self._uses = {words: count() for words in COMMANDS}

    def _parked(self, command):
        self.loop.then(shell(command))
        return self.loop.tick(force=True).ask

    def sampler(self, words):
        def sample():
            n = next(self._uses[words])
            names = {"even": 2 * n, "odd": 2 * n + 1, "question": self.questions[n].id, "action": self.actions[n]}
            line = f"looop {words} {COMMANDS[words].format(n=n, **names)}"
            codes = (0, 1) if words == "status" else (0,)
            return timed(line.split(), self.loop.env, codes)()

        return sample


def _on_its_own_branch(repo, real, name):
    commit = repo.git("commit-tree", f"{real.commit}^{{tree}}", "-p", real.base, "-m", name)
    repo.git("branch", f"looop/{name}", commit)
    return replace(real, id=name, commit=commit, branch=f"looop/{name}")


def start_up(folder):
    profiles = {"small": Filled(folder / "a", **SMALL), "large": Filled(folder / "b", **LARGE)}
    (program := folder / "one.py").write_text(TYPER)
    yield from _of_mcp(folder, *(profile.loop for profile in profiles.values()))
    for size, profile in profiles.items():
        bare = timed([sys.executable, program], profile.loop.env)
        profile.loop.pulse()
        yield from _of_commands(profile, bare, f"{size} profile, with a pulse", NAMED if size == "small" else ())
        profile.loop.cli("down")
        yield from _of_commands(profile, bare, f"{size} profile, with no pulse", ())
        profile.loop.close()


def _of_commands(profile, bare, setting, named):
    """The bare program runs before every fourth command."""
    turns = list(COMMANDS)
    for place in range(len(turns) - 4, -1, -4):
        turns.insert(place, None)
    medians = by_turns(ROUNDS, *(profile.sampler(words) if words else bare for words in turns))
    baseline = statistics.median(ms for words, ms in zip(turns, medians, strict=True) if not words)
    times = {words: ms for words, ms in zip(turns, medians, strict=True) if words}
    print(setting, json.dumps({words: round(ms / baseline, 2) for words, ms in times.items()}), file=sys.stderr)
    slowest = max(times, key=times.get)
    figures = {f"`{words}`: {setting}": times[words] for words in named}
    figures[f"The median of {len(times)} commands: {setting}"] = statistics.median(times.values())
    figures[f"The slowest of them, `{slowest}`"] = times[slowest]
    for measure, ms in figures.items():
        yield Row(measure, ms, baseline, "ms", "a one-command typer program")


def _of_mcp(folder, small, large):
    (program := folder / "one_tool.py").write_text(MCP)
    ours = StdioServerParameters(command="looop", args=["mcp"], env=large.env)
    bare = StdioServerParameters(command=sys.executable, args=[str(program)], env=large.env)
    started = by_turns(3, lambda: asyncio.run(_first_answer_ms(ours)), lambda: asyncio.run(_first_answer_ms(bare)))
    yield Row("MCP, from its start to its answer to `status`: large profile", *started, "ms", "a one-tool server")
    on_large = asyncio.run(_tools_ms(ours))
    on_small = asyncio.run(_tools_ms(ours.model_copy(update={"env": small.env})))
    print("MCP, in ms", {name: (round(on_small[name]), round(on_large[name])) for name in TOOLS}, file=sys.stderr)
    slowest = max(on_large, key=on_large.get)
    yield Row(
        f"Its slowest tool there, `{slowest}`", on_large[slowest], on_small[slowest], "ms", "on the small profile"
    )


async def _first_answer_ms(server):
    began = time.perf_counter()
    async with Client(server) as client:
        await _call_ms(client, "status", {})
        return 1e3 * (time.perf_counter() - began)


async def _tools_ms(server):
    async with Client(server) as client:
        calls = {
            name: [await _call_ms(client, name, given) for _ in range(ROUNDS + 2)] for name, given in TOOLS.items()
        }
    return {name: statistics.median(times[2:]) for name, times in calls.items()}


async def _call_ms(client, name, arguments):
    began = time.perf_counter()
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result
    return 1e3 * (time.perf_counter() - began)
