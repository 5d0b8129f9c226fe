"""The API key stays outside the sandbox, and goes only where it belongs."""

import json

import pytest

from looop.runners.logins import Login
from tests.gateway.conftest import ASK, KEY, USD, booked, statuses
from tests.support.model_server import model_server

pytestmark = pytest.mark.usefixtures("sandboxed")

RESULT = json.dumps({"type": "result", "subtype": "success", "result": "ok"})
# In two halves, so that the search does not find itself.
SEARCH = f"""printf '%s%s\\n' {KEY[:9]} {KEY[9:]} | grep -lsr -D skip -f - /proc/[0-9]*/environ /proc/[0-9]*/cmdline \\
    ~ /tmp /run /var/tmp "$LOOOP_DATA_DIR" > "$LOOOP_REPORTS_DIR/found"; true"""


def as_cli(loop, kind, script, **runner):
    """A stand-in for that CLI."""
    program = loop.home_file(f"tools/{kind}", f"#!/bin/sh\n{ASK}\n{script}\necho '{RESULT}'", 0o755)
    loop.configure(
        worker_runner="cli", runners={"scripted": loop.runner, "cli": {"kind": kind, "program": str(program), **runner}}
    )


def test_no_file_variable_or_process_in_the_sandbox_holds_the_key(loop, model):
    loop.work(f"{ASK}\nTO=/tmp/answer ask; env > /tmp/env; {SEARCH}")
    assert (loop.read("reports/w/found"), model.requests[0]["login"]) == ("", KEY)
    assert KEY not in loop.everything_stored()


def test_the_search_finds_a_key_that_is_there(loop, model):
    loop.env["OTHER"], loop.runner["env"] = KEY, ["OTHER"]
    loop.work(SEARCH)
    assert "environ" in loop.read("reports/w/found")


def test_an_error_that_quotes_the_key_does_not_bring_it_in(loop, model):
    model.script = lambda request: {"status": 401, "message": f"bad key {request['login']}"}
    loop.work(f"{ASK}\nTO=/tmp/answer ask; grep -q 'bad key' /tmp/answer || exit 1; {SEARCH}")
    assert (loop.worker().state, loop.read("reports/w/found")) == ("done", "")


def test_only_inference_and_counts_get_the_key_and_no_other_key_gets_through(loop, model):
    paths = ("/v1/messages/count_tokens", "/v1/messages/batches", "/v1/files")
    loop.work(f"{ASK}\n" + "".join(f"ask {path}\n" for path in paths) + "KEY=someone-elses ask")
    assert (statuses(loop), model.requests, model.others) == ([200, 403, 403, 403], [], [])


def test_a_stand_in_ends_with_its_turn_and_is_worth_nothing_at_a_granted_host(loop, model):
    with model_server() as granted:
        loop.configure(sandbox={"hosts": [granted.host]})
        loop.work(f"{ASK}\nANTHROPIC_BASE_URL=http://{granted.host} ask", "first")
    [stand_in] = [each["login"] for each in granted.requests]
    assert stand_in.startswith("looop-stand-in-")
    loop.work(f"{ASK}\nKEY={stand_in} ask")
    assert (statuses(loop), model.requests) == ([403], [])


def test_a_provider_whose_certificate_is_not_trusted_never_sees_the_key(loop, model):
    del loop.env["NODE_EXTRA_CA_CERTS"]
    loop.work(f'{ASK}\nTO="$out/answer" ask')
    assert (statuses(loop), model.requests, booked(loop)) == ([502], [], 0)
    assert "certificate verify failed" in loop.read("reports/w/answer")


@pytest.mark.parametrize(("no_proxy", "is_proxied"), [("", True), ("*", False), ("127.0.0.0/8", False)])
def test_the_persons_proxy_is_obeyed(loop, model, no_proxy, is_proxied):
    loop.env |= {"HTTPS_PROXY": f"http://{model.host}", "NO_PROXY": no_proxy}
    loop.work(f"{ASK}\nask")
    assert (model.tunnels, booked(loop)) == ([model.host] * is_proxied, USD)


@pytest.mark.parametrize(
    "files",
    [
        {".claude.json": {"primaryApiKey": KEY}},
        {".claude/settings.json": {"env": {"ANTHROPIC_API_KEY": KEY}}},
        {".claude/settings.json": {"apiKeyHelper": "cat ~/my-key"}},
    ],
    ids=["console login", "env in its settings", "key helper"],
)
def test_claudes_own_ways_to_keep_a_key(loop, model, files):
    loop.home_file("my-key", f"{KEY}\n")
    for name, content in files.items():
        loop.home_file(name, "\ufeff" + json.dumps(content, indent=1).replace("\n", "\r\n"))
    as_cli(loop, "claude", f"ask; {SEARCH}", env=["ANTHROPIC_BASE_URL"])
    assert loop.work("").state == "done", loop.log()
    assert (loop.read("reports/w/found"), [each["login"] for each in model.requests]) == ("", [KEY])


@pytest.mark.parametrize(
    ("kind", "name", "text", "said"),
    [
        ("claude", ".claude/settings.json", '{"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}', "--add '*.googleapis.com'"),
        ("claude", ".claude/settings.json", '{"env": ', "settings.json"),
        ("pi", ".pi/agent/settings.json", '{"defaultProvider": "unheard-of"}', "where the provider unheard-of is"),
    ],
)
def test_a_set_up_that_cannot_work_is_refused_before_any_work_and_by_doctor(loop, kind, name, text, said):
    as_cli(loop, kind, "")
    loop.home_file(name, text)
    loop.start_worker()
    assert (loop.worker().task.turns, booked(loop)) == (0, 0)
    assert said in loop.worker().detail
    assert said in loop.cli("doctor", code=1).stdout


def test_another_providers_key_is_stood_in_for_and_a_token_for_some_other_service_is_not(loop):
    given = {"OPENAI_API_KEY": KEY, "HF_TOKEN": "for-downloads", "DEPLOY_TOKEN": "mine"}
    login = Login(loop.profile, "claude", None, [], given)
    hidden = login.hidden_variables(only_given=False)
    assert hidden.pop("OPENAI_API_KEY").startswith("looop-stand-in-")
    assert (hidden, "api.openai.com:443" in login.hosts) == (
        {"HF_TOKEN": "for-downloads", "DEPLOY_TOKEN": "mine"},
        True,
    )
