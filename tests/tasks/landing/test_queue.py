"""What lands is what was checked, and what cannot land goes back."""

import json

import pytest

from looop.model.requests import ChangeTask, LandTasks
from tests.support.backlog import KEEP_ALERTS
from tests.support.landing import Landings
from tests.support.loop import until
from tests.support.project import fails_once

EDIT = "echo {0} > app.txt"


@pytest.mark.slow
def test_a_batch_lands_on_one_run_of_its_exact_tree_as_one_commit_for_each_task(main):
    main.loop.configure(notify=KEEP_ALERTS)
    twice = "echo 1 > two; git add two; git commit -qm wip; echo 2 > two; echo 'It counts to two.'"
    main.ready("one", two=twice, three="git mv app.txt moved.txt")
    main.repo.commit({"theirs": "meanwhile"})
    before = main.tip
    assert (main.landed, set(main.land("three", "one", "two").values())) == ([], {"landed"})

    assert main.runs == [main.repo.git("rev-parse", "main^{tree}")]
    assert main.repo.git("rev-parse", "main~3", "main@{1}").split() == [before, before]
    assert main.repo.git("log", "-1", "--format=%an <%ae>, %cn: %B", "main~") == (
        "Owner <owner@example.test>, Owner: Do two.\n\nIt counts to two.\n\nLooop-Task: two"
    )
    assert (main.landed, main.repo.git("status", "--porcelain")) == (["one", "two", "three"], "")
    assert ((main.repo.path / "two").read_text(), main.inbox) == ("2\n", [])
    assert sum("landed one, two, three on main" in alert for alert in main.alerts) == 1
    assert main.loop.json("snapshot", "verify")["verified"] == 3


@pytest.mark.slow
def test_a_red_batch_is_split_and_the_task_at_fault_goes_back_with_the_evidence(main):
    main.ready("a", "b", "c", "d", "e")
    main.queue("left", again="git mv left mended")
    main.ready("f", "g")
    main.repo.commit({"right": "the person's"})
    states = main.land(*"abcde", "left", *"fg")

    assert (main.landed, states["left"], len(set(main.runs))) == (list("abcdefg"), "ready", 6)
    assert "fails once it is on main" in main.prompt_of("left")
    assert main.prompt_of("left").partition("```untrusted")[2].split()[:2] == ["left", "right"]
    assert (main.land("left")["left"], main.on_main("mended")) == ("landed", "left")


@pytest.mark.slow
def test_a_conflict_goes_back_on_the_new_tip_and_then_needs_the_persons_word_again(main):
    main.queue("one", EDIT.format("one"))
    main.queue("two", EDIT.format("two") + "; echo x > other", again='cp app.txt "$out/seen"; echo both > app.txt')
    main.drain()
    assert main.land("one", "two") == {"one": "landed", "two": "ready"}
    assert main.loop.read("reports/two/seen") == "<<<<<<< the-branch\none\n=======\ntwo\n>>>>>>> your-work\n"
    assert "Merge conflict in app.txt" in main.prompt_of("two")
    assert ("-one\n+both" in main.loop.cli("task", "diff", "two").stdout, main.on_main("app.txt")) == (True, "one")
    assert (main.land("two")["two"], main.on_main("app.txt"), main.on_main("other")) == ("landed", "both", "x")
    assert main.repo.git("rev-list", "--count", "main") == "3"


@pytest.mark.slow
def test_markers_that_a_worker_leaves_are_a_doubt(main):
    main.ready(one=EDIT.format("one"), two=EDIT.format("two"))
    main.land("one", "two")
    assert main["two"].misgivings == ["it leaves conflict markers in app.txt"]
    assert "left out for a doubt: two" in main.loop.cli("task", "land", "--all").stderr
    assert main.landed == ["one"]


@pytest.mark.slow
def test_a_task_goes_back_twice_at_most_and_can_still_be_tried_again(main):
    main.queue("w", EDIT.format("mine"), again=EDIT.format("mine"))
    main.drain()
    for number, state in enumerate(["ready", "ready", "failed"]):
        main.repo.commit({"app.txt": f"{number}\n"})
        assert main.land("w") == {"w": state}
    assert (main.inbox, main["w"].turns) == ([("failed", "w")], 3)
    assert "Merge conflict in app.txt" in main.loop.cli("task", "show", "w").stdout
    main.repo.git("revert", "--no-edit", "HEAD")
    assert main.land("w") == {"w": "landed"}


@pytest.mark.slow
def test_a_task_lands_only_after_those_that_it_comes_after_and_brings_only_its_own_change(main):
    main.queue("first", "echo 1 > file")
    main.queue("second", "echo 2 >> file", after=["first"])
    main.drain()
    assert (main.land("second"), main.runs) == ({"first": "ready", "second": "task"}, [])
    assert main.inbox[:2] == [("ready", "first"), ("waits", "second")]
    main.land("first")
    assert (main.landed, main.on_main("file"), len(main.runs)) == (["first", "second"], "1\n2", 1)


@pytest.mark.slow
def test_work_can_start_on_a_result_whose_own_forerunner_has_landed(main):
    main.queue("first", "echo 1 > file")
    main.queue("second", "echo 2 > file", after=["first"])
    main.drain()
    main.land("first")
    main.queue("third", "echo 3 >> file", after=["second"])
    main.drain()
    assert (set(main.land("third", "second").values()), main.on_main("file")) == ({"landed"}, "2\n3")


@pytest.mark.slow
def test_a_red_tip_blames_no_task_and_lets_through_the_one_that_mends_it(main):
    main.ready("one", "left")
    main.repo.commit({"bad": ""})
    assert main.land("one", "left") == {"one": "repo", "left": "repo"}
    runs = len(main.runs)
    main.loop.tick(7 * 86_400)
    assert (main.drain()["one"], len(main.runs), "fails on main itself" in main.loop.troubles) == ("repo", runs, True)

    main.ready(mend="git rm -q bad; touch right")
    assert main.land("mend") == {"one": "landed", "left": "failed", "mend": "landed"}
    assert (main.landed, main["one"].turns, main.loop.troubles) == (["mend", "one"], 1, "")


@pytest.mark.slow
def test_a_commit_of_the_persons_during_the_check_is_kept_and_the_batch_is_checked_again(main):
    main.ready("left")
    with main.during_the_check(lambda: main.loop.request(LandTasks(["left"]))):
        main.repo.commit({"right": ""})
        theirs = main.tip
    main.drain()
    assert (main.tip, main["left"].returns) == (theirs, 1)


@pytest.mark.parametrize(("change", "state"), [("drop", "dropped"), ("revise", "ready")])
def test_a_task_that_is_withdrawn_during_the_check_does_not_land(main, change, state):
    main.ready("one", "two")
    with main.during_the_check(lambda: main.loop.request(LandTasks(["one", "two"]))):
        main.loop.request(ChangeTask(change, "one", "not so"))
    assert (main.drain(), main.landed) == ({"one": state, "two": "landed"}, ["two"])
    assert main.runs[-1] == main.repo.git("rev-parse", "main^{tree}")


@pytest.mark.slow
def test_a_tasks_own_check_has_to_pass_on_what_lands(main):
    main.queue("w", verify="! test -e forbidden", again="rm forbidden")
    main.queue("report", 'touch "$out/r" r', verify='test -e "$LOOOP_REPORTS_DIR/r"')
    main.drain()
    main.repo.commit({"forbidden": ""})
    assert main.land("w", "report") == {"w": "ready", "report": "landed"}


def test_a_check_that_fails_once_lands_and_says_so(main):
    main.ready("w")
    main.set(verify=fails_once(main.loop))
    assert main.land("w") == {"w": "landed"}
    assert "failed once there, and then passed" in main.loop.cli("why", "w").stdout


@pytest.mark.slow
def test_a_union_file_does_not_conflict(loop, sandboxed):
    main = Landings(loop, {".gitattributes": "NEWS merge=union\n", "NEWS": "old\n"})
    main.ready(one="echo one >> NEWS", two="echo two >> NEWS")
    assert (set(main.land("one", "two").values()), main.on_main("NEWS")) == ({"landed"}, "old\none\ntwo")


@pytest.mark.slow
def test_two_tasks_with_the_same_change_make_one_commit(main):
    main.ready(one=EDIT.format("same"), two=EDIT.format("same"))
    assert (set(main.land("one", "two").values()), main.landed) == ({"landed"}, ["one"])


@pytest.mark.slow
def test_with_no_pulse_the_command_sees_it_through_and_why_tells_of_it(main):
    main.ready("one", "two")
    assert "is ready" in main.loop.cli("why", "one").stdout
    said = main.loop.cli("task", "land", "--all").stdout
    assert said.splitlines()[1].split() == ["two", "landed", "on", "main", "as", main.tip[:12]]

    told = main.loop.json("why", "two")
    assert [main.loop.json("why", name) for name in (main.tip[:7], "main", told["id"])] == [told] * 3
    for words in ("A person asked for task two", f"passed on {main.tip[:12]}", "A person let", "It cost $0.05"):
        assert words in told["text"]
    assert json.loads(told["decision"])["move"]["to"] == main.tip
    assert "no task or landed commit" in main.loop.cli("why", "main~2", code=1).stderr


def test_nothing_is_queued_if_one_of_the_named_cannot_land(main):
    main.ready("one", idle="true")
    for words, code, cause in [
        (["one", "idle"], 1, "nothing to land"),
        (["one", "onr"], 1, "did you mean"),
        ([], 2, "--all"),
        (["one", "--all"], 2, "--all"),
    ]:
        assert cause in main.loop.cli("task", "land", *words, code=code).stderr
    assert main.states["one"] == "ready"


@pytest.mark.slow
def test_nothing_lands_while_paused_and_down_stops_the_check(main):
    main.ready("w")
    main.loop.cli("pause")
    assert "paused" in main.loop.cli("task", "land", "w").stderr
    main.loop.cli("up")
    with main.during_the_check(lambda: main.loop.cli("resume")):
        main.loop.cli("down")
        assert "stopped" in main.loop.read("workers/.landing-app/answer.json")
    assert main.landed == []
    main.loop.pulse()
    until(lambda: main.states == {"w": "landed"}, 60)


@pytest.mark.slow
def test_a_revert_is_a_checked_commit_and_gets_a_worker_only_for_a_conflict(main):
    main.ready("one", two=EDIT.format("two"))
    main.land("one", "two")
    main.loop.cli("task", "revert", "one")
    assert (main.landed[-1], (main.repo.path / "one").exists(), len(main.runs)) == ("revert-one", False, 2)
    assert (main["revert-one"].turns, main.repo.git("log", "-1", "--format=%s")) == (0, 'Revert "Do one."')
    assert "was taken back" in main.loop.cli("task", "revert", "one", code=1).stderr

    main.repo.commit({"app.txt": "edited since\n"})
    (main.notes / "again.revert-two").write_text(EDIT.format("undone"))
    assert "conflicts with main in app.txt" in main.loop.cli("task", "revert", "two", code=1).stdout
    assert main.drain()["revert-two"] == "ready"
    assert (main.land("revert-two")["revert-two"], main.on_main("app.txt")) == ("landed", "undone")
