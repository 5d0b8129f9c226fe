"""Prices for tokens, from the genai-prices table.

The table takes 25 MB once loaded, so a short-lived child looks each model up and only its rates are kept. Run as a
program, this module is that child.
"""

import json
import os
import re
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from looop.host import process
from looop.model.money import Cost, Tokens

Rates = list[tuple[int, list[float]]]
"""From how many input tokens on, which USD per million: for input, output, cache read and cache write."""

DEAREST: Rates = [(0, [10, 50, 1, 12.5])]
"""For a model that the table lacks: the rates of the dearest current models."""

LOOKUP_TIMEOUT_S = 20


def price_usd(model: str | None, tokens: Tokens) -> float:
    return cost_of(model, tokens, 0).usd


def cost_of(model: str | None, tokens: Tokens, long_cache_writes: int, rates: list[float] | None = None) -> Cost:
    """`rates` are the person's own, for input and output. A cache write for an hour costs twice what input does."""
    context = tokens.input + tokens.cache_read + tokens.cache_write
    steps = [(0, [*rates, rates[0], rates[0]])] if rates else _rates(str(model or "")[:200])
    per_million = [each for start, each in steps if context >= start][-1]
    usd = sum(count * rate for count, rate in zip(tokens.counts, per_million, strict=True))
    usd += long_cache_writes * max(2 * per_million[0] - per_million[3], 0)
    return Cost(usd / 1e6, estimated=steps == DEAREST and bool(tokens))


@lru_cache(maxsize=64)
def _rates(model: str) -> Rates:
    if not model:
        return DEAREST
    job = process.Command(process.python(__name__), Path("/"), os.environ, LOOKUP_TIMEOUT_S, model, sweep=False)
    try:
        rates: Rates = json.loads(process.run(job).stdout)
    except ValueError:
        return DEAREST
    return rates


def _names_of(model: str) -> list[tuple[str, str | None]]:
    """Its names in the table, each with its provider if that is not its maker. The likeliest comes first."""
    model = re.sub(r"\[\w+]$", "", model)
    last = model.rpartition("/")[2]
    if bedrock := re.fullmatch(
        r"(?:[a-z-]+\.)?(?:anthropic|amazon|meta|mistral|openai)\.(.+?)(?:-v\d+(?::\d+)?)?", last
    ):
        return [(last, "aws"), (bedrock[1], None)]
    plain = last.replace("@", "-").partition(":")[0]
    plain = plain.replace(".", "-") if plain.startswith("claude") else plain
    return [(plain, None), ("/".join(model.split("/")[-2:]), "openrouter")]


def _look_up(model: str) -> Rates:
    import genai_prices

    def listed_as(name: str, provider: str | None) -> object:
        with suppress(LookupError):
            return genai_prices.calc_price(genai_prices.Usage(input_tokens=1), name, provider_id=provider).model_price
        return None

    prices = next(filter(None, (listed_as(*each) for each in _names_of(model))), None)
    listed = [getattr(prices, f"{name}_mtok", None) for name in ("input", "output", "cache_read", "cache_write")]
    if not (listed[0] and listed[1]):
        return DEAREST
    steps = [
        {0: getattr(price, "base", price)} | {tier.start: tier.price for tier in getattr(price, "tiers", [])}
        for price in (each or listed[0] for each in listed)
    ]
    starts = sorted({start for step in steps for start in step})
    return [(at, [float(step[max(start for start in step if start <= at)]) for step in steps]) for at in starts]


if __name__ == "__main__":
    print(json.dumps(_look_up(sys.stdin.read())))
