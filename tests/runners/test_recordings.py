"""Output recorded from the five real agent CLIs, played back through the real call. `expected.json` has the truth."""

import json
from pathlib import Path

import pytest

from looop.decider.decider import ask_for_decision
from looop.model.money import Cost
from looop.runners.base import Question
from looop.runners.calls import Call, call
from looop.runners.claude import ClaudeStream
from looop.runners.failures import classify
from looop.runners.meter import Meter
from looop.runners.opencode import OpencodeStream

RECORDINGS = Path(__file__).parents[1] / "recordings"
EXPECTED = json.loads((RECORDINGS / "expected.json").read_text())
ASKED = Call("20260615-120000-000000", "tick", "cli", Question("Decide.", "x" * 1024, {}))

FAULTS = {
    **dict.fromkeys(("rate_limit", "server", "cut_stream"), "transient"),
    **dict.fromkeys(("no_decision", "truncated", "turn_limit"), "bad_answer"),
    "auth": "login",
    "quota": "usage_limit",
    "bad_request": "rejected",
    "budget": "allowance",
    "killed": "crashed",
}
# USD per million tokens, as the makers list them: input, output, cache read, cache write.
RATES = {
    "claude-sonnet-4-6": (3, 15, 0.3, 3.75),
    "gpt-6.3-astra": (8, 40, 0.4, 0),
    "gemini-3.1-pro-preview": (2, 12, 0.2, 0),
}


def play(loop, name):
    truth, kind = EXPECTED[name], name.partition("/")[0]
    code = truth["exit_code"]
    ending = "exec sleep 600" if truth["still_retrying"] else f"exit {code}" if code >= 0 else f"kill -{-code} $$"
    program = loop.write("cli", f"#!/bin/sh\ncat '{RECORDINGS / name}'\n{ending}\n", 0o755)
    runner = {"kind": kind, "program": str(program), "model": truth["model"]}
    loop.configure(runner="cli", runners={"cli": runner}, tick_timeout=0.5 if truth["still_retrying"] else 30)
    return truth


def served_usd(truth):
    counts = (truth["served_tokens"][key] for key in ("input", "output", "cache_read", "cache_write"))
    return sum(count * rate for count, rate in zip(counts, RATES[truth["model"]], strict=True)) / 1e6


@pytest.mark.parametrize("name", EXPECTED)
def test_the_outcome_and_the_cost(loop, name):
    truth = play(loop, name)
    session = loop.session
    if truth["outcome"] == "ok":
        answer = call(session.writer, session.settings, ASKED, lambda: False)
        assert answer.fault is None
        assert json.loads(answer.text) == truth["decision"] if truth["decision"] else answer.text == "Done."
    else:
        fault = ask_for_decision(session.writer, session.settings, ASKED, lambda: False).fault
        # These two say nothing on stdout while they retry, and the recordings hold no stderr.
        is_silent = truth["still_retrying"] and not name.startswith("claude")
        assert fault.kind == ("timeout" if is_silent else FAULTS[truth["outcome"]])
    [booked] = loop.ledger
    check_cost(name, truth, booked["cost_usd"], booked["estimated"])


def check_cost(name, truth, usd, estimated):
    text, served = (RECORDINGS / name).read_text(), served_usd(truth)
    has_token_totals = "turn.completed" in text or ('"stats"' in text and served)
    if name == "codex/tool_call_resumed.jsonl":
        assert usd == pytest.approx(3 * served), "with no count from the wire, it books the running total"
    elif name == "claude/tool_call_resumed.jsonl":
        assert (usd, estimated) == (pytest.approx(served), False)
    elif name in ("pi/killed.jsonl", "opencode/killed.jsonl"):
        assert estimated, "a second response had begun"
        assert served < usd <= served + 0.05
    elif truth["reported_usd"] is not None:
        assert (usd, estimated) == (pytest.approx(truth["reported_usd"]), False)
    elif has_token_totals:
        assert (usd, estimated) == (pytest.approx(served), True)
    elif served or truth["outcome"] == "cut_stream" or (truth["still_retrying"] and "api_retry" not in text):
        assert estimated, "something was or may have been served, and the stream does not say how much"
        assert served <= usd <= 0.05 * max(truth["requests"], 1) + 1e-9
        assert usd > 0
    else:
        assert usd == 0, "the provider turned every request away"


@pytest.mark.parametrize("reported_usd", [0.00585, 0])
def test_an_opencode_response_counts_from_its_start_at_the_price_of_the_one_before(reported_usd):
    """Its own price comes only after its command has run, when the next request is already leaving."""
    meter, seen = Meter(OpencodeStream("claude-sonnet-4-6"), flat_usd=0.001, prompt_bytes=0), []
    for event in map(json.loads, (RECORDINGS / "opencode/tool_call.jsonl").read_text().splitlines()):
        event["part"]["cost"] = reported_usd
        meter.stream.on_event(event)
        seen.append(meter.so_far().usd / 0.00585)
    assert seen == pytest.approx([0, 0, 0, 1, 2, 2, 2])


def test_an_opencode_response_that_is_cut_off_is_booked_at_no_less_than_the_one_before():
    meter = Meter(OpencodeStream(), flat_usd=0.05, prompt_bytes=0)
    for event in ({"type": "step_finish", "part": {"cost": 0.4}}, {"type": "step_start"}):
        meter.stream.on_event(event)
    assert meter.in_the_end(None) == Cost(0.8, estimated=True)


def test_every_recording_is_listed():
    assert sorted(str(path.relative_to(RECORDINGS)) for path in RECORDINGS.glob("*/*")) == sorted(EXPECTED)


@pytest.mark.parametrize(("overage", "kind"), [({"isUsingOverage": True}, "transient"), ({}, "usage_limit")])
def test_claude_on_extra_usage_is_not_at_its_limit(overage, kind):
    stream, limit = ClaudeStream(), {"status": "rejected", "resetsAt": 2_000_000_000, **overage}
    failure = {"type": "result", "subtype": "success", "is_error": True, "result": "Connection error"}
    for event in ({"type": "rate_limit_event", "rate_limit_info": limit}, failure):
        stream.feed(json.dumps(event).encode())
    assert classify(stream.error, 0).kind == kind
