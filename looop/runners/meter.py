"""What a run has cost by its runner's own account. What that has not priced is estimated, never taken as free."""

import re

from looop.gateway.purse import BYTES_PER_TOKEN, TYPICAL_OUTPUT_TOKENS
from looop.model.faults import Fault
from looop.model.frozen import frozen
from looop.model.money import PRECISION, Cost, Tokens
from looop.runners.base import Stream, Usage
from looop.runners.prices import price_usd

_CUT_SHORT = re.compile("disconnected|connection lost|terminated", re.IGNORECASE)


@frozen
class Meter:
    stream: Stream
    flat_usd: float
    """The least that a response of unknown size is charged. At zero the runner is free: nothing is estimated."""
    prompt_bytes: int | None
    """None for a command, whose unreported calls cost exactly `flat_usd`."""

    def so_far(self) -> Cost:
        """The response under way is taken to cost what the one before it did, if that is known."""
        unmetered = self.stream.unmetered
        return self._cost(max(unmetered - 1, 0), expected_usd=self._last_response_usd() if unmetered else 0)

    def in_the_end(self, fault: Fault | None) -> Cost:
        """A run that showed no sign of spend is charged one response, unless the provider turned it away."""
        stream = self.stream
        silent = stream.reported_usd is None and not self._usage()
        turned_away = fault is not None and (
            fault.kind in ("login", "usage_limit") if stream.error is None else not _CUT_SHORT.search(fault.detail)
        )
        free_of_charge = turned_away and self.prompt_bytes is not None
        return self._cost(max(stream.unmetered, silent and not free_of_charge))

    @property
    def if_lost_usd(self) -> float:
        """What to book if the rest of the run is never seen. It waits for no price look-up before the first answer."""
        seen_usd = self.so_far().usd
        return seen_usd if seen_usd and self.prompt_bytes is None else max(seen_usd, self._response_usd(None))

    def _usage(self) -> list[Usage]:
        return [usage for usage in self.stream.unpriced.values() if usage[1]]

    def _cost(self, unmetered: int, expected_usd: float = 0) -> Cost:
        estimate = expected_usd + sum(map(self._price_usd, self._usage()))
        if unmetered:
            estimate += unmetered * self._response_usd(self.stream.model)
        total = round((self.stream.reported_usd or 0) + estimate, PRECISION)
        return Cost(total, estimated=estimate > 0 or self.stream.price_is_a_guess)

    def _response_usd(self, model: str | None) -> float:
        if self.prompt_bytes is None:
            return self.flat_usd
        typical = Tokens(self.prompt_bytes // BYTES_PER_TOKEN, TYPICAL_OUTPUT_TOKENS)
        return max(self.flat_usd, self._price_usd((model, typical)), self._last_response_usd())

    def _last_response_usd(self) -> float:
        reported_usd, usage = self.stream.last_response
        return reported_usd or self._price_usd(usage)

    def _price_usd(self, usage: Usage) -> float:
        model, tokens = usage
        return price_usd(model, tokens) if self.flat_usd and tokens else 0.0
