"""One line of the table, and a fair way to time two things."""

import statistics
from dataclasses import dataclass


@dataclass
class Row:
    measure: str
    ours: float
    baseline: float
    unit: str
    of_baseline: str

    def __str__(self):
        ours, baseline = self._amount(self.ours), self._amount(self.baseline)
        return f"{self.measure} | {ours} | {baseline}: {self.of_baseline} | {self._ratio}"

    def _amount(self, value):
        decimals = 0 if value >= 100 or value % 1 == 0 else 1
        return f"{value:,.{decimals}f} {self.unit}".strip()

    @property
    def _ratio(self):
        if not (self.ours and self.baseline):
            return ""
        ratio = self.ours / self.baseline
        return f"1/{1 / ratio:,.0f}" if ratio < 0.1 else f"{ratio:.2f}"


def by_turns(times, *samplers):
    """The median of each. They take turns, so that a busy moment falls on all alike."""
    rounds = [[sample() for sample in samplers] for _ in range(times + 2)][2:]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]
