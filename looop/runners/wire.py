"""What a run has cost, by the gateway's count. The runner's own report is a check on that, and stands in without it."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from looop.gateway.models import Models
from looop.gateway.purse import Purse
from looop.model.faults import Fault
from looop.model.frozen import frozen
from looop.model.money import Cost, Quota, Tokens, held_until
from looop.runners import prices
from looop.runners.logins import Login
from looop.runners.meter import Meter


def models_for(
    login: Login,
    flat_usd: float,
    rates: list[float] | None,
    keep_quota: float,
    *,
    is_confined: bool,
    log: Callable[[str], None],
) -> Models:
    """With no money yet. A free runner needs none."""
    price = partial(prices.cost_of, rates=rates) if flat_usd else _nothing
    purse = Purse(price, 0 if flat_usd else math.inf)
    return Models(login.hosts, login.own_servers, login.keys, login.subscription, purse, keep_quota, is_confined, log)


def _nothing(_model: str | None, _tokens: Tokens, _long_cache_writes: int) -> Cost:
    return Cost()


@frozen
class Tally:
    meter: Meter
    models: Models | None

    def allow(self, usd: float) -> None:
        if self.models and self.meter.flat_usd:
            self.models.purse.allow(usd)

    def so_far(self) -> Cost:
        return self._at_the_wire() or self.meter.so_far()

    def in_the_end(self, fault: Fault | None) -> Cost:
        return self._at_the_wire() or self.meter.in_the_end(fault)

    @property
    def if_lost_usd(self) -> float:
        if self.models and self.models.purse.spent.usd:
            return max(self.models.purse.if_lost_usd, self.so_far().usd)
        return self.meter.if_lost_usd

    @property
    def model(self) -> str | None:
        return self.meter.stream.model or (self.models.purse.model if self.models else None)

    @property
    def quota(self) -> list[Quota]:
        return self.models.quota if self.models else []

    def is_past(self, allowance_usd: float) -> bool:
        """The response that passes it is used to the full. The run ends when it asks for another."""
        if not (self.models and self.models.purse.requests):
            return self.meter.so_far().usd > allowance_usd
        purse = self.models.purse
        elsewhere_usd = (self.meter.stream.reported_usd or 0) - purse.if_lost_usd
        return (
            purse.has_refused or self.models.has_kept_quota or (elsewhere_usd > 0 and self.so_far().usd > allowance_usd)
        )

    def fault(self, fault: Fault | None, now: float) -> Fault | None:
        """The gateway knows better than the runner why it refused a request, and when a limit ends."""
        if not (self.models and fault) or fault.kind == "stopped":
            return fault
        until = held_until(self.models.quota, self.models.keep_quota, now)
        if self.models.has_kept_quota:
            return Fault("usage_limit", "the rest of its subscription's window is kept for you", until)
        if self.models.purse.has_refused:
            return Fault("allowance")
        return replace(fault, resets_at=fault.resets_at or until) if fault.kind == "usage_limit" else fault

    def _at_the_wire(self) -> Cost | None:
        if not (self.models and self.models.purse.requests):
            return None
        counted, stream = self.models.purse.spent, self.meter.stream
        reported_usd = stream.reported_usd or 0
        return Cost(reported_usd, stream.price_is_a_guess) if reported_usd > counted.usd + 1e-6 else counted
