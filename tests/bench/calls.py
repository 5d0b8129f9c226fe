"""What the loop costs in model calls."""

import json
import random
import subprocess

from looop.model.waiting import DAY_S
from looop.pulse.tick import tick
from looop.store import seed
from tests.bench.rows import Row
from tests.real_runners.conftest import real_agents
from tests.real_runners.test_deciding import answer
from tests.support.loop import NOOP, Loop

CHANGES = 20


def request_bytes(folder):
    """Every request that each sends to the scripted server counts."""
    loop = Loop(folder)
    for name in seed.STARTER_FILES:
        loop.write(name, seed.text_of(name))
    with real_agents(loop) as agents:
        program = agents.add("claude")["program"]
        loop.configure(runner="claude")
        agents.server.script = [answer("claude")]
        assert loop.tick().kind == "acted"
        ours, prompt = len(agents.sent.encode()), next(loop.root.glob("runs/*/prompt.md")).read_bytes()
        agents.server.requests.clear()
        agents.server.script = [{"text": json.dumps(NOOP)}]
        subprocess.run([program, "-p"], input=prompt, env=loop.env, cwd=loop.script, capture_output=True, check=True)
        theirs = len(agents.sent.encode())
    loop.close()
    yield Row("Request bytes of one decision, through claude", ours, theirs, "B", "`claude -p` with default flags")


def week(folder):
    """The starter profile, whose `today` sensor wakes it daily, and one whose detail changes with every reading."""
    loop, draw, minutes = Loop(folder), random.Random(1), 7 * DAY_S // 60
    loop.write("PLAYBOOK.md", seed.text_of("PLAYBOOK.md"))
    moments, changes = set(draw.sample(range(minutes), CHANGES)), 0
    for minute in range(minutes):
        loop.now += 60
        changes += minute in moments
        if minute in moments and changes % 4 == 0:
            loop.goal("work", f"Version {changes}")
        loop.signal("today", int(loop.now // DAY_S))
        loop.signal("ci", changes - changes // 4, detail=minute)
        tick(loop.session)
    loop.close()
    yield Row("Model calls in a week with 20 changes", loop.calls, minutes // 30, "calls", "one every 30 minutes")
