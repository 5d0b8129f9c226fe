"""What an endpoint's token counts tell: that Ollama cut the prompt, and what reasoning cost."""

import json

import pytest

from tests.runners.test_runners import completion, endpoint  # noqa: F401
from tests.support.loop import NOOP


@pytest.fixture
def served(endpoint):  # noqa: F811
    return endpoint


def by_ollama(read_tokens):
    status, reply = completion(json.dumps(NOOP))
    usage = {"prompt_tokens": read_tokens, "completion_tokens": 9}
    return status, reply | {"system_fingerprint": "fp_ollama", "usage": usage}


@pytest.mark.parametrize("read_tokens", [4_096, 2_050, 5_002, 333], ids=["all", "half", "half of 10,000", "odd"])
def test_a_decision_on_a_cut_prompt_is_not_acted_on_and_the_fix_is_named(loop, served, read_tokens):
    served.replies = [by_ollama(read_tokens)] * 2
    assert (loop.tick().kind, "noop" in loop.journal) == ("failed", False)
    assert f"Ollama cut the prompt to {read_tokens:,} tokens" in loop.troubles
    assert "OLLAMA_CONTEXT_LENGTH=" in loop.troubles
    first, probe = (body for _, _, body in served.requests)
    assert (len(str(probe["messages"])) > len(str(first["messages"])), probe["max_tokens"]) == (True, 1)


@pytest.mark.parametrize(
    "replies",
    [
        [by_ollama(3_333)],
        [by_ollama(2_050), by_ollama(2_066)],
        [by_ollama(40), by_ollama(17)],
        [by_ollama(4_090), (400, {"error": "exceeds the available context size"})],
        [by_ollama(0)],
        [(200, by_ollama(4_096)[1] | {"system_fingerprint": "fp_44709d6fcb"})],
    ],
    ids=["usual", "round by chance", "cached tokens left out", "refuses what is too long", "no count", "not Ollama"],
)
def test_a_prompt_that_was_read_whole_raises_no_alarm(loop, served, replies):
    served.replies = list(replies)
    assert (loop.tick().kind, len(served.requests)) == ("acted", len(replies))


@pytest.mark.parametrize(
    "usage",
    [
        {"completion_tokens": 500, "total_tokens": 1_500, "completion_tokens_details": {"reasoning_tokens": 400}},
        {"completion_tokens": 300, "total_tokens": 1_500, "completion_tokens_details": {"reasoning_tokens": 200}},
        {"completion_tokens": 100, "total_tokens": 1_500},
        {"completion_tokens": 100, "completion_tokens_details": {"reasoning_tokens": 400}},
    ],
    ids=["within", "beside", "only in the total", "with no total"],
)
def test_reasoning_is_booked_once_wherever_it_is_counted(loop, served, usage):
    loop.runner["usd_per_call"] = 0.001
    loop.configure()
    served.replies = [(200, completion(json.dumps(NOOP))[1] | {"usage": {"prompt_tokens": 1_000, **usage}})]
    loop.tick()
    assert loop.costs == [pytest.approx((1_000 * 5 + 500 * 30) / 1e6)]
