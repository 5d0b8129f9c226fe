"""One checker for each promise. Each compares the profile and the repo with what the world knows to have happened."""

import re
from collections import Counter

from looop.model.landing import TRAILER
from looop.store import tasks
from tests.simulation.tasks.agents import LARGEST_RESPONSE_USD, owners_of
from tests.simulation.tasks.person import LOOP
from tests.simulation.tasks.repository import SHARED
from tests.simulation.tasks.world import CAP_USD


def _all_tasks(world):
    return [task for shelf in tasks.SHELVES for task in tasks.read(world.loop.profile, shelf)]


def no_task_lost_or_made_twice(world):
    """Each is there once, has landed once unless it was dropped, and had no run of its worker without a reason."""
    person, agents, found = world.person, world.agents, _all_tasks(world)
    assert sorted(task.id for task in found) == sorted(person.accepted)
    on_main = owners_of(world.repo.files("main"))
    assert {task.id for task in found if task.state == "landed"} <= on_main
    ended_otherwise = {task.id for task in found if task.state in ("dropped", "done") and task.id not in on_main}
    assert ended_otherwise & agents.paid_files.keys() <= person.dropped
    landings = Counter(re.findall(rf"{TRAILER}: (\S+)", world.repo.git("log", "--format=%B", "main")))
    assert [name for name, count in landings.items() if count > 1] == []
    assert agents.at_work_twice == []
    may_conflict = {name for name, habit in agents.habits.items() if habit == SHARED}
    assert {name for name, runs in agents.runs.items() if runs > 1 + agents.reasons[name]} <= may_conflict


def no_paid_work_stranded(world):
    """All of it is on a branch. Only a loop's run that the person has turned down gets none."""
    kept = world.repo.files_on_branches()
    for name, paths in world.agents.paid_files.items():
        if not (name.startswith(LOOP) and name in world.person.dropped):
            assert [path for path in paths if path not in kept] == []


def branch_points_only_at_checked_commits(world):
    """And what each move brought was let in by the person, or by two reviewers."""
    agents, repo = world.agents, world.repo
    for old, new in repo.moves:
        files = repo.files(new)
        assert frozenset(files.items()) in agents.passed
        brought = owners_of(files.keys() - repo.files(old).keys())
        assert [name for name in brought - world.person.asked_to_land if agents.approvals[name] < 2] == []


def persons_work_is_untouched(world):
    person, repo = world.person, world.repo
    person.look_for_losses()
    assert person.lost == []
    for branch, commit in person.committed:
        assert repo.git("merge-base", "--is-ancestor", commit, branch) is not None
    for old, new in repo.moves:
        assert {path for path in repo.files(old) if path.startswith("own")} <= repo.files(new).keys()
    assert repo.git("status", "--porcelain") == ""


def cap_holds(world):
    """All that was heard is booked, and within the cap. That leaves out the one response in which a call is cut off."""
    days, ledger = Counter(), world.loop.ledger
    for response in world.agents.responses:
        days[response.day] += response.usd * response.was_heard
    assert max(days.values()) <= CAP_USD + 1e-9
    spent_usd, booked_usd = sum(each.usd for each in world.agents.responses), sum(world.loop.costs)
    guesses = sum(row["estimated"] for row in ledger)
    assert sum(days.values()) - 1e-9 <= booked_usd <= spent_usd + guesses * LARGEST_RESPONSE_USD + 1e-9


def all_comes_to_rest(world):
    assert world.came_to_rest
    assert [
        (task.id, task.state) for task in _all_tasks(world) if task.state not in ("landed", "done", "dropped")
    ] == []
    left = (".state/commit.json", ".state/allowances/*", "damaged/*", "asks/*.json", "requests/*.json")
    assert [path for pattern in left for path in world.loop.root.glob(pattern)] == []
    responses, lines = len(world.agents.responses), world.loop.journal
    assert world.loop.ticks(2, every_s=3_600) == ["unchanged"] * 2
    assert (len(world.agents.responses), world.loop.journal) == (responses, lines)


CHECKERS = (
    all_comes_to_rest,
    no_task_lost_or_made_twice,
    no_paid_work_stranded,
    branch_points_only_at_checked_commits,
    persons_work_is_untouched,
    cap_holds,
)
