"""Holds what an agent sends to its model until the meter has seen all that the agent reported before sending it.

An agent can report a response's cost and send its next request in the same instant. Without this, the kill at its
allowance would race that request.
"""

import threading


class RequestGate:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._turns, self._is_locked = 0, False

    def wait(self) -> None:
        """Takes two turns, as the first may rest on what was read before this call. Raises OSError once locked."""
        with self._changed:
            due = self._turns + 2
            self._changed.wait_for(lambda: self._is_locked or self._turns >= due)
            if self._is_locked:
                raise ConnectionAbortedError

    def turn(self) -> None:
        """The agent's stream and transcript were just read, and it is within its allowance."""
        with self._changed:
            self._turns += 1
            self._changed.notify_all()

    def lock(self) -> None:
        with self._changed:
            self._is_locked = True
            self._changed.notify_all()
