"""How runners are started, and how their failures are told apart."""

import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from looop.model.requests import Steer
from looop.model.waiting import HOUR_S
from looop.runners.base import Error
from looop.runners.failures import classify
from tests.support.loop import NOON, NOOP, is_alive, says

LIMIT = "You've hit your limit · resets 3pm (UTC)"


def result(usd, **fields):
    usage = {"claude-sonnet-4-6": {"inputTokens": 10, "costUSD": usd}} if usd else {}
    success = {"type": "result", "subtype": "success", "is_error": False, "structured_output": NOOP}
    return success | {"total_cost_usd": 9, "model_usage_since_last_result": usage} | fields


def events(*lines):
    return says("\n".join(map(json.dumps, lines)), cost_usd=None)


@pytest.fixture
def claude(loop):
    """Makes the scripted runner a stand-in for the claude CLI."""
    program = loop.write("bin/claude", f'#!/bin/sh\n. "{loop.script}/run"\n', 0o755)
    loop.configure(runner="claude", runners={"claude": {"kind": "claude", "program": str(program)}})


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (says("I would wait."), "bad answer: .decision.json: the answer holds no JSON object"),
        (says('{"action": "run_shell", "cmd": "rm -r /srv/'), "bad answer"),
        (says(""), "the runner gave no decision"),
        (says(NOOP) + "echo boom >&2; exit 3", "runner crashed: exit 3: boom"),
        (says("") + "echo 'Not logged in' >&2; exit 1", "login expired"),
        (says("") + "echo 'HTTP 503' >&2; exit 1", "transient"),
    ],
)
def test_a_failure_has_its_cause_a_journal_line_and_its_cost(loop, step, cause):
    loop.then(step)
    assert loop.tick().kind == "failed"
    assert cause in loop.journal[0]
    assert loop.costs == [0.01]


def test_a_hang_before_the_result_ends_the_tree_and_books_what_was_seen(loop):
    loop.configure(tick_timeout=0.5)
    loop.then("""echo '{"cost_usd": 0.2}'; (setsid sleep 600 & echo $! > pid); sleep 600""")
    assert "timed out" in loop.tick().detail
    assert loop.costs == [0.2]
    assert not is_alive(loop.read("pid"))


def test_a_command_that_hangs_after_its_decision_is_still_heard_once(loop):
    loop.configure(tick_timeout=0.5)
    loop.then(says(NOOP) + "sleep 600")
    assert loop.ticks(2) == ["acted", "unchanged"]


@pytest.mark.slow
@pytest.mark.usefixtures("claude")
def test_a_cli_that_hangs_after_its_result_is_not_waited_for(loop):
    loop.then(events(result(0.02)) + 'echo $$ > "$LOOOP_DATA_DIR/pid"; exec sleep 600')
    assert loop.tick().kind == "acted"
    assert loop.costs == [0.02]
    assert not is_alive(loop.read("pid"))


@pytest.mark.usefixtures("claude")
def test_running_totals_are_booked_once(loop):
    old_style = {"type": "result", "subtype": "success", "result": json.dumps(NOOP)}
    loop.then(events(result(0.02), result(0.03)), events(*(old_style | {"total_cost_usd": usd} for usd in (0.1, 0.15))))
    loop.tick()
    loop.restart()
    loop.tick(force=True)
    assert loop.costs == [0.05, 0.15]


@pytest.mark.usefixtures("claude")
@pytest.mark.parametrize(("model", "usd"), [("claude-sonnet-4-6", 0.03), ("no-such-model", 0.1)])
def test_tokens_without_a_price_are_estimated(loop, model, usd):
    loop.then(events(result(0, model_usage_since_last_result={model: {"inputTokens": 10_000, "costUSD": 0}})))
    loop.tick()
    assert [(row["cost_usd"], row["estimated"]) for row in loop.ledger] == [(usd, True)]


@pytest.mark.usefixtures("claude")
def test_a_decision_that_the_native_cap_drops_is_still_used(loop):
    block = {"type": "tool_use", "name": "StructuredOutput", "input": NOOP}
    message = {"type": "assistant", "message": {"id": "m", "content": [block], "usage": {}}}
    capped = result(1.2, subtype="error_max_budget_usd", is_error=True, structured_output=None)
    loop.then(events(message, capped) + "exit 1")
    assert loop.tick().kind == "acted"
    assert loop.costs == [1.2]


@pytest.mark.usefixtures("claude")
def test_a_usage_limit_pauses_the_runner_until_its_reset_with_one_notice(loop):
    loop.then(events(result(0, is_error=True, result=LIMIT)) + "exit 1", events(result(0.01)))
    assert loop.tick().kind == "failed"
    loop.restart()
    loop.goal("urgent")
    assert [loop.tick(HOUR_S, force=True).kind for _ in range(2)] == ["backoff"] * 2
    assert "usage limit until 2026-06-15 15:00" in loop.troubles
    assert loop.tick(HOUR_S).kind == "acted"
    assert (loop.calls, len(loop.events("alert"))) == (2, 1)


@pytest.mark.usefixtures("claude")
def test_resume_lifts_a_usage_limit(loop):
    rejected = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": NOON + 99}}
    loop.then(events(rejected, result(0, is_error=True, result="No.")) + "exit 1", events(result(0.01)))
    loop.tick()
    assert loop.tick().until == NOON + 99
    loop.request(Steer("resume"))
    assert loop.tick().kind == "acted"


@pytest.mark.usefixtures("claude")
def test_an_answer_that_only_quotes_a_limit_pauses_nothing(loop):
    loop.then(events(result(0.01, structured_output=None, result=LIMIT)), events(result(0.01)))
    assert "bad answer" in loop.tick().detail
    assert loop.tick(60).kind == "acted"


@pytest.mark.usefixtures("claude")
def test_an_expired_login_is_said_in_those_words_with_one_alert_and_one_on_recovery(loop):
    loop.always(events(result(0, is_error=True, api_error_status=401, result="Failed")) + "exit 1")
    loop.ticks(4, every_s=HOUR_S)
    assert "login expired" in loop.troubles
    loop.always(events(result(0.01)))
    loop.tick(HOUR_S)
    assert (len(loop.events("alert")), len(loop.events("recovered"))) == (1, 1)


@pytest.mark.parametrize(
    ("message", "resets"),
    [
        (f"Claude AI usage limit reached|{NOON + 60:.0f}", "06-15 12:01"),
        ("You've hit your limit · resets 2pm (Asia/Shanghai)", "06-16 06:00"),
        ("You've hit your weekly limit · resets Jun 18, 9:30am (Europe/Berlin)", "06-18 07:30"),
        ("You've hit your usage limit. Ask your admin or try again at 12:16 PM.", "06-15 12:16"),
        ("You've hit your usage limit. Try again at Jun 21st, 2026 10:03 PM.", "06-21 22:03"),
        ("You've hit your usage limit. Try again in 2 days 3 hours 5 minutes.", "06-17 15:05"),
        ("You have exhausted your capacity on this model. Your quota will reset after 8h44m0s.", "06-15 20:44"),
        (f'{{"type":"usage_limit_reached","resets_at":{NOON + 7200:.0f}}}', "06-15 14:00"),
        ("You've hit your limit · resets 11:59am", "06-15 11:59"),
        ("You've hit your limit · resets 10am", "06-16 10:00"),
        (f"Claude AI usage limit reached|{NOON - 7200:.0f}", None),
        ("You've hit your limit · resets 3pm (Mars/Olympus)", None),
        ("Usage limit reached. Try again in 9999 days.", None),
        ("Quota exceeded. Check your plan and billing details.", None),
    ],
)
def test_reset_times_as_the_clis_word_them(message, resets):
    fault = classify(Error(message), NOON)
    assert fault.kind == "usage_limit"
    assert (fault.resets_at and f"{datetime.fromtimestamp(fault.resets_at, UTC):%m-%d %H:%M}") == resets


def test_a_runner_gets_only_the_base_environment_and_what_its_settings_name(loop):
    loop.env.update(ANTHROPIC_API_KEY="exported-by-chance", NAMED="yes", OTHER="no")
    loop.runner["env"] = ["NAMED"]
    loop.configure()
    loop.then("env > env.txt\n" + says(NOOP))
    loop.tick()
    env = dict(line.split("=", 1) for line in loop.read("env.txt").splitlines())
    assert (env["NAMED"], env["LOOOP_ROLE"], env["PWD"]) == ("yes", "decide", str(loop.root))
    assert not env.keys() & {"ANTHROPIC_API_KEY", "OTHER", "CONFIG"}
    assert env.keys() >= {f"LOOOP_{name}" for name in ("BIN", "CONFIG", "CLAIMS_DIR", "REPORTS_DIR", "COST_LEDGER")}


@pytest.mark.usefixtures("claude")
def test_a_cli_decides_in_an_empty_folder(loop):
    loop.then('ls -A > "$LOOOP_DATA_DIR/listing"; echo x >> "$LOOOP_DATA_DIR/listing"\n' + events(result(0.01)))
    loop.tick()
    assert loop.read("listing") == "x\n"


def test_with_a_short_path_a_named_program_finds_its_interpreter_or_doctor_names_it(loop):
    program = loop.write("bin/claude", f"#!/usr/bin/env my-node\n{events(result(0.01))}", 0o755)
    loop.configure(runner="claude", runners={})
    assert "claude was not found" in loop.tick().detail
    assert loop.ledger == []
    assert "claude was not found" in loop.cli("doctor", code=1).stdout
    loop.configure(runners={"claude": {"kind": "claude", "program": str(program)}})
    assert "needs my-node" in loop.cli("doctor", code=1).stdout
    (program.parent / "my-node").symlink_to("/bin/sh")
    assert loop.tick().kind == "acted"


def test_endless_output_is_cut_and_old_runs_are_pruned(loop, monkeypatch):
    monkeypatch.setattr("looop.store.call_files.KEPT", 3)
    loop.then("yes | tr -d '\\n' | head -c 200000000")
    assert "printed too much" in loop.tick().detail
    assert len(loop.everything_stored()) < 2_000_000
    for _ in range(5):
        loop.tick(1, force=True)
    assert len(list((loop.root / "runs").iterdir())) == 3


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append((self.path, self.headers["authorization"], body))
        status, reply = self.server.replies.pop(0)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


def completion(text, finish="stop"):
    usage = {"prompt_tokens": 3000, "completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 2000}}
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": finish}], "usage": usage}


@pytest.fixture
def endpoint(loop):
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.requests, server.replies = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        loop.runner = {"kind": "openai", "base_url": f"http://127.0.0.1:{server.server_port}/v1/", "model": "gpt-5.5"}
        loop.configure(runner="local", runners={"local": loop.runner})
        yield server
        server.shutdown()


def test_an_endpoint_on_loopback_is_free_and_is_asked_with_the_schema(loop, endpoint):
    loop.configure(max_daily_usd=0)
    endpoint.replies = [completion("<think>{maybe}</think>" + json.dumps({"decision": NOOP}))]
    assert loop.tick().kind == "acted"
    [(path, key, body)] = endpoint.requests
    assert (path, key, body["response_format"]["type"]) == ("/v1/chat/completions", None, "json_schema")
    assert loop.costs == [0]


def test_a_paid_endpoint_gets_its_key_is_metered_and_may_refuse_schemas(loop, endpoint):
    loop.env["MY_KEY"] = "dummy-key"
    loop.runner.update(env=["MY_KEY"], usd_per_call=0.05)
    loop.configure()
    endpoint.replies = [(400, {"error": "response_format is unavailable"}), completion(json.dumps(NOOP))]
    assert loop.tick().kind == "acted"
    assert [(key, "response_format" in body) for _, key, body in endpoint.requests][1] == ("Bearer dummy-key", False)
    assert loop.costs == [pytest.approx((1000 * 5 + 2000 * 0.5 + 50 * 30) / 1e6)]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((401, {}), "login expired"),
        ((429, {"error": {"code": "insufficient_quota"}}), "usage limit"),
        ((429, {}), "transient"),
        ((404, {"error": "no such model"}), "request rejected"),
        ((200, {"hello": 1}), "not a chat completion"),
        (completion('{"action": "no', "length"), "cut off"),
    ],
)
def test_an_endpoints_failures_are_told_apart(loop, endpoint, reply, cause):
    endpoint.replies = [reply]
    assert cause in loop.tick().detail


def test_an_endpoint_that_is_down_is_a_transient_failure(loop, endpoint):
    endpoint.shutdown()
    endpoint.server_close()
    assert "transient error: cannot connect" in loop.tick().detail
