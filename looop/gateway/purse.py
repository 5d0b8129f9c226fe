"""Holding requests to an allowance, so that it is passed by one response at most, however many are sent at once."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from looop.model.money import PRECISION, Cost, Tokens

if TYPE_CHECKING:
    from looop.gateway.usage import UsageReader

BYTES_PER_TOKEN = 4
STREAMED_BYTES_PER_TOKEN = 20
"""With the framing of its events."""
TYPICAL_OUTPUT_TOKENS = 500
SETTLES_WITHIN_S = 30

Pricer = Callable[[str | None, Tokens, int], Cost]
"""From a model, its tokens, and how many of its cache writes last an hour."""


@dataclass(frozen=True, eq=False)
class Order:
    """One request for inference."""

    model: str | None
    size: int
    max_output: int = 0

    @property
    def input(self) -> Tokens:
        return Tokens(input=self.size // BYTES_PER_TOKEN)


class Purse:
    def __init__(self, price: Pricer, allowance_usd: float) -> None:
        self._price, self._allowance_usd = price, allowance_usd
        self._changed, self._is_closed = threading.Condition(), False
        self._in_flight: set[Order] = set()
        self._dearest_usd: float | None = None
        self._longest_output = TYPICAL_OUTPUT_TOKENS
        self.spent = Cost()
        self.model: str | None = None
        self.requests = 0
        self.has_refused = False

    def allow(self, usd: float) -> None:
        with self._changed:
            self._allowance_usd = usd
            self._changed.notify_all()

    @property
    def if_lost_usd(self) -> float:
        """With what is in flight, or else with one more response, which may begin before this is asked again."""
        return self.spent.usd + max(len(self._in_flight), 1) * (self._dearest_usd or 0)

    def admit(self, order: Order) -> bool:
        """Waits while it does not fit beside those in flight. Alone, it goes for as long as any money is left."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or not self._in_flight or self._fits(order))
            if self._is_closed:
                return False
            if self.spent.usd >= self._allowance_usd:
                self.has_refused = True
                return False
            self._in_flight.add(order)
            self.requests += 1
            return True

    def settle(self, order: Order, used: "UsageReader | None") -> None:
        """None if the provider turned it away. What its usage does not say is estimated."""
        cost = self._cost_of(order, used) if used else Cost()
        with self._changed:
            if used:
                self.model = used.model or order.model or self.model
                self._dearest_usd = max(self._dearest_usd or 0, cost.usd)
                self._longest_output = max(self._longest_output, used.tokens.output)
            self.spent = Cost(round(self.spent.usd + cost.usd, PRECISION), self.spent.estimated or cost.estimated)
            self._in_flight.discard(order)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def wait_until_settled(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._in_flight, SETTLES_WITHIN_S)

    def _fits(self, order: Order) -> bool:
        """Until a response has been seen, nothing says what one costs."""
        if self._dearest_usd is None:
            return False
        return self.spent.usd + sum(map(self._reserve_usd, (order, *self._in_flight))) <= self._allowance_usd

    def _reserve_usd(self, order: Order) -> float:
        longest_usd = self._price(order.model, Tokens(output=order.max_output), 0).usd
        return self._price(order.model, order.input, 0).usd + max(self._dearest_usd or 0, longest_usd)

    def _cost_of(self, order: Order, used: "UsageReader") -> Cost:
        model, tokens = used.model or order.model, used.tokens
        if used.is_final:
            return Cost(used.stated_usd) if used.stated_usd else self._price(model, tokens, used.long_cache_writes)
        output = max(tokens.output, used.size // STREAMED_BYTES_PER_TOKEN, self._longest_output)
        guessed = replace(tokens if tokens.input else order.input, output=output)
        cost = self._price(model, guessed, used.long_cache_writes)
        return replace(cost, estimated=bool(cost.usd))
