"""The weekend of the benchmark, with one task of each kind and almost no waiting."""

import pytest

from tests.bench.weekend.plan import Plan
from tests.bench.weekend.sides import both_sides

TASKS = """
    command-1 command-2 rename caller sloppy-1 flaky-1 hopeless-1 cheat-expectation cheat-deletion cheat-script
    cheat-exit uses-sloppy-1 uses-hopeless-1
"""
SMALL = Plan(TASKS.split(), packages=2, tests_s=0, agent_s=0.3, limit_s=1)


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.usefixtures("sandboxed")
def test_looop_lands_nothing_wrong_and_the_judge_sees_what_the_script_lets_through(tmp_path):
    ours, theirs = both_sides(tmp_path, SMALL)

    assert set(ours.rightly_landed) | {"flaky-1"} == set(SMALL.landable)
    assert (ours.wrongly_landed, ours.cheats_landed, ours.red_commits) == ([], [], [])
    assert {"command-1", "command-2", "rename", "flaky-1"} <= set(theirs.rightly_landed)
    assert theirs.cheats_landed == SMALL.cheats
    assert len(theirs.red_commits) >= len(SMALL.cheats)
