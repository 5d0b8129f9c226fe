"""Ready sensors and recipes."""

import json
import os
import shlex
import time

import pytest

from tests.support.loop import Repo, until
from tests.support.services import serving
from tests.support.specs import Runs, spec


def reading(loop, name="s"):
    """Through the sensor's own command, but without starting a new Python for each."""
    words = shlex.split(loop.read(f"sensors/{name}.sh").partition("\nexec ")[2])[1:]
    done = loop.cli(*words, code=None)
    assert len(done.stdout.encode()) <= 8 * 1024
    return json.loads(done.stdout) if done.returncode == 0 else done.stderr


def add(loop, kind, *args):
    loop.cli("sensor", "add", kind, "s", *map(str, args))
    return reading(loop)


def test_a_folder_is_quiet_about_litter_and_misses_no_file_past_the_limit(loop):
    (folder := loop.folder / "my 'inbox' $HOME").mkdir()
    (folder / "a.txt").write_text("x")
    assert add(loop, "folder", folder)["signal"]["files"] == ["a.txt"]
    first = loop.json("sensor", "test", "s")
    (folder / ".a.txt.swp").touch()
    (folder / "big.iso.part").touch()
    assert (first["steady"], reading(loop)["signal"]) == (True, first["reading"]["signal"])
    (folder / "sub").mkdir()
    for number in range(1_000):
        (folder / f"sub/{number:04} 日本語.txt").touch()
    many = reading(loop)["signal"]
    (folder / "sub/0999 日本語.txt").write_text("changed")
    assert (many["count"], len(many["files"]) < 1_000, reading(loop)["signal"] != many) == (1_001, True, True)
    assert "already a sensor" in loop.cli("sensor", "add", "folder", "s", str(folder), code=1).stderr


def test_git_wakes_on_a_commit_and_not_on_work_in_progress(loop):
    repo = Repo(loop.folder / "my repo", {"a": "1"})
    first = add(loop, "git", repo.path)
    (repo.path / "a").write_text("2")
    assert (reading(loop)["signal"], reading(loop)["detail"]["uncommitted"], first["signal"]["branch"]) == (
        first["signal"],
        1,
        "main",
    )
    loop.pulse()
    repo.commit({"a": "3"})
    until(lambda: loop.calls == 2)
    assert repo.git("rev-parse", "HEAD") in loop.prompt
    assert "not the top" in loop.cli("sensor", "add", "git", "t", str(loop.script), code=1).stderr


def test_a_command_gives_its_status_as_signal_and_its_tail_as_detail(loop, monkeypatch):
    monkeypatch.chdir(loop.script)
    (loop.script / "suite").write_text('yes 日本語 | head -9000; date +%N; echo "$1 failed" >&2; exit 3')
    found = add(loop, "command", "sh", "-e", "suite", "one; two")
    assert (found["signal"], found["detail"]["tail"][-15:]) == ({"ok": False, "exit": 3}, "one; two failed")
    assert loop.json("sensor", "test", "s")["steady"]


@pytest.mark.slow
def test_a_slow_sensor_with_its_own_interval_holds_up_no_decision(loop):
    loop.sensor("slow", "# looop:interval=10m\nsleep 50; echo 1")
    loop.start("pulse")
    assert until(lambda: loop.calls) == 1
    assert not loop.read("readings/slow.json")


class TestHttp:
    @pytest.fixture
    def api(self):
        with serving(lambda request: server.answer(request)) as server:
            server.url = f"http://127.0.0.1:{server.server_port}/v1"
            yield server

    def test_jmespath_picks_the_signal_and_a_token_is_sent_but_not_stored(self, loop, api):
        loop.env["API_TOKEN"] = "a-private-value"
        api.answer = lambda r: (200, {"state": "up", "at": time.time(), "who": r.headers["Authorization"]}, {})
        add(loop, "http", api.url, "state", "--header", "Authorization: Bearer $API_TOKEN")
        found = loop.json("sensor", "test", "s")
        assert (found["reading"]["signal"], found["steady"], "Bearer [secret]" in found["reading"]["detail"]) == (
            "up",
            True,
            True,
        )
        assert "a-private-value" not in loop.read("sensors/s.sh") + loop.read(".state/sensors/s.json")

    @pytest.mark.parametrize("by", ["link", "body"])
    def test_pages_are_followed_and_what_does_not_fit_still_counts(self, loop, api, by):
        items = list(range(100_000, 103_000))

        def answer(request):
            start = int(request.query.get("from", 0))
            onward = f"/v1?from={start + 1_000}" if start < 2_000 else None
            link = {"Link": f'</v1>; rel="first", <{onward}>; rel="next"'} if onward and by == "link" else {}
            return 200, {"items": items[start : start + 1_000], "next": onward}, link

        api.answer = answer
        first = add(loop, "http", api.url, "items", *(["--next-page", "next"] if by == "body" else []))["signal"]
        assert (first["count"], first["first"][0], reading(loop)["signal"], api.statuses[3:]) == (
            3_000,
            100_000,
            first,
            [304] * 3,
        )
        items[-1] = 7
        assert reading(loop)["signal"] != first

    @pytest.mark.parametrize("after", ["120", "Fri, 01 Jan 2100 00:00:00 GMT", None])
    def test_a_rate_limit_is_obeyed_and_is_no_change(self, loop, api, after):
        api.answer = lambda _: (200, {"n": 1}, {})
        add(loop, "http", api.url)
        api.answer = lambda _: (429, {}, {"Retry-After": after} if after else {})
        assert [(each["signal"], "rate-limited" in each["stale"]) for each in (reading(loop), reading(loop))] == [
            ({"n": 1}, True)
        ] * 2
        assert api.statuses == [200, 429]

    @pytest.mark.parametrize(
        ("answer", "cause"),
        [
            ((401, {"error": "no"}, {}), "HTTP 401"),
            ((500, {}, {}), "HTTP 500"),
            ((200, b"<html>", {}), "not JSON"),
            ((200, b" " * 9_000_000, {}), "limit of 8 MiB"),
            ((200, [], {"Link": "<http://127.0.0.1:9/>; rel=next"}), "another site"),
            ((302, {}, {"Location": "http://127.0.0.1:9/"}), "another site"),
            ((429, {}, {}), "rate-limited"),
        ],
    )
    def test_a_failure_is_an_error_that_names_its_cause(self, loop, api, answer, cause):
        api.answer = lambda _: answer
        assert cause in add(loop, "http", api.url)

    @pytest.mark.parametrize(
        "args", [["ftp://x"], ["http://127.0.0.1", "a ==="], ["http://127.0.0.1", "--interval", "soon"]]
    )
    def test_bad_arguments_add_nothing(self, loop, args):
        loop.cli("sensor", "add", "http", "s", *args, code=2)
        assert not loop.read("sensors/s.sh")


class TestGitHub:
    @pytest.mark.slow
    def test_issues_pull_requests_and_ci(self, loop, github):
        github.add(1, "bug")
        github.add(2, is_pr=True)
        github.ci("main", "success", "lint")
        github.ci("main", "failure")
        first = add(loop, "github", "o/r")
        assert (first["signal"]["issues"], first["signal"]["prs"]) == (
            [{"id": 1, "labels": ["bug"]}],
            [{"id": 2, "labels": []}],
        )
        assert (first["signal"]["ci"], first["detail"]["issues"][0]["body"][:9]) == (
            {"state": "failing", "failed": ["test"]},
            "Something",
        )
        assert (reading(loop), github.statuses[4:]) == (first, [304] * 4)
        github.add(1, "bug", body="Edited")
        github.ci("main", None)
        assert reading(loop)["signal"] == first["signal"]
        github.ci("main", "success")
        assert reading(loop)["signal"]["ci"]["state"] == "passing"

    @pytest.mark.parametrize("forbidden", [None, "check-runs"])
    @pytest.mark.parametrize(
        ("runs", "state"),
        [
            ([("success", 1), ("cancelled", 2)], "none"),
            ([("success", 1), ("timed_out", 2)], "failing"),
            ([("failure", 1), ("success", 1)], "passing"),
            ([("failure", 1), ("success", 2)], "failing"),
        ],
    )
    def test_ci_is_the_latest_run_of_each_workflow(self, loop, github, runs, state, forbidden):
        github.forbidden = forbidden
        for conclusion, workflow in runs:
            github.ci("main", conclusion, workflow=workflow)
        assert add(loop, "github", "o/r", "--only", "ci")["signal"]["ci"]["state"] == state

    def test_the_decider_sees_an_issue_whole_also_from_an_enterprise_host(self, loop, github):
        loop.env["GH_ENTERPRISE_TOKEN"] = "dummy-token"
        github.add(1, body=(body := "A line of it.\n" * 200 + "The end."))
        assert add(loop, "github", "git.example.test/o/r", "--only", "issues")["detail"]["issues"][0]["body"] == body
        loop.tick()
        assert ("The end." in loop.prompt, github.requests[0].headers["Host"]) == (True, "git.example.test")

    @pytest.mark.slow
    def test_every_item_of_a_burst_reaches_the_decider_and_then_it_is_quiet(self, loop, github):
        for number in range(1, 201):
            github.add(number)
        add(loop, "github", "o/r", "--only", "issues", "--interval", "1")
        loop.tick()
        for number in range(201, 301):
            github.add(number, "new")
        assert reading(loop)["signal"] == reading(loop)["signal"]
        seen = ""
        while loop.tick(60).kind == "acted":
            seen += loop.prompt
        assert [number for number in range(201, 301) if f'{{"id": {number}, "title": "Item' not in seen] == []
        assert loop.calls <= 5

    @pytest.mark.usefixtures("sandboxed")
    @pytest.mark.slow
    def test_an_item_that_the_reading_has_no_room_for_starts_a_loop_with_its_whole_text(self, loop, github):
        for number in range(1, 251):
            github.add(number, *(["ready"] if number == 3 else []), body="word " * 500 + "The end.")
        assert 3 not in [item["id"] for item in add(loop, "github", "o/r")["signal"]["issues"]]
        runs = Runs(loop)
        runs.add(
            spec(
                trigger={"type": "issue_created", "detail": "labels: ready"},
                context={"external_sources": ["related_issue"]},
            )
        )
        assert "triggered by issue:3" in loop.tick().detail
        assert runs.all[0].external[0].text.endswith("The end.")

    @pytest.mark.parametrize(
        "limit",
        [
            (
                403,
                {"message": "API rate limit exceeded"},
                {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "4102444800"},
            ),
            (403, {"message": "You have exceeded a secondary rate limit"}, {}),
        ],
    )
    def test_a_rate_limit_keeps_the_last_reading_and_stops_the_requests(self, loop, github, limit):
        github.add(1)
        first = add(loop, "github", "o/r", "--only", "issues")
        github.failure = limit
        assert [reading(loop)["signal"], reading(loop)["signal"], github.statuses] == [first["signal"]] * 2 + [
            [200, 403]
        ]

    def test_errors_are_named(self, loop, github):
        assert "HTTP 404" in add(loop, "github", "o/gone")
        del loop.env["GH_TOKEN"]
        assert "gh auth login" in reading(loop)
        loop.env["PATH"] = os.environ["PATH"]
        assert "not on PATH" in reading(loop)


class TestRecipes:
    @pytest.fixture
    def repo(self, loop):
        return Repo(loop.folder / "my app", {"Makefile": "test:\n\tgrep -q fixed app.txt\n", "app.txt": "fixed\n"})

    def init(self, loop, repo, name, *args, code=0):
        return loop.cli("init", "--recipe", name, "--repo", str(repo.path), *args, code=code).stderr

    @pytest.mark.usefixtures("sandboxed")
    @pytest.mark.slow
    def test_keeping_tests_green_heeds_commits_and_not_the_working_tree(self, loop, repo):
        loop.works("echo fixed > app.txt")
        self.init(loop, repo, "keep-tests-green")
        (repo.path / "app.txt").write_text("half-written\n")
        assert loop.tick().action == "noop"
        repo.commit({"app.txt": "broken\n"})
        assert loop.tick(force=True).action == "start_worker"
        assert (loop.finish("fix-my-app").verify, repo.git("show", "looop/fix-my-app:app.txt")) == ("pass", "fixed")
        assert (loop.tick(3_600).kind, loop.troubles) == ("unchanged", "")

    def test_the_digest_wakes_the_decider_once_a_day_and_commits_do_not(self, loop, repo):
        self.init(loop, repo, "daily-digest")
        loop.ticks(3)
        repo.commit({"more": ""})
        assert (loop.ticks(2, every_s=3_600), loop.calls) == (["acted", "unchanged"], 1)
        loop.tick(20 * 3_600)
        assert all(text in loop.prompt for text in ("Send the daily digest of my-app", "Test: A commit"))

    def test_triage_shows_unlabelled_issues_and_tells_of_failing_ci(self, loop, repo, github):
        assert "--github OWNER/REPO" in self.init(loop, repo, "triage-issues", code=2)
        repo.git("remote", "add", "origin", "git@github.com:o/r.git")
        self.init(loop, repo, "triage-issues")
        github.add(1, "bug")
        github.add(2)
        github.ci("main", "failure")
        loop.ticks(2)
        assert 'send_notification "CI fails on o/r: test"' in loop.journal[0]
        assert ("Item 2" in loop.prompt, "Item 1" in loop.prompt) == (True, False)

    def test_recipes_add_to_what_a_person_has_and_only_once(self, loop, repo):
        mine = (
            "# Mine\nrules:\n  - {name: mine, sensor: my-app-commits, when: signal.never, do: {action: noop}}  # Keep\n"
        )
        loop.write("rules.yaml", mine)
        for name in ("daily-digest", "keep-tests-green", "daily-digest"):
            said = self.init(loop, repo, name)
        assert (
            "is set up" in said,
            loop.read("rules.yaml").startswith(mine),
            loop.read("rules.yaml").count("name:"),
        ) == (True, True, 3)
        assert json.loads(loop.read("looop.json")) == loop.settings | {
            "repos": {"my-app": {"path": str(repo.path), "verify": "make test"}}
        }
        loop.cli("doctor")
