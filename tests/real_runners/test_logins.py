"""The ways in which people log in and set up each real CLI, and what each is booked for."""

import base64
import json
import time

import pytest

from tests.real_runners.conftest import KEY
from tests.real_runners.test_deciding import USD, answer
from tests.real_runners.test_working import runs, worker_costs

pytestmark = [pytest.mark.runners, pytest.mark.usefixtures("sandboxed")]

NOTHING = {"action": "noop", "reason": "Asked to."}
DONE = {"text": "Done."}
SUBSCRIPTIONS = {"claude": ".claude/.credentials.json", "codex": ".codex/auth.json"}


def chatgpt_token(number):
    """The first one has expired."""
    account = {"chatgpt_account_id": "account", "chatgpt_plan_type": "plus"}
    claims = {"exp": 4_000_000_000 if number else 1, "https://api.openai.com/auth": account, "number": number}
    parts = (
        base64.urlsafe_b64encode(json.dumps(each).encode()).decode().rstrip("=") for each in ({"alg": "none"}, claims)
    )
    return ".".join([*parts, "signature"])


def as_worker(agents, kind, files, *script, **runner):
    """With no key in the environment."""
    loop, added = agents.loop, agents.add(kind)
    for name in [name for name in added["env"] if name.endswith("_API_KEY")]:
        added["env"].remove(name)
        del loop.env[name]
    added |= runner
    for name, content in files.items():
        loop.home_file(name, content if isinstance(content, str) else json.dumps(content))
    loop.configure(worker_runner=kind)
    agents.server.script = list(script)


def subscribed(agents, kind, *script):
    """Its access token has expired."""
    if kind == "claude":
        agents.server.access_token = lambda number: f"sk-ant-oat01-access-{number}"
        tokens = {"accessToken": agents.server.access_token(0), "refreshToken": "refresh-0", "expiresAt": 1}
        login = {"claudeAiOauth": tokens | {"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}}
    else:
        agents.server.access_token = chatgpt_token
        tokens = {"id_token": chatgpt_token(0), "access_token": chatgpt_token(0), "refresh_token": "refresh-0"}
        login = {"auth_mode": "chatgpt", "tokens": tokens | {"account_id": "account"}}
        login["last_refresh"] = "2020-01-01T00:00:00Z"
    as_worker(agents, kind, {SUBSCRIPTIONS[kind]: login}, *script)


@pytest.mark.parametrize("kind", SUBSCRIPTIONS)
def test_two_workers_on_one_expired_subscription_both_work_and_the_person_stays_logged_in(agents, loop, kind):
    subscribed(agents, kind, DONE)
    server, refresh = agents.server, agents.server.refresh
    server.refresh = lambda token: time.sleep(2) or refresh(token)
    for name in "ab":
        loop.start_worker(name)
    assert [loop.finish(name).state for name in "ab"] == ["done", "done"], loop.log("a") + loop.log("b")
    assert [(each["login"], each["over_tls"]) for each in server.requests] == [(server.access_token(1), True)] * 2
    assert (server.refreshes, worker_costs(loop)) == (1, [pytest.approx(USD[kind])] * 2)
    assert "refresh-1" in (loop.folder / "home" / SUBSCRIPTIONS[kind]).read_text()


@pytest.mark.parametrize("kind", SUBSCRIPTIONS)
def test_doctor_tries_the_decider_and_a_worker_on_a_subscription(agents, loop, kind):
    subscribed(agents, kind, answer(kind, NOTHING), runs(kind, "touch hello.txt"), DONE)
    loop.configure(runner=kind)
    assert "a worker ran a command in the sandbox" in loop.cli("doctor", "--live").stdout
    assert (agents.server.refreshes, sum(loop.costs)) == (1, pytest.approx(3 * USD[kind]))


@pytest.mark.parametrize("kind", SUBSCRIPTIONS)
def test_a_worker_leaves_the_rest_of_the_window_to_its_owner(agents, loop, kind):
    loop.now = time.time()
    resets_at = int(loop.now) + 3_600
    headers = {"x-codex-primary-used-percent": 85, "x-codex-primary-reset-at": resets_at}
    if kind == "claude":
        headers = {
            f"anthropic-ratelimit-unified-7d-{k}": v for k, v in {"utilization": 0.85, "reset": resets_at}.items()
        }
    subscribed(agents, kind, runs(kind, "true") | {"headers": headers})
    loop.start_worker()
    assert (loop.finish().state, len(agents.server.requests)) == ("queued", 1), loop.log()
    assert "85%" in loop.cli("status", code=None).stdout


def test_pi_at_a_chatgpt_limit_waits_for_its_reset(agents, loop):
    loop.now = time.time()
    login = {
        "type": "oauth",
        "access": chatgpt_token(1),
        "refresh": "refresh-0",
        "expires": 4e12,
        "accountId": "account",
    }
    limit = {"status": 429, "code": "usage_limit_reached", "message": "The usage limit has been reached"}
    limit["more"] = {"plan_type": "plus", "resets_at": int(loop.now) + 7_200}
    as_worker(agents, "pi", {".pi/agent/auth.json": {"openai-codex": login}}, limit, model="openai-codex/gpt-6.3-astra")
    loop.start_worker()
    assert loop.finish().state == "queued", loop.log()
    assert loop.session.writer.state.usage_limits["pi"].until == pytest.approx(loop.now + 7_200, abs=120)


OWN_PROVIDER = """{
  // The person's own choice.
  "model": "mine/claude-sonnet-4-6",
  "provider": {"mine": {"npm": "@ai-sdk/anthropic", "models": {"claude-sonnet-4-6": {}},
    "options": {"baseURL": "https://models.example.test/v1", "apiKey": "KEY"},},},
}""".replace('"KEY"', f'"{KEY}"')
SET_UPS = {
    "claude console": ({".claude.json": {"primaryApiKey": KEY}}, {}, "api.anthropic.com"),
    "claude helper": ({".claude/settings.json": {"apiKeyHelper": f"echo {KEY}"}}, {}, "api.anthropic.com"),
    "claude settings": (
        {
            ".claude/settings.json": {
                "env": {"ANTHROPIC_AUTH_TOKEN": KEY, "ANTHROPIC_BASE_URL": "https://own.example.test"}
            }
        },
        {},
        "own.example.test",
    ),
    "codex stored": ({".codex/auth.json": {"auth_mode": "apikey", "OPENAI_API_KEY": KEY}}, {}, "api.openai.com"),
    "gemini dotenv": (
        {".gemini/.env": f'# Mine\r\nexport GEMINI_API_KEY="{KEY}"\r\n'},
        {},
        "generativelanguage.googleapis.com",
    ),
    "pi minimax": (
        {".pi/agent/auth.json": {"minimax": {"type": "api_key", "key": KEY}}},
        {"model": "minimax/MiniMax-M2.7"},
        "api.minimax.io",
    ),
    "opencode jsonc": ({".config/opencode/opencode.jsonc": OWN_PROVIDER}, {"model": None}, "models.example.test"),
}


@pytest.mark.parametrize("name", SET_UPS)
def test_a_key_in_the_clis_own_files_reaches_its_provider_and_not_the_sandbox(agents, loop, name):
    kind, (files, runner, host) = name.split()[0], SET_UPS[name]
    search = f"printf '%s%s' {KEY[:5]} {KEY[5:]} | grep -lsr -D skip -f - /proc/[0-9]*/environ ~ /tmp"
    as_worker(agents, kind, files, runs(kind, f"{search} | wc -l | sed s/^/holders-/"), DONE, **runner)
    loop.start_worker()
    assert loop.finish().state == "done", loop.log()
    assert [(each["host"], each["login"]) for each in agents.server.requests] == [(host, KEY)] * 2
    assert "holders-0" in agents.sent
    assert sum(worker_costs(loop)) > 0


@pytest.mark.parametrize("confined", [True, False], ids=["sandbox", "none"])
def test_what_codexs_subagents_are_served_is_booked(agents, loop, confined):
    if not confined:
        broken = loop.home_file("broken/bwrap", "#!/bin/sh\nexit 1", 0o755)
        loop.env["PATH"] = f"{broken.parent}:{loop.env['PATH']}"
    spawn = {
        "tool": "spawn_agent",
        "namespace": "collaboration",
        "input": {"task_name": "part", "message": "Do a part."},
    }
    wait = {"tool": "wait_agent", "namespace": "collaboration", "input": {"timeout_ms": 30_000}}
    steps, threads = [spawn, wait, DONE], []

    def script(request):
        threads.append(request["body"]["client_metadata"]["thread_id"])
        return steps.pop(0) if threads[-1] == threads[0] else DONE

    agents.add("codex")
    loop.configure(worker_runner="codex")
    agents.server.script = script
    loop.cli("worker", "start", "w", "Do the task.")
    assert loop.finish().state == "done", loop.log()
    assert len(set(threads)) == 2, agents.sent[-3000:]
    assert worker_costs(loop) == [pytest.approx(len(threads) * USD["codex"])]


def test_what_a_claude_that_claude_starts_is_served_is_booked(agents, loop):
    program = agents.add("claude")["program"]
    loop.configure(worker_runner="claude")
    agents.server.script = [runs("claude", f"{program} -p --model claude-sonnet-4-6 'Do a part.'"), DONE]
    loop.start_worker()
    assert loop.finish().state == "done", loop.log()
    assert (len(agents.server.requests), worker_costs(loop)) == (3, [pytest.approx(3 * USD["claude"])]), loop.log()
