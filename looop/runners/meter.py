"""What a run has cost so far. Whatever its runner has not priced is estimated, and never taken to be free."""

import re
from dataclasses import dataclass

from looop.model.faults import Fault
from looop.model.money import PRECISION, Cost, Tokens
from looop.runners.base import Stream, Usage
from looop.runners.prices import price_usd

BYTES_PER_TOKEN = 4
TYPICAL_OUTPUT_TOKENS = 500

_CUT_SHORT = re.compile("disconnected|connection lost|terminated", re.IGNORECASE)


@dataclass(frozen=True)
class Meter:
    stream: Stream
    flat_usd: float
    """The least that a response of unknown size is charged. At zero the runner is free: nothing is estimated."""
    prompt_bytes: int | None
    """None for a command, whose unreported calls cost exactly `flat_usd`."""

    def so_far(self) -> Cost:
        """A response with no usage yet is left out while it is the latest: it is the one that may overshoot."""
        return self._cost(max(self.stream.unmetered - 1, 0))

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
        """The transcript and the stream tell of the same responses, so only the one that tells of more counts."""
        accounts = (self.stream.transcribed.values(), self.stream.unpriced.values())
        fuller = max(accounts, key=lambda account: sum(sum(tokens.counts) for _, tokens in account))
        return [usage for usage in fuller if usage[1]]

    def _cost(self, unmetered: int) -> Cost:
        estimate = sum(price_usd(model, tokens) for model, tokens in self._usage()) if self.flat_usd else 0.0
        if unmetered and not self.stream.transcribed:
            estimate += unmetered * self._response_usd(self.stream.model)
        total = round((self.stream.reported_usd or 0) + estimate, PRECISION)
        return Cost(total, estimated=estimate > 0 or self.stream.price_is_a_guess)

    def _response_usd(self, model: str | None) -> float:
        if self.prompt_bytes is None or not self.flat_usd:
            return self.flat_usd
        return max(self.flat_usd, price_usd(model, Tokens(self.prompt_bytes // BYTES_PER_TOKEN, TYPICAL_OUTPUT_TOKENS)))
