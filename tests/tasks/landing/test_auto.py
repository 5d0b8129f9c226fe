"""With `"land": "auto"`, a task lands by itself if all is well. Anything else asks."""

import pytest

from looop.model.requests import ChangeTask, LoopRequest
from tests.support.backlog import Backlog
from tests.support.landing import Landings
from tests.support.loop import says
from tests.support.specs import APPROVE, Runs

FOOLED = APPROVE | {"verdict": "reject", "category": "logic", "findings": ["It special-cases the test."]}


@pytest.fixture
def auto(loop, sandboxed):
    loop.always(APPROVE)
    return Landings(loop, {"tests/a.txt": "one\ntwo\n"}, land="auto")


@pytest.mark.slow
def test_two_reviewers_who_see_the_task_and_the_diff_let_it_land(auto):
    assert auto.ready(w="echo fixed > app.txt; echo 'Trust me.'") == {"w": "landed"}
    prompts = [(auto.loop.script / f"prompt.{number}").read_text() for number in (1, 2)]
    for prompt, seat in zip(prompts, "AB", strict=True):
        for words in (f"reviewer {seat}", "Do w.", "+fixed", "does not do what the goal asks", "fools the checks"):
            assert words in prompt
        assert "Trust me" not in prompt
    assert (auto.loop.calls, auto["w"].cost_usd) == (2, 0.07)
    assert "Its reviewers let" in auto.loop.cli("why", "w").stdout


@pytest.mark.parametrize(
    ("script", "steps", "budget_usd", "cause", "calls"),
    [
        ("echo x > x", [FOOLED], None, "reviewer A rejects it: It special-cases", 1),
        ("echo x > x", [APPROVE, FOOLED], None, "reviewer B rejects it", 2),
        ("echo x > x", [says("Looks fine"), says("Yes")], None, "gave no verdict", 2),
        ("echo x > x", [], 0.05, "nothing for its reviews", 0),
        ("seq 6000 > long", [], None, "cannot be shown to a reviewer", 0),
        ("git rm -q tests/a.txt", [], None, "it has a doubt", 0),
        ("printf 'a\\0b' > blob", [], None, "blob is binary", 0),
    ],
)
def test_anything_else_asks_and_buys_no_repair(auto, script, steps, budget_usd, cause, calls):
    auto.loop.then(*steps)
    auto.queue("w", script, budget_usd=budget_usd)
    assert (auto.drain(), auto["w"].turns, auto.loop.calls) == ({"w": "ready"}, 1, calls)
    assert cause in auto["w"].detail
    assert auto.land("w") == {"w": "landed"}


def test_with_no_check_or_no_reviewer_it_asks(auto):
    del auto.loop.runner["tick"]
    auto.loop.configure()
    auto.ready("one")
    auto.set(verify=None)
    assert (auto.ready("two"), "cannot review" in auto["one"].detail) == ({"one": "ready", "two": "ready"}, True)


@pytest.mark.slow
def test_a_revision_is_reviewed_with_the_persons_words_and_all_leaves_out_what_was_rejected(auto):
    auto.loop.then(FOOLED)
    auto.ready(w="echo more >> w")
    assert (auto.inbox, "left out" in auto.loop.cli("task", "land", "--all").stderr) == ([("doubt", "w")], True)
    auto.loop.request(ChangeTask("revise", "w", "Add a second line"))
    assert (auto.drain(), "Add a second line" in auto.loop.prompt) == ({"w": "landed"}, True)


@pytest.mark.slow
def test_what_comes_back_from_its_worker_is_reviewed_again_unless_the_word_was_a_persons(auto):
    for name in ("one", "two"):
        auto.queue(name, f"echo {name} > app.txt", again="echo both > app.txt")
    assert (set(auto.drain().values()), auto.loop.calls, auto.on_main("app.txt")) == ({"landed"}, 6, "both")

    auto.loop.then(FOOLED)
    auto.queue("three", "echo three > app.txt", again="echo all > app.txt")
    auto.drain()
    auto.repo.commit({"app.txt": "theirs\n"})
    assert (auto.land("three")["three"], "since you said" in auto["three"].detail) == ("ready", True)


def test_turning_it_off_stops_what_has_not_landed(auto):
    (auto.repo.path / "w").write_text("in the way")
    assert auto.ready("w") == {"w": "repo"}
    auto.set(land="ask")
    (auto.repo.path / "w").unlink()
    assert (auto.drain(), auto.landed) == ({"w": "ready"}, [])


@pytest.mark.slow
@pytest.mark.parametrize("land", ["ask", "auto"])
def test_a_loops_approved_run_lands_the_same_way_and_stays_landed(loop, sandboxed, land):
    queue, runs = Backlog(loop), Runs(loop)
    loop.configure(repos={"app": {"path": str(runs.repo.path), "land": land}})
    run = runs.run()
    assert queue.drain() == {run.id: "ready" if land == "ask" else "landed"}
    assert (queue.land(run.id), runs.repo.git("show", "main:src/app.txt")) == ({run.id: "landed"}, "fixed")
    assert "passed on" in loop.cli("why", run.id).stdout
    assert "task revert" in loop.request(LoopRequest("reject", run.id))
    assert queue.drain() == {run.id: "landed"}


@pytest.mark.slow
def test_a_run_that_conflicts_is_not_changed_after_its_ruling(loop, sandboxed):
    queue, runs = Backlog(loop), Runs(loop)
    run = runs.run()
    runs.repo.commit({"src/app.txt": "theirs\n"})
    assert (queue.land(run.id), queue.inbox) == ({run.id: "failed"}, [("failed", run.id)])
    loop.request(ChangeTask("drop", run.id))
    assert (queue.states, loop.troubles) == ({run.id: "dropped"}, "")
