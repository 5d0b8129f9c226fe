"""Reading each provider's usage, however its bytes are split, and pricing it."""

import json

import pytest

from looop.gateway.usage import UsageReader
from looop.model.money import Tokens
from looop.runners.prices import cost_of
from tests.support.model_server import USAGE, anthropic_events, gemini_events, openai_events

CHAT = {"prompt_tokens": 3000, "prompt_tokens_details": {"cached_tokens": 2000}, "completion_tokens": 30}
STREAMS = {
    "anthropic": (anthropic_events({"text": 'a "usage" é'}, 1, "m", USAGE)[0], Tokens(1000, 50, 2000, 400)),
    "responses": (openai_events({"text": "a"}, 1, "m", USAGE)[0], Tokens(1000, 50, 2000)),
    "gemini": (gemini_events({"text": "ab"}, 1, "m", USAGE)[0], Tokens(1000, 50, 2000)),
    "reasoning only in the total": (
        [{"model": "m", "usage": None}, {"model": "m", "usage": CHAT | {"total_tokens": 3050}}],
        Tokens(1000, 50, 2000),
    ),
}


@pytest.mark.parametrize("size", [1, 7, 100_000])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", STREAMS)
def test_usage_is_read_from_a_stream(name, end, size):
    events, tokens = STREAMS[name]
    data = "".join(f"data: {json.dumps(event, ensure_ascii=False)}{end}{end}" for event in events).encode()
    reader = UsageReader(is_a_stream=True)
    for start in range(0, len(data), size):
        reader.feed(data[start : start + size])
    reader.end()
    assert (reader.model, reader.tokens, reader.is_final) == ("m", tokens, True)


@pytest.mark.parametrize("body", [b"", b"\x1f\x8b", b'{"usage": 3}', b'{"usage": {"input_tokens": -5}}', b"[[1]]"])
def test_usage_that_cannot_be_read_is_not_taken_for_nothing(body):
    reader = UsageReader(is_a_stream=False)
    reader.feed(body)
    reader.end()
    assert not reader.is_final


@pytest.mark.parametrize(
    "name",
    [
        "global.anthropic.claude-sonnet-4-6-v1:0",
        "anthropic/claude-sonnet-4.6",
        "openrouter/anthropic/claude-sonnet-4.6",
        "claude-sonnet-4-6[1m]",
        "claude-sonnet-4-6@20260217",
    ],
)
def test_a_model_is_priced_under_any_of_its_names(name):
    tokens = Tokens(1000, 50, 2000, 400)
    assert cost_of(name, tokens, 0).usd == pytest.approx(0.00585)


def test_a_cache_write_that_lasts_an_hour_costs_twice_the_input():
    assert cost_of("claude-sonnet-4-6", Tokens(cache_write=10_000), 10_000).usd == pytest.approx(0.06)
