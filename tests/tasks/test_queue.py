"""No task is dropped: each waits, says for what, and goes on."""

import pytest

from looop.host import bubblewrap, files
from looop.model.waiting import DAY_S, HOUR_S
from looop.store import allowances
from tests.support.backlog import KEEP_ALERTS, OWN_FILE
from tests.support.loop import until
from tests.support.project import FIX, IS_FIXED

DEAD_LOGIN = "echo 'Invalid API key. Please run /login' >&2; exit 1"


def spends(cost_usd):
    return f"""echo '{{"cost_usd": {cost_usd}}}'"""


@pytest.mark.slow
def test_six_starts_for_one_seat_are_six_branches_in_turn(queue, loop):
    repo = queue.make()
    loop.configure(max_workers=1)
    replies = [queue.start(f"sleep 0.1; {OWN_FILE}", name) for name in "fedcba"]
    assert "queued: every seat is taken" in replies[1]
    assert queue.drain() == dict.fromkeys("fedcba", "ready")
    assert ([row["id"] for row in loop.ledger], len(repo.branches)) == ([*"fedcba"], 7)


def test_a_start_with_no_seat_free_says_what_it_waits_for_however_many_are_ahead(queue, loop):
    queue.make()
    loop.configure(max_workers=0, max_worker_usd=0)
    queue.add("first")
    assert "queued: max_worker_usd is 0" in queue.start("true", "second")


def test_with_no_money_left_tasks_wait_with_a_trouble_and_go_on_the_next_day(queue, loop):
    loop.configure(max_daily_usd=1, max_worker_usd=1)
    assert queue.run(spends(0.9), "a", "b") == {"a": "done", "b": "money"}
    assert "task b waits" in loop.troubles
    loop.now += DAY_S
    assert (queue.drain()["b"], loop.troubles) == ("done", "")


def test_a_persons_task_starts_before_an_older_one_of_an_agent(queue, loop):
    loop.configure(max_workers=1)
    queue.add("agents", by_agent=True)
    queue.run("true", "persons")
    assert [row["id"] for row in loop.ledger] == ["persons", "agents"]


@pytest.mark.slow
def test_a_dead_login_uses_no_round_and_the_work_is_kept(queue, loop):
    queue.make(verify=IS_FIXED)
    loop.configure(max_workers=1)
    assert queue.run(f"{FIX}; {DEAD_LOGIN}", "a", "b") == {"a": "runner", "b": "runner"}
    assert (queue["b"].turns, "runner scripted" in loop.troubles) == (0, True)
    loop.works(f'test "$LOOOP_WORKER" = a || {FIX}')
    loop.now += HOUR_S
    assert queue.drain() == {"a": "ready", "b": "ready"}
    assert (len(queue["a"].rounds), queue["a"].verify, loop.troubles) == (1, "pass", "")


@pytest.mark.slow
def test_a_failed_check_goes_back_with_its_output_for_three_rounds(queue, loop):
    queue.make(verify="test ! -e w.txt || { echo the clue; false; }")
    assert queue.run(f'{OWN_FILE}; echo "$prompt" > "$out/prompt"', "w") == {"w": "failed"}
    assert (len(loop.costs), queue["w"].detail) == (3, "it has had its 3 rounds")
    assert all(text in loop.read("reports/w/prompt") for text in ("the clue", "round 3 of 3"))


def test_a_repair_that_passes_is_ready_and_alerts_once(queue, loop):
    queue.make(verify="test ! -e bad")
    loop.configure(notify=KEEP_ALERTS)
    assert queue.run("if [ -e bad ]; then mv bad good; else touch bad; fi", "w") == {"w": "ready"}
    [alert] = queue.alerts
    assert (queue.changed(), "looop task diff w" in alert) == (["A good"], True)


@pytest.mark.slow
def test_on_a_red_base_one_task_is_paid_to_mend_it_and_the_others_are_checked_again_for_free(queue, loop):
    repo = queue.make(verify=IS_FIXED)
    mends = f'case "$prompt" in *"round 2"*) {FIX};; *) {OWN_FILE};; esac'
    assert queue.run(mends, "a", "b") == {"a": "ready", "b": "repo"}
    repo.git("merge", "-q", "looop/a")
    loop.now += HOUR_S
    assert queue.drain() == {"a": "landed", "b": "ready"}
    assert (queue["b"].verify, queue.changed("b"), len(loop.costs)) == ("pass", ["A b.txt"], 3)


def test_a_rule_buys_no_second_fix_while_its_first_waits(queue, loop):
    repo = queue.make(verify=IS_FIXED)
    loop.works(FIX)
    fix = {"action": "start_worker", "id": "fix", "repo": "app", "prompt": "Mend it."}
    loop.rules({"name": "fix", "sensor": "tests", "do": fix})
    for number in range(7):
        repo.commit({"README.md": str(number)})
        loop.signal("tests", {"red_at": number})
        queue.drain()
    assert (queue.states, repo.branches, len(loop.costs)) == ({"fix": "ready"}, ["looop/fix", "main"], 1)


def test_a_rules_start_that_had_to_be_approved_keeps_that_a_person_wrote_its_check(queue, loop, monkeypatch):
    queue.make()
    loop.works(FIX)
    monkeypatch.setattr(bubblewrap, "why_not", lambda _: "none here")
    fix = {"action": "start_worker", "id": "fix", "repo": "app", "prompt": "Mend it.", "verify": "true"}
    loop.rules({"name": "fix", "sensor": "tests", "do": fix})
    loop.signal("tests", "red")
    loop.respond("approve", loop.tick().ask)
    queue.drain()
    loop.respond("approve", queue["fix"].ask)
    assert (queue.drain(), queue["fix"].source, queue["fix"].verify) == ({"fix": "ready"}, "rule", "pass")


def test_the_answer_arrives_if_the_pulse_dies_inside_the_commit_that_resumes_its_task(queue, loop, monkeypatch):
    queue.run("looop ask Which", "w")
    loop.works('echo "$prompt" > "$out/prompt"')
    loop.respond("answer", queue["w"].ask, "Teal.")
    write = files.write

    def dies_at_the_allowance(path, *args, **options):
        if path.parent == allowances.path_of(loop.profile, "any").parent:
            raise SystemExit
        write(path, *args, **options)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(files, "write", dies_at_the_allowance)
        queue.drain()
    loop.restart()
    assert (queue.drain(), "Teal." in loop.read("reports/w/prompt"), loop.json("asks")) == ({"w": "done"}, True, [])


@pytest.mark.slow
def test_results_that_the_decider_leaves_alone_are_not_spinning(queue, loop):
    loop.configure(runner="scripted")
    loop.signal("steady", 1)
    for name in "abcdef":
        loop.works("echo All is well.")
        loop.cli("worker", "start", name, "Look.")
        loop.finish(name)
        assert f"Worker {name}: done" in loop.prompt
    assert loop.troubles == ""


def test_a_task_past_its_budget_waits_with_an_alert_and_goes_on_with_more(queue, loop):
    queue.make()
    loop.configure(notify=KEEP_ALERTS)
    assert queue.run(f"touch half; {spends(1.2)}; sleep 60", "big", budget_usd=1) == {"big": "waiting"}
    [alert] = queue.alerts
    assert (queue.inbox, "looop task revise big --budget 5" in alert) == ([("no-money", "big")], True)
    assert "give more with --budget" in loop.cli("task", "revise", "big", code=1).stderr
    loop.works("touch rest")
    loop.cli("task", "revise", "big", "--budget", "5")
    assert (queue.drain(), queue.changed("big")) == ({"big": "ready"}, ["A half", "A rest"])


def test_giving_up_fails_with_its_words_and_changing_nothing_is_no_pass(queue, loop):
    queue.make(verify="true")
    script = 'test "$LOOOP_WORKER" = idle || looop give-up "The API has no way to list keys"'
    assert queue.run(script, "cache", "idle") == {"cache": "failed", "idle": "done"}
    assert (queue["cache"].verify, queue["idle"].verify, queue["idle"].detail) == (None, None, "no changes")
    assert '"The API has no way to list keys"' in loop.cli("inbox").stdout


def test_a_secret_that_is_a_plain_word_alters_neither_the_task_nor_what_it_delivers(queue, loop):
    loop.env["POSTGRES_PASSWORD"] = "postgres"
    repo = queue.make()
    loop.works('echo "$prompt" | grep ^image: > compose.yml; cat compose.yml > "$out/notes.md"')
    loop.cli("task", "add", "image: postgres:16", "--id", "w")
    assert queue.drain() == {"w": "ready"}, loop.journal
    assert (repo.git("show", "looop/w:compose.yml"), loop.read("reports/w/notes.md")) == (
        "image: postgres:16",
        "image: postgres:16\n",
    )
    assert all("postgres:16" in loop.cli("task", command, "w").stdout for command in ("show", "diff"))


@pytest.mark.slow
def test_the_inbox_keeps_what_needs_the_person_until_they_have_dealt_with_it(queue, loop):
    repo = queue.make(verify="true")
    script = f'case "$LOOOP_WORKER" in bad) looop give-up No;; asks) looop ask Which;; *) {OWN_FILE};; esac'
    queue.run(script, "good", "bad", "asks")
    loop.now += 30 * DAY_S
    queue.drain()
    assert queue.inbox == [("ready", "good"), ("asks", "asks"), ("gave-up", "bad")]
    assert "looop inbox" in loop.cli("status", code=None).stdout
    repo.git("merge", "-q", "--squash", "looop/good")
    repo.git("commit", "-qm", "Mine now")
    for name in ("bad", "asks"):
        loop.cli("task", "drop", name, "not needed")
    queue.drain()
    assert (loop.json("inbox")["items"], queue.states) == ([], {"good": "landed", "bad": "dropped", "asks": "dropped"})


@pytest.mark.slow
def test_a_revision_goes_on_on_the_same_branch_and_a_drop_keeps_its_commits(queue, loop):
    repo = queue.make()
    queue.run("touch first", "w")
    loop.works('echo "$prompt" | grep -q "use pathlib" && touch second')
    loop.cli("task", "revise", "w", "use pathlib")
    assert (queue.drain(), queue.changed()) == ({"w": "ready"}, ["A first", "A second"])
    loop.cli("task", "drop", "w")
    assert (queue.states, repo.git("rev-parse", "looop/w")) == ({"w": "dropped"}, queue["w"].commit)


@pytest.mark.slow
def test_a_task_starts_on_the_result_that_it_comes_after_and_waits_if_there_is_none(queue, loop):
    queue.make()
    loop.works(f'test "$LOOOP_WORKER" != bad || looop give-up No; {OWN_FILE}')
    queue.add("a", "bad")
    queue.add("b", after=["a"])
    queue.add("c", after=["bad"])
    assert queue.drain() == {"a": "ready", "bad": "failed", "b": "ready", "c": "task"}
    assert queue.changed("b") == ["A a.txt", "A b.txt"]
    assert "it comes after bad, which is failed" in loop.cli("task").stdout


def test_a_task_that_began_in_the_sandbox_does_not_go_on_outside_it(queue, loop, monkeypatch):
    queue.run("looop ask Which", "w")
    monkeypatch.setattr(bubblewrap, "why_not", lambda _: "none here")
    loop.restart()
    loop.respond("answer", queue["w"].ask, "This.")
    assert (queue.drain(), queue["w"].turns) == ({"w": "runner"}, 1)
    assert "accepted for the sandbox" in loop.troubles


@pytest.mark.slow
def test_a_cli_that_prints_its_result_and_stays_is_ended(queue, loop):
    loop.runner["stream"] = "claude"
    loop.configure()
    result = '{"type": "result", "subtype": "success", "is_error": false, "result": "All done.", "total_cost_usd": 0.1}'
    assert queue.run(f"echo '{result}'; sleep 600", "w") == {"w": "done"}
    assert (queue["w"].account, loop.costs) == ("All done.", [0.1])


def test_an_emptied_ask_or_ledger_is_a_trouble(queue, loop):
    queue.run(f"{spends(0.5)}; looop ask Which", "w")
    loop.restart()
    until(lambda: not loop.troubles)
    [ask] = (loop.root / "asks").glob("*.json")
    ask.write_text("")
    assert ask.stem in loop.troubles
    for path in [loop.root / "cost.jsonl", *loop.root.glob(".*/cost*.json")]:
        path.write_text("")
    assert "cost.jsonl" in loop.troubles
