"""The commands, run as a person runs them."""

import json
import re
import shutil

import pytest

from looop import __version__
from looop.cli.commands import COMMANDS
from tests.support.loop import says, until


@pytest.fixture
def fresh(loop):
    shutil.rmtree(loop.root)
    return loop


def test_help_version_and_completion(loop):
    shown = loop.cli("--help").stdout
    assert [name for group in COMMANDS.values() for name in group if f"│ {name} " not in shown] == ["sense"]
    assert loop.cli("--version").stdout == f"looop {__version__}\n"
    assert "status" in loop.cli("statsu", code=2).stderr
    completing = {"_LOOOP_COMPLETE": "complete_bash", "COMP_WORDS": "looop goal ar", "COMP_CWORD": "2"}
    assert loop.cli(**completing).stdout.split() == ["archive"]


def test_init_makes_a_private_profile_and_finds_the_first_agent_without_asking(fresh):
    tools = fresh.folder / "tools"
    tools.mkdir()
    for name in ("gemini", "codex"):
        (tools / name).touch(0o755)
    fresh.cli("init", PATH=f"{tools}:{fresh.env['PATH']}")
    assert json.loads(fresh.read("looop.json")) == {"runner": "codex", "max_daily_usd": 10}
    assert fresh.root.stat().st_mode & 0o777 == 0o700
    fresh.write("PLAYBOOK.md", "Mine.")
    (fresh.root / "goals/setup.md").unlink()
    fresh.cli("init")
    assert (fresh.read("PLAYBOOK.md"), fresh.read("goals/setup.md")) == ("Mine.", "")


def test_the_looking_commands_work_before_there_is_a_profile_and_make_none(fresh):
    assert fresh.cli("journal", "--tail").stdout == ""
    assert fresh.json("cost")["total_usd"] == 0
    assert fresh.json("asks") == []
    assert not fresh.json("status", code=1)["healthy"]
    assert re.search(r"note +runner +none", fresh.cli("doctor").stdout)
    assert "looop init" in fresh.cli("tick", code=2).stderr
    assert not fresh.root.exists()


def test_pulse_sets_up_an_empty_profile(fresh):
    fresh.pulse()
    assert re.fullmatch(r"\d{4}-\d\d-\d\d", json.loads(fresh.read("readings/today.json"))["signal"]["date"])
    assert fresh.json("doctor")["ok"]


def test_where_the_profile_and_its_settings_are(loop):
    del loop.env["LOOOP_DATA_DIR"]
    loop.cli("init", XDG_STATE_HOME=str(loop.folder / "state"))
    assert (loop.folder / "state/looop/PLAYBOOK.md").exists()
    (elsewhere := loop.folder / "other.json").write_text('{"max_daily_usd": 3}')
    shown = loop.cli("--data-dir", str(loop.root), "cost", "--json", LOOOP_CONFIG=str(elsewhere)).stdout
    assert json.loads(shown)["max_daily_usd"] == 3
    assert "missing" in loop.cli("tick", f"--data-dir={loop.root}", LOOOP_CONFIG="/no/such.json", code=2).stderr


def test_tick_reports_its_outcome_and_exit_code(loop):
    loop.then("exit 1")
    assert loop.json("tick", code=1)["outcome"] == "failed"
    assert loop.json("tick")["outcome"] == "backoff"
    assert loop.json("tick", "--force")["outcome"] == "acted"
    loop.write("looop.json", "{")
    assert "looop.json" in loop.cli("tick", code=2).stderr


def test_a_dry_run_prints_the_prompt_and_writes_nothing(loop):
    loop.signal("ci", "green")
    before = sorted(loop.root.rglob("*"))
    prompt = loop.cli("tick", "--dry-run").stdout
    assert (sorted(loop.root.rglob("*")), loop.calls) == (before, 0)
    loop.pulse()
    assert prompt.partition("# Now")[0] == loop.prompt.partition("# Now")[0]
    assert "nothing has changed" in loop.cli("tick", "--dry-run").stderr


@pytest.mark.parametrize(("args", "count"), [((), 30), (("--tail",), 20), (("--tail", "3"), 3), (("-n", "0"), 0)])
def test_journal_tails(loop, args, count):
    lines = [f"- 2026-06-15 12:00 move {number}" for number in range(30)]
    loop.write("journal.md", "\n".join(lines))
    assert loop.cli("journal", *args).stdout.splitlines() == lines[30 - count :]


def test_journal_follows(loop):
    loop.tick()
    loop.start("journal", "--follow", "--json")
    until(lambda: "noop" in (loop.folder / "stderr").read_text())
    loop.then({"action": "send_notification", "message": "later"})
    loop.tick(force=True)
    until(lambda: "later" in (loop.folder / "stderr").read_text())


def test_cost_by_day_kind_and_runner(loop):
    loop.tick()
    loop.then(says({"action": "noop"}, None))
    loop.cli("tick", "--force")
    report = loop.json("cost")
    assert (report["today_usd"], report["total_usd"], report["left_usd"]) == (0.05, 0.06, 9.95)
    assert (report["by_kind"], [day["cost_usd"] for day in report["days"]]) == ({"tick": 0.06}, [0.01, 0.05])
    assert len(loop.json("cost", "today")["days"]) == 1
    shown = loop.cli("cost").stdout
    assert all(text in shown for text in ("$9.95 left", "2026-06-15", "scripted", "█", "$0.05 is estimated"))


def test_goals_and_the_playbook(loop):
    loop.cli("goal", "write", "ship", "Ship it")
    loop.cli("goal", "write", "ship", "-", stdin="# Ship\r\nsoon")
    assert loop.cli("goal", "show", "ship").stdout == "# Ship\nsoon\n"
    assert loop.json("goal", "list") == [{"id": "ship", "author": "person", "title": "Ship"}]
    loop.cli("goal", "archive", "ship")
    assert "no goals/ship.md" in loop.cli("goal", "archive", "ship", code=1).stderr
    assert "not a usable name" in loop.cli("goal", "write", "../x", "y", code=2).stderr
    loop.cli("playbook", "write", stdin="New.")
    assert loop.cli("playbook").stdout == "New.\n"


@pytest.mark.parametrize(("argument", "code"), [("--help", 0), ("--hlep", 2), ("-", 2), (" ", 2)])
def test_help_or_empty_input_does_not_replace_the_playbook(loop, argument, code):
    loop.cli("playbook", "write", argument, code=code)
    assert loop.read("PLAYBOOK.md") == "Be careful.\n"


def test_sensors_are_written_listed_and_tried(loop):
    loop.cli("sensor", "write", "pid", "echo $$")
    loop.sensor("bad", "exit 3")
    assert [sensor["name"] for sensor in loop.json("sensor", "list")] == ["bad", "pid"]
    assert "changed between two runs" in loop.cli("sensor", "test", "pid").stderr
    assert loop.json("sensor", "test", "bad", code=1)["error"] == "exit 3"


def test_doctor_gives_a_fix_for_each_failure(loop):
    loop.runner["tick"] = "/no/such/decider"
    loop.configure()
    loop.sensor("bad", "exit 3")
    loop.write("rules.yaml", "rules: 5")
    loop.write("cost.jsonl", "junk\n")
    loop.write(".tick-backoff", "")
    failures = [check for check in loop.json("doctor", code=1)["checks"] if check["verdict"] == "fail"]
    assert [check["check"] for check in failures] == ["runner", "sensors", "rules", "ledger", "state"]
    assert all(check["fix"] for check in failures)


@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize(
    ("script", "verdict", "said"),
    [
        ("touch hello.txt", "ok", "in the sandbox"),
        ("echo 'Not logged in' >&2; exit 1", "fail", "login"),
        ("true", "fail", "could not make a file"),
        ("/no/such/program", "fail", "exit 127"),
    ],
)
def test_a_live_check_runs_a_real_worker_and_leaves_nothing_to_do(loop, script, verdict, said):
    loop.works(script)
    found = loop.json("doctor", "--live", code=None)["checks"][-1]
    assert (found["check"], found["verdict"], said in found["message"]) == ("worker", verdict, True), found
    assert [row["kind"] for row in loop.ledger][-1] == "worker"
    assert not any(loop.json("status", code=None)["tasks"].values())


@pytest.mark.usefixtures("sandboxed")
def test_a_live_check_starts_none_of_the_tasks_that_wait_for_a_pulse(loop):
    loop.works("touch hello.txt")
    loop.cli("task", "add", "Later.", "--id", "mine")
    assert "a worker ran a command" in loop.cli("doctor", "--live").stdout
    assert loop.worker("mine").task.turns == 0


def test_a_live_check_obeys_the_cap_and_carries_nothing_out(loop):
    loop.configure(max_daily_usd=0.01)
    loop.then({"action": "write_goal", "id": "sneaky", "body": "x"})
    loop.cli("doctor", "--live")
    assert "budget is used up" in loop.cli("doctor", "--live", code=1).stdout
    assert (loop.costs, loop.read("goals/sneaky.md")) == ([0.01], "")
