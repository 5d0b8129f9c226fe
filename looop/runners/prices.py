"""Prices for tokens, from the genai-prices table.

The table takes 25 MB once loaded, so a short-lived child looks each model up and only its rates are kept. Run as a
program, this module is that child.
"""

import json
import os
import sys
from functools import lru_cache
from pathlib import Path

from looop.host import process
from looop.model.money import Tokens

Rates = list[tuple[int, list[float]]]
"""From how many input tokens on, which USD per million: for input, output, cache read and cache write."""

DEAREST: Rates = [(0, [10, 50, 1, 12.5])]
"""For a model that the table lacks: the rates of the dearest current models."""

LOOKUP_TIMEOUT_S = 20


def price_usd(model: str | None, tokens: Tokens) -> float:
    context = tokens.input + tokens.cache_read + tokens.cache_write
    rates = [rates for start, rates in _rates(str(model or "")[:200]) if context >= start][-1]
    return sum(count * rate for count, rate in zip(tokens.counts, rates, strict=True)) / 1e6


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


def _look_up(model: str) -> Rates:
    import genai_prices

    try:
        prices = genai_prices.calc_price(genai_prices.Usage(input_tokens=1), model.rpartition("/")[2]).model_price
    except LookupError:
        return DEAREST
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
