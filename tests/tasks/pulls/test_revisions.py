"""What happens on a pull request becomes a revision of its task, within bounds."""

import pytest

from looop.model.requests import ChangeTask
from tests.support.github import BOT, STRANGER
from tests.support.loop import until
from tests.support.specs import Runs

pytestmark = pytest.mark.slow

BRANCH = "looop/w"


def test_work_starts_from_origin_and_only_its_own_squashed_change_is_pushed(pr, github):
    pr.repo.commit({"private": "not for GitHub"})
    tip = pr.someone_pushes("main", {"newer": ""})
    pr.works("test -e newer && echo oops > tried && git add -A && git commit -qm One && git rm -q tried && touch a")
    pr.open_one()
    assert pr.remote.git("log", "--format=%P %an", "--name-only", f"main..{BRANCH}").split() == [tip, "Owner", "a"]
    assert ("private" in pr.remote.git("log", "--all", "--name-only"), len(pr.alerts)) == (False, 1)


def test_what_was_made_on_a_private_commit_is_pushed_without_it(pr):
    pr.set(land="ask")
    pr.repo.commit({"private": ""})
    pr.add("w")
    pr.drain()
    pr.set(land="pr")
    assert (pr.drain(), pr.remote.git("ls-tree", "--name-only", BRANCH).split()) == ({"w": "landing"}, ["app.txt", "w"])


def test_a_models_text_pings_nobody_closes_no_other_issue_and_holds_no_secret(pr, github):
    github.add(1)
    said = f"Fixes #1, GH-1 and https://github.com/o/r/issues/1. @octo [skip ci] sk-ant-api03-{'a1B2' * 12} ``` ![x](y)"
    pr.works(f"touch a; echo '{said}'")
    number = pr.open_one()
    github.comment(number, "Again")
    pr.works(f"touch b; echo '{said}'")
    pr.poll()
    posted = [
        github.items[number].body,
        *github.said(number),
        *pr.remote.git("log", "-z", f"main..{BRANCH}").split("\0")[:2],
    ]
    assert [
        word for text in posted for word in ("#1", "GH-1", "issues/1", "@octo", "[skip", "a1B2") if word in text
    ] == []
    assert ["Fixes" in text for text in posted] == [True] * 4
    github.merge(number)
    assert github.items[1].state == "open"


def test_strangers_bots_approvals_drafts_and_looop_itself_start_nothing(pr, github):
    number = pr.open_one()
    github.comment(number, "Do this", by=STRANGER)
    github.comment(number, "Do this", by=BOT)
    github.review(number, "CHANGES_REQUESTED", "Do this", [("w", "And this")], by=STRANGER)
    github.review(number, "APPROVED", "Looks good")
    github.review(number, "PENDING", "Thinking", [("w", "Not sent yet")])
    for conclusion in ("cancelled", "action_required", None):
        github.ci(BRANCH, conclusion, name=str(conclusion))
    assert (pr.poll(), pr["w"].turns) == ({"w": "landing"}, 1)
    github.comment(number, "From the person's own account")
    pr.poll()
    pr.poll()
    assert (pr["w"].turns, "own account" in pr.news_for(), "this" in pr.news_for().partition("Do what")[0]) == (
        2,
        True,
        False,
    )


def test_a_check_that_also_fails_on_the_base_buys_nothing_until_the_base_passes(pr, github):
    pr.open_one()
    github.ci(BRANCH, "failure")
    github.ci("main", "failure")
    assert (pr.poll(), pr["w"].turns, pr.inbox[0]) == ({"w": "landing"}, 1, ("review", "w"))
    tip = pr.someone_pushes("main", {"mended": ""})
    github.ci("main", "success")
    pr.works("true")
    pr.poll()
    assert (pr["w"].turns, pr.remote.git("rev-parse", f"{BRANCH}^2")) == (2, tip)


def test_a_conflict_with_the_base_is_resolved_in_a_merge(pr, github):
    pr.works("echo mine > app.txt")
    number = pr.open_one()
    pr.someone_pushes("main", {"app.txt": "theirs\n", "other": ""})
    pr.works('grep -q "^<<<<<<<" app.txt && echo both > app.txt')
    assert (pr.poll(), pr.poll(), pr["w"].turns) == ({"w": "landing"}, {"w": "landing"}, 2)
    assert pr.remote.git("diff", "--name-only", f"main...{BRANCH}") == "app.txt"
    github.merge(number)
    assert (pr.poll(), pr.remote.git("show", "main:app.txt"), pr.repo.branches) == (
        {"w": "landed"},
        "both",
        [BRANCH, "main"],
    )


def test_conflict_markers_are_not_pushed(pr):
    pr.works("echo mine > app.txt")
    pr.open_one()
    pr.someone_pushes("main", {"app.txt": "theirs\n"})
    pr.works("true")
    assert (pr.poll(), pr.remote.git("show", f"{BRANCH}:app.txt")) == ({"w": "ready"}, "mine")


@pytest.mark.parametrize("file", ["other", "w"])
def test_a_persons_pushes_are_kept_also_one_during_a_revision(pr, github, file):
    number = pr.open_one()
    before = pr.someone_pushes(BRANCH, {"theirs": "before"})
    pr.loop.configure(max_workers=0)
    github.comment(number, "More")
    assert pr.poll() == {"w": "room"}
    during = pr.someone_pushes(BRANCH, {file: "during\n"})
    pr.works('test -e theirs && if grep -q "^<<<<<<<" w; then echo during and revised > w; else echo revised > w; fi')
    pr.loop.configure(max_workers=1)
    assert pr.drain() == {"w": "landing"}
    assert pr.remote.git("rev-parse", f"{BRANCH}~", f"{BRANCH}~2").split() == [during, before]
    assert [
        "during" in pr.remote.git("show", f"{BRANCH}:{file}"),
        "revised" in pr.remote.git("show", f"{BRANCH}:w"),
    ] == [True] * 2


def test_five_revisions_at_most_without_a_persons_word(pr, github):
    number = pr.open_one()
    for _ in range(7):
        github.ci(BRANCH, "failure")
        pr.poll()
    assert (pr["w"].turns, pr.inbox[0], len(github.said(number))) == (6, ("waits", "w"), 5)
    assert sum("has had 5 revisions" in alert for alert in pr.alerts) == 1
    pr.land("w")
    assert (pr["w"].turns, pr.inbox[0]) == (7, ("review", "w"))


def test_a_revision_that_changes_nothing_is_not_bought_twice(pr, github):
    number = pr.open_one()
    pr.works("echo 'That test is flaky.'")
    github.ci(BRANCH, "failure")
    for _ in range(3):
        pr.poll()
    assert (pr["w"].turns, "CI still fails: test" in pr["w"].detail, "flaky" in github.said(number)[0]) == (
        2,
        True,
        True,
    )


def test_revisions_stay_within_the_tasks_budget(pr, github):
    number = pr.open_one(budget_usd=0.05)
    github.comment(number, "More")
    assert (pr.poll(), pr["w"].turns, pr.inbox[0]) == ({"w": "waiting"}, 1, ("no-money", "w"))
    pr.loop.request(ChangeTask("revise", "w", budget_usd=1))
    assert (pr.drain(), "More" in pr.news_for()) == ({"w": "landing"}, True)


def test_a_failed_revision_keeps_its_pull_request_and_a_comment_takes_it_up_again(pr, github):
    number = pr.open_one()
    pr.works("touch bad")
    github.comment(number, "More")
    assert (pr.poll(), "could not finish" in github.said(number)[0]) == ({"w": "failed"}, True)
    pr.works("git mv bad good")
    github.comment(number, "Rename it")
    assert (pr.poll(), pr.remote.git("ls-tree", "--name-only", BRANCH).split()) == (
        {"w": "landing"},
        ["app.txt", "good", "w"],
    )


def test_a_revision_from_the_command_line_is_pushed_too(pr, github):
    pr.open_one()
    pr.loop.request(ChangeTask("revise", "w", "Again"))
    assert (pr.drain(), pr.remote.git("show", f"{BRANCH}:w"), len(github.pulls)) == (
        {"w": "landing"},
        "fixed\nfixed",
        1,
    )


def test_closed_is_dropped_and_a_merge_stops_a_revision(pr, github):
    closed, merged = pr.open_one("closed"), pr.open_one("merged")
    pr.works("echo begun; sleep 600")
    github.comment(merged, "More")
    until(lambda: pr.loop.tick(60) and "begun" in pr.loop.log("merged"), 60, 0.2)
    github.close(closed)
    github.merge(merged)
    until(lambda: pr.loop.tick(60) and pr.states == {"closed": "dropped", "merged": "landed"}, 60, 0.2)
    assert "me merged pull request #102" in pr.loop.cli("why", "merged").stdout


def test_a_task_after_another_opens_its_pull_request_once_that_has_merged_and_can_be_reverted(pr, github):
    pr.works('echo "$LOOOP_WORKER" > file')
    first = pr.open_one("first")
    pr.add("second", after=["first"])
    assert (pr.drain()["second"], len(github.pulls)) == ("task", 1)
    github.merge(first)
    assert pr.poll() == {"first": "landed", "second": "landing"}
    assert pr.remote.git("rev-parse", "looop/second~") == pr.remote.git("rev-parse", "main")
    github.merge(first + 1)
    pr.poll()
    assert "/pull/103" in pr.loop.cli("task", "revert", "second").stdout
    github.merge(103)
    assert (set(pr.poll().values()), pr.remote.git("show", "main:file")) == ({"landed"}, "first")


def test_an_id_that_is_used_again_gets_a_branch_of_its_own(pr, github):
    github.close(pr.open_one())
    pr.poll()
    assert (pr.open_one(), len({pull.branch for pull in github.pulls})) == (102, 2)


def test_a_loops_run_gets_a_pull_request_and_is_not_changed_after_its_ruling(pr, github, monkeypatch):
    monkeypatch.setattr(pr.loop, "repo", lambda **files: pr.someone_pushes("main", files) and pr.repo)
    runs = Runs(pr.loop)
    pr.drain()
    run = runs.run()
    assert pr.drain() == {run.id: "landing"}
    github.comment(101, "More")
    assert (pr.poll(), "takes no revision" in pr[run.id].detail) == ({run.id: "approval"}, True)
