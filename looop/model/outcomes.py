"""What a tick came to."""

from typing import Literal

from looop.model.frozen import frozen

OutcomeKind = Literal["acted", "parked", "refused", "unchanged", "paused", "backoff", "budget", "failed"]


@frozen
class Outcome:
    kind: OutcomeKind
    detail: str = ""
    until: float | None = None
    """When the same world is worth another look."""
    action: str | None = None
    ask: str | None = None
    cost_usd: float = 0.0
    snapshot: str | None = None

    @property
    def halted(self) -> bool:
        """It failed before it could make a move, and so it waits."""
        return self.kind == "failed" and self.until is not None

    @property
    def moved(self) -> bool:
        return self.kind in ("acted", "parked", "refused", "failed") and not self.halted
