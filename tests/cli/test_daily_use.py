"""watch, the service, MCP, and coming from the original looop."""

import asyncio
import json
import os
import plistlib
import shutil
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from tests.support.loop import is_alive, shell, until
from tests.support.machine import lacks


def test_watch_shows_it_all_as_text(loop):
    loop.then({"action": "ask_human", "question": "[bold]Which\x1b[2J?"})
    loop.cli("tick")
    screen = loop.cli("watch").stdout
    assert all(
        part in screen
        for part in ("in trouble", "$0.01 of $10.00", "Waiting for you", "[bold]Which\\x1b[2J?", "ask_human")
    )


def test_the_pulse_and_the_quick_commands_load_no_extra():
    program = "import sys, looop.cli.app, looop.cli.status, looop.cli.journal, looop.cli.cost, looop.cli.running, looop.pulse.pulse; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"starlette", "uvicorn", "jinja2", "mcp", "temporalio", "apprise", "httpx"} & set(loaded)


@pytest.mark.slow
def test_an_agent_can_look_and_write_goals_but_not_approve(loop):
    loop.then(shell("touch ran", journal="to see"))
    ask = loop.tick().ask
    loop.restart()

    async def talk():
        async with Client(StdioServerParameters(command="looop", args=["mcp"], env=loop.env)) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            calls = [("status", {}), ("journal", {"lines": 1}), ("cost", {}), ("why", {"snapshot": 1}), ("asks", {})]
            calls += [("write_goal", {"id": "ship", "body": "Ship it."}), ("read_goal", {"id": "ship"})]
            calls += [("write_goal", {"id": "../PLAYBOOK", "body": "x"}), ("approve", {"id": ask})]
            return names, [await client.call_tool(*call) for call in calls]

    names, (*results, escape, approval) = asyncio.run(talk())
    status, journal, cost, why, asks, _, goal = (result.structured_content for result in results)
    assert " ".join(names) == "status journal cost why asks inbox tasks read_task add_task goals read_goal write_goal"
    assert (status, cost, asks["asks"]) == (loop.json("status", code=1), loop.json("cost"), loop.json("asks"))
    assert (journal["moves"][0]["snapshot"], "to see" in why["text"], goal["body"]) == ("000001", True, "Ship it.")
    assert "created goals/ship.md — by your agent, through MCP" in loop.journal
    assert (escape.is_error, "not a usable name" in escape.content[0].text, approval.is_error) == (True, True, True)


@pytest.mark.slow
@pytest.mark.usefixtures("sandboxed")
def test_an_agent_can_add_and_read_tasks(loop):
    loop.works("echo Looked.")

    async def talk():
        async with Client(StdioServerParameters(command="looop", args=["mcp"], env=loop.env)) as client:
            calls = [("add_task", {"prompt": "Look.", "id": "w"}), ("tasks", {}), ("read_task", {"id": "w"})]
            return [(await client.call_tool(*call)).structured_content for call in calls]

    _, listed, read = asyncio.run(talk())
    assert ([each["id"] for each in listed["tasks"]], read["prompt"], read["source"]) == (["w"], "Look.", "decider")
    assert "added task w — by your agent, through MCP" in loop.journal


class TestService:
    @pytest.fixture(autouse=True)
    def _odd_place(self, loop):
        loop.root = loop.root.rename(loop.folder / '100% "my" $profile')
        tools = loop.write("tools/systemctl", f'#!/bin/sh\necho "$@" >> "{loop.folder}/told"\n', 0o755).parent
        loop.env |= {
            "LOOOP_DATA_DIR": str(loop.root),
            "PATH": f"{tools}:{loop.env['PATH']}",
            "MY_KEY": "a-private-value",
        }
        loop.runner["env"] = ["MY_KEY"]
        loop.configure()

    @pytest.mark.skipif(sys.platform != "linux", reason="systemd")
    def test_the_unit_is_sound_takes_over_from_a_running_pulse_and_holds_no_key(self, loop):
        if not (analyze := shutil.which("systemd-analyze", path=os.defpath)):
            lacks("systemd is not installed")
        pulse = loop.pulse()
        assert "does not have MY_KEY" in loop.cli("service", "install").stderr
        [unit] = loop.folder.glob("home/.config/systemd/user/*.service")
        env = {"XDG_RUNTIME_DIR": str(loop.script), "HOME": loop.env["HOME"]}
        checked = subprocess.run([analyze, "--user", "verify", unit], capture_output=True, text=True, env=env)
        assert (checked.returncode, unit.name in checked.stderr, pulse.poll()) == (0, False, 0), checked.stderr
        assert ("KillMode=process" in unit.read_text(), "a-private-value" in unit.read_text()) == (True, False)
        assert unit.read_text() == loop.cli("service", "print").stdout
        loop.cli("service", "uninstall")
        verbs = [line.split()[1] for line in (loop.folder / "told").read_text().splitlines()]
        assert (verbs, unit.exists()) == (["daemon-reload", "enable", "restart", "disable"], False)

    @pytest.mark.usefixtures("sandboxed")
    def test_started_as_its_manager_would_it_has_its_keys_and_workers_outlive_it(self, loop):
        job = plistlib.loads(loop.cli("service", "print", "--for", "launchd").stdout.encode())
        (keys := loop.folder / "home/.config/looop").mkdir(parents=True)
        (keys / "service.env").write_text("MY_KEY=from-the-file\n")
        loop.works('echo "$MY_KEY" | wc -c; sleep 60')
        loop.then({"action": "start_worker", "id": "w", "prompt": "Work."})
        with subprocess.Popen(
            job["ProgramArguments"], env={"HOME": loop.env["HOME"], **job["EnvironmentVariables"]}
        ) as pulse:
            until(lambda: "  14\n" in loop.log())
            pulse.terminate()
        assert (pulse.returncode, job["AbandonProcessGroup"], is_alive(loop.worker().progress.supervisor[0])) == (
            0,
            True,
            True,
        )


class TestTheOriginal:
    OLD = {  # noqa: RUF012
        "default": "pi",
        "runners": {
            "pi": {
                "tick": "pi -p --model some/model 'Go'",
                "interactive": 'claude "$(cat {{prompt_file}})"',
                "resume": "pi -s",
            },
            "mine": {"tick": './decide | "$LOOOP_BIN" _ fmt', "interactive": "./chat {{prompt_file}}"},
        },
        "interval": 120,
        "busy_interval": 10,
        "session_ttl": 3_600,
        "max_daily_usd": 0,
    }

    def test_its_files_stay_and_its_settings_are_converted_once(self, loop):
        kept = {
            "looop.json": json.dumps(self.OLD),
            "journal.md": "- 2026-01-01 10:00 did a thing\n",
            "goals/a.md": "See snapshots/",
        }
        kept["cost.jsonl"] = (
            '{"ts": "2026-01-01T10:00:00Z", "kind": "tick", "id": "x", "runner": "pi", "cost_usd": 1.5}\n'
        )
        for name, text in (kept | {"snapshots/today.json": "{}", ".lock/pid": "99999999"}).items():
            loop.write(name, text)
        assert "`looop init` converts them" in loop.cli("tick", code=2).stderr
        said = loop.cli("init").stderr
        assert json.loads(loop.read("looop.json")) == {
            "runner": "pi",
            "worker_runner": "pi-worker",
            "runners": {
                "pi": {"kind": "pi", "model": "some/model"},
                "pi-worker": {"kind": "claude"},
                "mine": {"kind": "command", "tick": "./decide"},
            },
            "interval": 120,
            "worker_retention": 3_600,
            "max_daily_usd": None,
        }
        assert all(
            part in said
            for part in ("busy_interval", "pi.resume", "mine.interactive", "no cap", "goals/a.md", "snapshots")
        )
        assert {name: loop.read(name.replace("looop.json", "original/looop.json")) for name in kept} == kept
        assert ("converted" in loop.cli("init").stderr, loop.json("cost")["total_usd"]) == (False, 1.5)

    def test_config_json_gets_a_cap_and_then_runs(self, loop):
        (loop.root / "looop.json").unlink()
        loop.write(
            "config.json", json.dumps({"tick_command": loop.runner["tick"], "worker_command": "./work {{prompt_file}}"})
        )
        assert "it is now $10.00" in loop.cli("init").stderr
        assert json.loads(loop.read("looop.json"))["runners"]["original"]["worker"] == "./work /dev/stdin"
        assert loop.tick().kind == "acted"

    def test_nothing_is_touched_while_its_pulse_runs(self, loop):
        with subprocess.Popen(["sleep", "60"]) as theirs:
            loop.write("looop.json", json.dumps(self.OLD))
            loop.write(".lock/pid", f"{theirs.pid}\n")
            before = sorted(loop.root.rglob("*"))
            assert "is running" in loop.cli("init", code=1).stderr
            loop.cli("pulse", code=2)
            assert (sorted(loop.root.rglob("*")), theirs.poll()) == (before, None)
            theirs.kill()
