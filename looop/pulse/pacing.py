"""When to look again."""

from collections.abc import Iterable
from dataclasses import dataclass

from looop.model.outcomes import Outcome
from looop.model.state import State
from looop.model.waiting import Wait

BURST = 1_000
PACED_S = 1.0
ECHO_WITHIN_S = 0.5
LONGEST_ECHO_PAUSE_S = 5.0


def next_wake(outcome: Outcome, moves_in_a_row: int, state: State, sensors: Iterable[Wait], now: float) -> Wait:
    """After a move, at once, though a queue that never drains is paced. Otherwise when the first wait runs out."""
    if outcome.moved:
        return Wait(now, now if moves_in_a_row < BURST else now + PACED_S)
    waits = [
        state.follow_up,
        *(s.wait for s in state.streaks.values()),
        *(f.backoff.wait for f in state.rule_failures.values()),
    ]
    timers = (*state.timers.values(), *state.loop_timers.values())
    ends = [outcome.until, *(timer.due for timer in timers), *(wait.until for wait in waits if wait)]
    return Wait(now, min([*(end for end in ends if end and end > now), *(wait.until for wait in sensors)]))


@dataclass
class Echoes:
    """Slows the response to watched paths while it leads to no move, as when a sensor stirs its own path."""

    pause_s: float = 0.0
    ready_at: float = 0.0

    def responded(self, monotonic: float) -> None:
        is_echo = monotonic - self.ready_at < ECHO_WITHIN_S
        self.pause_s = min(max(self.pause_s * 2, 0.01), LONGEST_ECHO_PAUSE_S) if is_echo else 0.0
        self.ready_at = monotonic + self.pause_s
