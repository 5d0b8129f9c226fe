"""Outages, limits, lost replies and kills; and how little is asked of GitHub when there is no news."""

import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from looop.model.github import Address
from looop.store import syncs
from looop.tasks.booking import supervisor_of
from tests.support.loop import until
from tests.support.pulls import PullRequests

ASKS_ONCE = 'case "$prompt" in *"person answers"*) echo more >> a;; *) looop ask Which;; esac'


def kill_the_syncer(pr):
    supervisor_of(syncs.folder_of(pr.loop.profile, "app").read_progress()).process().kill()


def settle(pr, condition):
    for _ in range(60):
        pr.loop.tick(600)
        pr.drain()
        if condition():
            return
    pytest.fail(f"{pr.loop.journal} {pr.loop.troubles}")


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["lost reply", "kill"])
def test_a_fault_at_each_call_gives_one_pull_request_and_no_repeated_comment(pr, github, fault):
    """Each kind of call fails once in each stage of the story, after GitHub has acted on it. So does each push."""
    struck, stage = set(), ["question"]

    def strike(request, answered):
        call = (*stage, request.command, request.route)
        if call in struck:
            return answered
        struck.add(call)
        return kill_the_syncer(pr) if fault == "kill" else None

    github.after_each = strike
    after_a_push = "kill -9 $PPID" if fault == "kill" else "exit 1"
    pr.wrap("git", f'case " $* " in *" push "*) "$real" "$@"; {after_a_push}; exit;; esac')
    pr.works(ASKS_ONCE)
    github.add(1, "looop")
    settle(pr, lambda: pr.states == {"issue-1": "waiting"} and pr["issue-1"].posted)
    stage[0] = "opening"
    github.comment(1, "That one")
    settle(pr, lambda: pr["issue-1"].is_pushed)
    stage[0] = "repair"
    github.ci("looop/issue-1", "failure", log="It broke")
    settle(pr, lambda: len(pr["issue-1"].posted) == 2)
    stage[0] = "merge"
    assert (len(github.pulls), len(github.said(1)), len(github.said(101))) == (1, 1, 1)
    assert (pr.remote.git("rev-list", "--count", "main..looop/issue-1"), pr["issue-1"].turns) == ("2", 3)
    github.merge(101)
    settle(pr, lambda: pr.states == {"issue-1": "landed"})
    assert Counter(command for _, command, _ in struck)["POST"] == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("failure", "cause", "is_asked_again"),
    [
        ((502, b"Bad gateway", {}), "HTTP 502", True),
        ((401, {"message": "Bad credentials"}, {}), "Bad credentials", True),
        ((403, {"message": "secondary rate limit"}, {"Retry-After": "3600"}), "rate-limited until", False),
    ],
)
def test_work_waits_while_github_is_down_and_status_says_so(pr, github, failure, cause, is_asked_again):
    github.add(1, "looop")
    pr.drain()
    github.failure = failure
    pr.add("w")
    assert (pr.poll(), cause in pr.loop.troubles) == ({"issue-1": "landing", "w": "repo"}, True)
    github.failure, asked = None, len(github.requests)
    pr.loop.tick(600)
    assert (pr.drain()["w"], len(github.requests) > asked) == ("landing" if is_asked_again else "repo", is_asked_again)


def test_a_tick_does_not_wait_for_github(pr, github, monkeypatch):
    goes_on = threading.Event()
    github.after_each = lambda _, answered: goes_on.wait(100) and answered
    pr.loop.tick()
    until(lambda: github.requests)
    monkeypatch.setattr(syncs, "SLOW_AFTER_S", 0)
    time.sleep(0.02)
    assert (pr.loop.ticks(3, 60), len(github.requests), "it is slow" in pr.loop.troubles) == (
        ["unchanged"] * 3,
        1,
        True,
    )
    goes_on.set()
    assert (pr.drain(), pr.loop.troubles) == ({}, "")


@pytest.mark.slow
def test_a_push_that_is_refused_holds_up_no_other_task(pr):
    hook = pr.remote.path / "hooks/update"
    hook.write_text('#!/bin/sh\ncase $1 in *one) echo "no workflow scope" >&2; exit 1;; esac\n')
    hook.chmod(0o755)
    pr.add("one", "two")
    assert (pr.drain(), "no workflow scope" in pr["one"].detail) == ({"one": "approval", "two": "landing"}, True)
    hook.unlink()
    assert pr.poll() == {"one": "landing", "two": "landing"}


@pytest.mark.slow
def test_no_worker_is_paid_while_origin_cannot_be_fetched(pr):
    away = pr.remote.path.rename(pr.remote.path.with_name("away"))
    pr.github.failure = 502, b"", {"Retry-After": "0"}
    pr.add("w")
    assert (pr.drain(), pr.loop.costs, "cannot be fetched" in pr.loop.troubles) == ({"w": "repo"}, [], True)
    away.rename(pr.remote.path)
    pr.github.failure = None
    pr.loop.tick(600)
    assert pr.drain() == {"w": "landing"}


@pytest.mark.slow
def test_with_twenty_pull_requests_and_no_news_every_request_is_a_conditional_get(pr, github):
    pr.loop.configure(runner="scripted", max_workers=5)
    for number in range(1, 21):
        github.add(number, "looop")
    settle(pr, lambda: len(github.pulls) == 20)
    for pull in github.pulls:
        github.ci(pull.branch, "success")
        github.comment(pull.number, "Nice", by="stranger")
    pr.poll()
    calls, journal, asked = pr.loop.calls, pr.loop.journal, len(github.requests)
    pr.wrap("git", f'case " $* " in *" fetch "*|*" ls-remote "*) touch "{pr.home}/used-the-network";; esac')
    pr.loop.restart()
    for _ in range(3):
        pr.poll()
    assert {(each.command, bool(each.headers["If-None-Match"])) for each in github.requests[asked:]} == {("GET", True)}
    assert (set(github.statuses[asked:]), pr.loop.calls, pr.loop.journal) == ({304}, calls, journal)
    assert not (pr.home / "used-the-network").exists()


@pytest.mark.slow
def test_the_recipe_and_doctor_on_an_enterprise_host_with_a_token_that_cannot_read_checks(loop, sandboxed, github):
    loop.env["GH_ENTERPRISE_TOKEN"] = "dummy-token"
    pr, github.forbidden, github.repo_labels = (
        PullRequests(loop, github, "git@git.example.test:o/r.git"),
        "check-runs",
        [],
    )
    pr.set(land="ask")
    loop.cli("init", "--recipe", "issues-to-prs", "--repo", str(pr.repo.path))
    assert "gh label create looop --repo git.example.test/o/r" in loop.cli("doctor", code=1).stdout
    github.repo_labels = ["looop"]
    assert "git may push" in loop.cli("doctor").stdout

    pr.open_one()
    github.ci("looop/w", "failure", log="It broke")
    assert (pr.poll(), "fails in CI" in pr.news_for()) == ({"w": "landing"}, True)
    assert {each.headers["Host"] for each in github.requests if each.headers["Authorization"]} == {"git.example.test"}

    del loop.env["GH_ENTERPRISE_TOKEN"]
    Path(loop.env["GH_CONFIG_DIR"], "hosts.yml").write_text(
        "git.example.test:\n  user: me\n  oauth_token: dummy-token\n"
    )
    loop.restart()
    github.ci("looop/w", "failure", log="It broke")
    assert (pr.poll(), "It broke" in pr.news_for()) == ({"w": "landing"}, True)

    github.forbidden = "pulls"
    pr.repo.git("config", "remote.origin.pushurl", str(loop.folder / "nowhere"))
    failed = [each["message"] for each in loop.json("doctor", code=1)["checks"] if each["verdict"] == "fail"]
    assert [message.split(": ")[1] for message in failed] == ["pull requests cannot be read", "git cannot push"]


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("https://github.com/o/r.git", "o/r"),
        ("https://me:token@github.com/o/r.js/", "o/r.js"),
        ("git@github.com:o/r.git", "o/r"),
        ("ssh://git@ssh.github.com:443/o/r.git", "o/r"),
        ("https://git.example.test:8443/o/r", "git.example.test:8443/o/r"),
        ("work:o/r.git", "None"),
        ("/srv/o/r.git", "None"),
        ("https://git.example.test/group/sub/r.git", "None"),
    ],
)
def test_where_an_origin_is(url, address):
    assert str(Address.of_origin(url)) == address
