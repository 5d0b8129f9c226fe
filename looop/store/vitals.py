"""The writer's signs of life, for `status`. They are rewritten often, never synced, and nothing depends on them."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import Literal, Self

from looop.host import files
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.outcomes import Outcome
from looop.model.troubles import Trouble
from looop.store import records
from looop.store.profile import Profile

BEAT_S = 5.0
FROZEN_AFTER_S = 30.0


@frozen
class Vitals:
    beat: float = 0.0
    """On the monotonic clock, so that neither sleep nor a clock step makes a pulse look frozen."""
    pid: int = 0
    last_tick: float | None = None
    last_good_tick: float | None = None
    outcome: Outcome | None = None
    error: str = ""
    doing: str = ""
    """What slow thing the tick under way is at."""
    problems: tuple[Trouble, ...] = ()
    """What the last tick found wrong with the files that people write."""
    cap_usd: float | Literal["unknown"] | None = "unknown"
    """The daily cap of its last good settings."""

    @classmethod
    def read(cls, profile: Profile) -> Self:
        with suppress(BadInput):
            return records.load(cls, profile.vitals) or cls()
        return cls()

    @property
    def silent_s(self) -> float:
        return time.monotonic() - self.beat

    def written(self, profile: Profile) -> Self:
        fresh = replace(self, beat=time.monotonic())
        with suppress(OSError):
            files.write(profile.vitals, profile.secrets.mask(records.dump(fresh)), sync=False)
        return fresh
