"""When a turn on a node sends a heartbeat. Temporal Cloud bills each one."""

from dataclasses import dataclass

BEATS_BEFORE_LOST = 4
GAP_PER_QUIET_S = 0.25


@dataclass
class Heartbeats:
    """They come quickly after a stir, when a person is likely to be looking, and then slow down."""

    lost_after_s: float
    carried_bytes: int
    """How much of the log's end one carries."""
    stirred_at: float
    sent_at: float | None = None
    sent_log_end: int = 0

    def stir(self, now: float) -> None:
        self.stirred_at = now

    def is_due(self, now: float, log_end: int) -> bool:
        if self.sent_at is None:
            return True
        if abs(log_end - self.sent_log_end) > self.carried_bytes / 2:
            return True  # What no heartbeat has carried would be missing from the log for good.
        gap_s = (self.sent_at - self.stirred_at) * GAP_PER_QUIET_S
        return now - self.sent_at >= min(gap_s, self.lost_after_s / BEATS_BEFORE_LOST)

    def sent(self, now: float, log_end: int) -> None:
        self.sent_at, self.sent_log_end = now, log_end
