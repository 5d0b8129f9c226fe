"""Workers: from the task to a verified branch, with their questions, messages and claims."""

import os
import signal

import psutil
import pytest

from looop.model.actions import KillWorker, TellWorker
from looop.model.requests import ChangeTask, WorkerRequest
from looop.model.waiting import DAY_S, HOUR_S
from tests.support.loop import is_alive, until

pytestmark = pytest.mark.usefixtures("sandboxed")

FIX = "echo fixed > app.txt"
IS_FIXED = "grep -q fixed app.txt"
ASKS = """case "$prompt" in *"person answers"*) echo "$prompt" > "$out/prompt"; cat draft;;
*) echo "half done" > draft; looop ask "Which colour?" --option red;; esac"""


def supervisor(loop, name="w"):
    return psutil.Process(until(lambda: loop.worker(name).as_json()["pid"]))


def busy(loop, name="w", script="", **fields):
    loop.works(f"{script}\necho ready; sleep 600")
    assert loop.start_worker(name, **fields).kind == "acted"
    until(lambda: "ready" in loop.log(name))
    return supervisor(loop, name)


def test_work_comes_back_as_a_verified_branch_and_the_users_tree_is_untouched(loop):
    repo = loop.repo(IS_FIXED, **{"app.txt": "broken\n", "old.txt": "x", ".gitignore": "junk\n"})
    (repo.path / "app.txt").write_text("my uncommitted edit\n")
    script = f"""{FIX}; git commit -qam "My own commit"; rm old.txt; echo x > junk; echo é > "新 file"; ln -s app.txt link
    echo '{{"cost_usd": 0.4}}'; echo "# Findings" > "$out/report.md"; echo "All done." """
    done = loop.work(script, repo="app")
    assert (done.state, done.verify, done.cost_usd) == ("done", "pass", 0.4), loop.log()
    assert repo.git("log", "--format=%s", "looop/w").splitlines() == ["Do the task.", "My own commit", "A commit"]
    assert repo.git("ls-tree", "-z", "--name-only", "looop/w").split("\0")[:-1] == [
        ".gitignore",
        "app.txt",
        "link",
        "新 file",
    ]
    assert (repo.git("status", "--short"), repo.git("branch", "--show-current")) == ("M app.txt", "main")
    assert loop.read("reports/w/report.md") == "# Findings\n"
    assert all(text in loop.prompt for text in ("Worker w: done, verify: pass", "reports/w/report.md", "All done."))
    assert [(row["kind"], row["id"], row["cost_usd"]) for row in loop.ledger][1] == ("worker", "w", 0.4)
    assert loop.tick().kind == "unchanged"


@pytest.mark.slow
def test_saying_done_proves_nothing_and_the_checks_output_reaches_the_next_decision(loop):
    repo = loop.repo(f"echo 3 tests failed; {IS_FIXED}")
    found = loop.work("touch other; echo Done, tests pass.", repo="app", verify="true")
    assert (found.state, found.verify, repo.branches) == ("failed", "fail", ["looop/w", "main"])
    assert "3 tests failed" in loop.prompt.partition("# Since your last decision")[2]


@pytest.mark.parametrize(("verify", "verdict"), [(IS_FIXED, "pass"), ("true", None), ("false", "fail")])
def test_the_models_verify_can_fail_the_work_but_proves_it_only_if_it_failed_before(loop, verify, verdict):
    loop.repo()
    assert loop.work(FIX, repo="app", verify=verify).verify == verdict


def test_verify_sees_only_what_the_branch_holds(loop):
    loop.repo("test -e ignored", **{".gitignore": "ignored\n"})
    assert loop.work("touch ignored kept", repo="app").verify == "fail"


def test_without_a_repo_it_is_verified_in_its_own_folder(loop):
    assert loop.work("touch made", verify="test -e made").verify == "pass"


@pytest.mark.slow
def test_an_id_used_again_inherits_nothing_and_the_earlier_branch_is_kept(loop):
    repo = loop.repo(IS_FIXED)
    loop.work(f"{FIX}; looop claim lock", repo="app")
    first = repo.git("rev-parse", "looop/w")
    busy(loop)
    loop.request(WorkerRequest(TellWorker(id="w", message="for the second")))
    assert (loop.worker().verify, loop.start_worker().kind) == (None, "refused")
    loop.request(WorkerRequest(KillWorker(id="w")))
    found = loop.work('looop told > "$out/told"; echo other > app.txt', repo="app")
    assert (found.verify, loop.read("reports/w/told"), os.listdir(loop.root / "claims")) == ("fail", "", [])
    assert (repo.git("rev-parse", "looop/w-2"), repo.git("show", "looop/w:app.txt")) == (first, "other")


def test_a_branch_that_the_user_has_checked_out_is_not_moved(loop):
    repo = loop.repo()
    repo.git("checkout", "-qb", "looop/w")
    assert loop.work(FIX, repo="app").progress.branch == "looop/w-2"
    assert repo.git("status", "--short") == ""


def test_a_question_holds_no_process_and_no_money_and_its_answer_resumes_the_work(loop):
    loop.works(ASKS)
    loop.start_worker()
    waiting = loop.finish()
    assert (waiting.state, loop.calls) == ("waiting", 1)
    until(lambda: not is_alive(waiting.progress.supervisor[0]))
    assert loop.tick(30 * DAY_S).kind == "unchanged"
    assert not loop.troubles
    [ask] = loop.json("asks")
    assert (ask["worker"], ask["question"], ask["options"]) == ("w", "Which colour?", ["red"])
    assert loop.json("cost")["reserved_usd"] == 0
    loop.respond("answer", ask["id"], "Teal.")
    assert loop.tick().detail == "task w: scripted is making the change"
    assert loop.finish().progress.last_words == "half done"
    assert all(text in loop.read("reports/w/prompt") for text in ("Do the task.", "Which colour?", "Teal."))
    assert [row["kind"] for row in loop.ledger].count("worker") == 2


@pytest.mark.slow
def test_asking_ends_the_turn_of_a_worker_that_goes_on_regardless(loop):
    assert loop.work('looop ask "Now?"; sleep 600').state == "waiting"


def test_an_answer_waits_for_money_and_is_not_lost(loop):
    ask = loop.work(ASKS).task.ask
    loop.configure(max_daily_usd=1)
    loop.respond("answer", ask, "Teal.")
    assert (loop.ticks(2)[-1], loop.worker().task.state) == ("budget", "queued")
    assert "task w waits" in loop.troubles
    loop.restart()
    loop.configure(max_daily_usd=10)
    loop.tick()
    assert loop.finish().state == "done"


@pytest.mark.slow
def test_a_worker_that_dies_goes_on_frees_its_claims_and_its_question_can_still_be_answered(loop):
    loop.works("looop claim db; echo '{\"cost_usd\": 0.3}'; echo ready; sleep 600")
    loop.start_worker("dies")
    until(lambda: "ready" in loop.log("dies") and loop.worker("dies").cost_usd)
    assert loop.work('looop claim db 2> "$out/why"', "second").state == "failed"
    assert "claimed by worker dies" in loop.read("reports/second/why")
    family = supervisor(loop, "dies").children(recursive=True)
    supervisor(loop, "dies").kill()
    loop.works("true")
    assert loop.finish("dies").state == "done"
    assert "task dies was interrupted (it died), and goes on when it can" in loop.journal
    assert [row["cost_usd"] for row in loop.ledger if row["id"] == "dies"] == [0.3, 0.05]
    until(lambda: not any(is_alive(process.pid) for process in family))

    busy(loop, script="looop claim db && looop ask 'Before the reboot?'").kill()
    loop.restart()
    waiting = loop.finish()
    assert (waiting.state, os.listdir(loop.root / "claims")) == ("waiting", [])
    loop.works("true")
    loop.respond("answer", waiting.task.ask, "Yes.")
    loop.tick()
    assert loop.finish().state == "done"


@pytest.mark.slow
def test_a_claim_can_be_freed_only_by_its_holder_and_is_kept_while_it_waits(loop):
    loop.work("looop claim a && looop claim b && looop unclaim b && looop ask Why")
    found = loop.work("! looop unclaim a && ! looop claim a && looop claim b && looop claim ../../x", "other")
    assert found.state == "done"
    assert os.listdir(loop.root / "claims") == ["a"]
    loop.request(WorkerRequest(KillWorker(id="w")))
    assert (os.listdir(loop.root / "claims"), loop.json("asks")) == ([], [])


def test_a_message_reaches_a_worker_that_looks_and_one_that_does_not(loop):
    loop.works("""case "$prompt" in *second*) echo heard both; exit;; esac
    until looop told | grep -q first; do :; done; echo ready; until [ $(ls ../told | wc -l) = 2 ]; do sleep 0.05; done""")
    loop.start_worker()
    loop.then({"action": "tell_worker", "id": "w", "message": "first"})
    assert loop.tick(force=True).kind == "acted"
    until(lambda: "ready" in loop.log())
    loop.request(WorkerRequest(TellWorker(id="w", message="second")))
    assert loop.finish().progress.last_words == "heard both"


def test_a_kill_keeps_the_work_and_the_decider_does_not_pay_to_hear_of_its_own(loop):
    repo = loop.repo(IS_FIXED)
    family = busy(loop, script=f"{FIX}; setsid sleep 600 &", repo="app").children(recursive=True)
    loop.then({"action": "kill_worker", "id": "w", "reason": "too slow"})
    loop.tick(force=True)
    assert (loop.worker().state, loop.worker().verify, loop.tick().kind) == ("killed", None, "unchanged")
    assert repo.git("show", "looop/w:app.txt") == "fixed"
    assert not any(is_alive(process.pid) for process in family)


def test_its_time_limit_holds_with_no_pulse(loop):
    loop.configure(worker_timeout=0.5)
    loop.works("trap '' TERM; sleep 600")
    loop.cli("worker", "start", "w", "Take your time")
    until(lambda: loop.worker().state == "failed")
    assert "timed out" in loop.worker().detail


def test_a_silent_worker_is_stuck_once_and_a_sleeping_laptop_makes_none_stuck(loop):
    busy(loop, "awake")
    assert loop.tick(8 * HOUR_S).kind == "unchanged"
    assert (loop.worker("awake").state, loop.troubles) == ("running", "")
    loop.configure(worker_stuck_after=0.2)
    busy(loop)
    until(lambda: loop.worker().stuck)
    assert loop.ticks(2) == ["acted", "unchanged"]
    assert "Worker w is stuck" in loop.prompt
    assert ("worker w is stuck" in loop.troubles, len(loop.events("alert"))) == (True, 1)


@pytest.mark.slow
def test_a_flood_with_no_newline_bounds_the_disk_and_the_supervisor(loop):
    flood = "head -c 200000000 /dev/zero | tr '\\0' x; yes $(seq 500) | head -n 5000 >&2"
    held = busy(loop, script=f"{flood}; echo")
    assert sum(path.stat().st_size for path in (loop.root / "workers/w").glob("*.txt")) < 5_000_000
    assert held.memory_info().rss < 30_000_000


@pytest.mark.slow
def test_a_restarted_pulse_adopts_workers_and_down_stops_them_unless_told_not_to(loop):
    loop.works("echo ready; until looop told | grep -q go; do sleep 0.7; done")
    loop.configure(interval="1h")
    loop.cli("up")
    for name in ("kept", "stopped"):
        loop.cli("worker", "start", name, "Wait")
    loop.cli("down", "--keep-workers")
    loop.cli("up")
    assert [each["state"] for each in loop.json("status", code=None)["workers"]] == ["running"] * 2
    loop.cli("worker", "tell", "kept", "go")
    assert "[looop] done" in loop.cli("worker", "log", "kept", "--follow").stdout
    until(lambda: "Worker kept: done" in loop.prompt)
    loop.cli("worker", "restart", "kept")
    loop.cli("down")
    assert {each["id"]: each["state"] for each in loop.json("worker", "list")} == {
        "kept": "queued",
        "stopped": "queued",
    }
    assert loop.json("cost")["reserved_usd"] == 0


def test_a_frozen_supervisor_is_killed_all_the_same(loop, monkeypatch):
    monkeypatch.setattr("looop.tasks.steering.STOP_WITHIN_S", 0.5)
    busy(loop).send_signal(signal.SIGSTOP)
    loop.request(WorkerRequest(KillWorker(id="w")))
    assert loop.worker().state == "killed"


@pytest.mark.parametrize(
    ("settings", "fields", "why"),
    [
        ({"max_workers": 0}, {}, "queued: every seat is taken"),
        ({}, {"repo": "/etc"}, "not a usable name"),
        ({}, {"repo": "x"}, "no repo 'x'"),
    ],
)
def test_a_start_that_cannot_be_is_explained(loop, settings, fields, why):
    loop.works("true")
    loop.configure(**settings)
    assert why in loop.start_worker(**fields).detail
    assert not (loop.root / "workers/w").exists()


@pytest.mark.slow
def test_clean_up_by_age_never_deletes_the_only_copy_of_any_work(loop):
    repo = loop.repo()
    loop.work(f'{FIX}; echo x > "$out/report"; mkdir ro; chmod 0 ro', "on-its-branch", repo="app")
    loop.work("true", "made-nothing")
    loop.work("echo other > app.txt", "branch-deleted", repo="app")
    loop.work(f"{FIX}; git stash -q", "stashed", repo="app")
    loop.work("git init -q inner; touch inner/x", "nested", repo="app")
    loop.work("touch only-here", "no-repo")
    loop.work("touch new", "still-ready", repo="app")
    repo.git("branch", "-D", "looop/branch-deleted")
    loop.request(ChangeTask("drop", "on-its-branch", ""))
    loop.tick(6 * DAY_S)
    assert len(os.listdir(loop.root / "workers")) == 7
    loop.tick(2 * DAY_S)
    assert " ".join(sorted(os.listdir(loop.root / "workers"))) == "branch-deleted nested no-repo stashed still-ready"
    assert loop.read("reports/on-its-branch/report") == "x\n"
