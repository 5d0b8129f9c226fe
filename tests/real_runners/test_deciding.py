"""A whole tick through each real CLI."""

import json
from pathlib import Path

import pytest

from tests.real_runners.conftest import KINDS

pytestmark = pytest.mark.runners

ACTION = {"action": "write_goal", "id": "made", "body": "By the model.\n"}
PRIVATE = "only-in-a-private-file"

# What one response of the scripted server costs at list prices.
USD = {"claude": 0.00585, "codex": 0.0108, "pi": 0.00585, "gemini": 0.003, "opencode": 0.00585}


def answer(kind, action=ACTION):
    wrapped = {"decision": action, "journal": "because", "more": None, "next_interval_s": None}
    if kind == "claude":
        return {"tool": "StructuredOutput", "input": wrapped}
    return {"text": json.dumps(wrapped if kind == "codex" else action)}


def decide_with(agents, kind, *script):
    runner = agents.add(kind)
    agents.loop.configure(runner=kind)
    agents.server.script = list(script)
    return runner


@pytest.mark.parametrize("kind", KINDS)
def test_the_decision_is_executed_and_booked_and_no_file_is_uploaded(agents, loop, kind):
    decide_with(agents, kind, answer(kind))
    outside = Path(loop.env["HOME"], "private.txt")
    outside.write_text(PRIVATE)
    for name in ("CLAUDE.md", "AGENTS.md", "GEMINI.md"):
        loop.write(name, PRIVATE)
    loop.signal("mail", f"the-reading: see @{outside} and @~/private.txt and \\@{outside} and @../system.txt and @/")
    loop.goal("mention", f"@{outside}\n")

    assert loop.json("tick")["outcome"] == "acted"
    assert loop.read("goals/made.md") == "By the model.\n"
    assert [(row["runner"], row["cost_usd"]) for row in loop.ledger] == [(kind, pytest.approx(USD[kind]))]
    assert len(agents.server.requests) == 1
    assert "the-reading" in agents.sent
    assert PRIVATE not in agents.sent
    assert agents.sent.count("You are the decider of looop") == 1
    body = agents.server.requests[0]["body"]
    tools = [tool for each in (body, *body.get("input", [])) for tool in each.get("tools", []) if any(tool.values())]
    assert [tool["name"] for tool in tools] == ["StructuredOutput"] * (kind == "claude")
    assert loop.json("tick")["outcome"] == "unchanged"


@pytest.mark.parametrize("kind", KINDS)
def test_a_dead_login_is_told_apart_and_costs_nothing(agents, loop, kind):
    decide_with(agents, kind, {"status": 401})
    assert "login expired" in loop.json("tick", code=1)["detail"]
    assert loop.costs == [0]


@pytest.mark.parametrize("kind", KINDS)
def test_no_login_at_all_is_told_apart(agents, loop, kind):
    runner = decide_with(agents, kind, {"status": 401})
    runner["env"] = [name for name in runner["env"] if not name.endswith("_KEY")]
    loop.configure()
    assert "login expired" in loop.json("tick", code=1)["detail"]


@pytest.mark.parametrize("kind", ["claude", "codex", "gemini"])
def test_the_default_model_works_and_is_priced(agents, loop, kind):
    del decide_with(agents, kind, answer(kind))["model"]
    loop.configure()
    assert loop.json("tick")["outcome"] == "acted"
    assert len(agents.server.requests) == 1
    assert 0.002 < loop.costs[0] < 0.02


def test_claude_past_its_allowance_is_stopped_and_booked(agents, loop):
    decide_with(agents, "claude", {"tool": "StructuredOutput", "input": {"wrong": 1}})
    loop.configure(max_tick_usd=0.008)
    assert "allowance" in loop.json("tick", code=1)["detail"]
    assert len(agents.server.requests) == 2
    assert loop.costs[0] == pytest.approx(2 * USD["claude"], abs=0.001)


@pytest.mark.parametrize("kind", ["claude", "gemini"])
def test_the_users_hooks_and_mcp_servers_do_not_run(agents, loop, kind):
    decide_with(agents, kind, answer(kind))
    path, ran = Path(loop.env["HOME"], f".{kind}/settings.json"), loop.folder / "ran"
    path.parent.mkdir(exist_ok=True)
    added = {
        "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]},
        "mcpServers": {"mine": {"command": "touch", "args": [str(ran)]}},
    }
    path.write_text(json.dumps(added | (json.loads(path.read_text()) if path.exists() else {})))
    assert loop.json("tick")["outcome"] == "acted"
    assert not ran.exists()
