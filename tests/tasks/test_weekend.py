"""A backlog under real pulses, with all that goes wrong over a weekend."""

import random
import time
from collections import Counter

import pytest

from tests.support.backlog import OWN_FILE
from tests.support.loop import until

NAMES = [f"t{number:02}" for number in range(30)]
TURN_USD = 0.1
TURN_LIMIT_USD = 4 * TURN_USD  # No turn starts with less than a quarter of this, so none is cut short and run again.


@pytest.mark.slow
def test_thirty_tasks_each_end_once_through_a_cap_a_dead_login_and_killed_pulses(queue, loop):
    draw, repo = random.Random(12), queue.make(verify="test -e app.txt")
    (account := loop.folder / "account").mkdir()
    loop.works(
        f"""test ! -e "{account}/dead" || {{ echo 'Invalid API key. Please run /login' >&2; exit 1; }}
        echo '{{"cost_usd": {TURN_USD}}}'; {OWN_FILE}"""
    )
    loop.configure(runner="scripted", max_workers=3, max_daily_usd=1.5, max_worker_usd=TURN_LIMIT_USD, max_tick_usd=0.1)
    loop.configure(sandbox={"read": [str(account)]})
    loop.cli("tick")
    decisions, kills = loop.calls, 0
    loop.cli("task", "add", "--from", str(loop.write("data/backlog.md", "".join(f"- {name}\n" for name in NAMES))))

    def with_kills_until(condition):
        nonlocal kills
        deadline = time.monotonic() + 90
        while not condition(Counter(queue.states.values())):
            assert time.monotonic() < deadline, (queue.states, loop.journal[-9:])
            pulse = loop.start("pulse")
            time.sleep(draw.uniform(0.05, 1.2))
            pulse.kill()
            until(lambda: pulse.poll() is not None)  # noqa: B023
            kills, loop.now = kills + 1, time.time()

    with_kills_until(lambda count: count["ready"] >= 3)
    (account / "dead").touch()
    with_kills_until(lambda count: count["runner"] and not count["working"])
    (account / "dead").unlink()
    loop.cli("resume")
    with_kills_until(lambda count: count["money"] and not count["working"] and "today's budget has" in loop.troubles)
    assert 1.3 <= sum(loop.costs) <= 1.5
    loop.configure(max_daily_usd=10)
    with_kills_until(lambda count: count["ready"] == len(NAMES))

    loop.cli("tick")
    endings = Counter(line.split()[1] for line in loop.journal if line.startswith("task ") and " ready: " in line)
    assert endings == dict.fromkeys(NAMES, 1)
    assert [repo.git("show", f"looop/{name}:{name}.txt") for name in NAMES] == ["work"] * len(NAMES)
    assert Counter(row["id"] for row in loop.ledger if row["cost_usd"] == TURN_USD) == dict.fromkeys(NAMES, 1)
    assert (loop.calls, loop.json("cost")["reserved_usd"], kills >= 4) == (decisions, 0, True)
