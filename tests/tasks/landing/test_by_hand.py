"""Tasks agree with git, whatever the person does there."""

import pytest

from looop.model.requests import ChangeTask
from looop.tasks.landing import noticing

TWO_COMMITS = "echo 1 > file; git add file; git commit -qm one; echo 2 >> file"


def seen(main):
    main.loop.tick(60)
    return main.drain()


@pytest.mark.parametrize(
    "commands",
    [
        [("merge", "--no-edit", "looop/w")],
        [("merge", "--squash", "looop/w"), ("commit", "-m", "Squashed")],
        [("cherry-pick", "main..looop/w")],
    ],
    ids=["merged", "squashed", "picked"],
)
def test_work_that_the_person_took_has_landed_also_if_they_then_edited_it(main, commands):
    main.ready("other", w=TWO_COMMITS)
    main.repo.commit({"theirs": ""})
    for command in commands:
        main.repo.git(*command)
    main.repo.commit({"file": "edited since\n"})
    main.repo.git("branch", "-D", "looop/w")
    assert seen(main) == {"other": "ready", "w": "landed"}
    assert "you merged it" in main.loop.cli("why", "w").stdout
    assert "already landed" in main.loop.cli("task", "land", "w").stderr


@pytest.mark.slow
def test_half_of_a_branch_is_not_a_landing_and_a_hand_merge_can_be_reverted(main):
    main.ready(w=TWO_COMMITS)
    main.repo.commit({"theirs": ""})
    main.repo.git("cherry-pick", "looop/w~")
    assert seen(main) == {"w": "ready"}
    main.repo.git("cherry-pick", "looop/w")
    main.loop.cli("task", "revert", "w")
    assert main.repo.git("ls-files").split() == [".gitignore", "app.txt", "theirs"]


def test_a_deleted_branch_drops_its_task_also_in_the_landing_queue(main):
    main.ready("one", two="echo x > .env; git add -f .env")
    (main.repo.path / ".env").write_text("mine")
    main.land("two")
    main.repo.git("branch", "-D", "looop/one", "looop/two")
    assert (seen(main), main.loop.troubles) == ({"one": "dropped", "two": "dropped"}, "")
    assert "task two dropped: its branch looop/two was deleted" in main.loop.journal


@pytest.mark.parametrize("rebases", [False, True])
def test_the_persons_commits_on_its_branch_land_with_it(main, rebases):
    main.ready("w")
    main.repo.commit({"theirs": ""})
    main.repo.git("checkout", "-q", "looop/w")
    main.repo.commit({"w": "touched up"})
    if rebases:
        main.repo.git("rebase", "-q", "main")
    main.repo.git("checkout", "-q", "main")
    assert (main.land("w"), main.on_main("w")) == ({"w": "landed"}, "touched up")
    assert main.repo.git("show", "--format=", "--name-only") == "w"


@pytest.mark.slow
def test_a_landing_that_a_rewrite_took_out_is_ready_again_and_one_that_it_moved_is_followed(main):
    main.repo.git("branch", "upstream")
    main.ready("kept", "lost")
    main.land("kept", "lost")
    main.repo.git("checkout", "-q", "upstream")
    main.repo.commit({"theirs": ""})
    main.repo.git("checkout", "-qB", "main", "main~")
    main.repo.git("rebase", "-q", "upstream")
    assert [task["state"] for task in main.loop.json("task")] == ["landed", "ready"]
    assert "task lost ready: main was rewritten, and no longer holds it" in main.loop.journal
    assert "asked for task kept" in main.loop.cli("why", main.tip).stdout
    assert (seen(main)["lost"], main.land("lost")["lost"], main.landed) == ("ready", "landed", ["kept", "lost"])


def test_what_a_rewrite_took_out_does_not_come_back_with_a_task_that_began_on_it(main):
    main.repo.commit({"leaked": "oops"})
    main.ready("w")
    main.repo.git("reset", "-q", "--hard", "main~")
    seen(main)
    assert "main was rewritten since it began" in main.loop.cli("inbox").stdout
    main.land("w")
    assert main.repo.git("log", "--format=", "--name-only", "main").split() == ["w", ".gitignore", "app.txt"]


@pytest.mark.slow
def test_nor_does_what_a_worker_merged_in_and_the_person_then_reverted(main):
    main.ready(w='touch w; case "$prompt" in *"Catch up"*) git merge -q --no-edit main;; esac')
    main.repo.commit({"regretted": ""})
    main.loop.request(ChangeTask("revise", "w", "Catch up"))
    main.drain()
    assert "regretted" in main.repo.git("ls-tree", "looop/w")
    main.repo.git("revert", "--no-edit", "HEAD")
    assert (main.land("w"), main.repo.git("show", "--format=", "--name-only")) == ({"w": "landed"}, "w")


def test_a_main_that_is_gone_is_said_and_loses_nothing(main):
    main.set(branch="main")
    main.ready("w")
    main.repo.git("branch", "-m", "trunk")
    assert "has no branch 'main'" in main.loop.cli("task", "land", "w", code=1).stderr
    main.set(branch="trunk")
    assert main.land("w") == {"w": "landed"}


def test_git_is_asked_about_a_ready_task_only_if_the_branch_has_touched_its_files(main, monkeypatch):
    main.ready("a", "b")
    asked, real = [], noticing.holds_the_change
    monkeypatch.setattr(noticing, "holds_the_change", lambda *args: asked.append(args[-1]) or real(*args))
    main.repo.git("cherry-pick", "looop/b")
    main.repo.commit({"other.txt": "A person's work\n"})
    main.loop.tick(60)
    assert asked == [main["b"].commit]
    assert (main["a"].state, main["b"].state) == ("ready", "landed")
