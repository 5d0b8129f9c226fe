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
    at_most: float
    """Times the baseline."""
    also_met: bool = True
    target: str = ""

    def __str__(self):
        ratio = self.ours / self.baseline
        ours, baseline = (
            f"{value:,.{0 if value >= 100 or value % 1 == 0 else 1}f} {self.unit}"
            for value in (self.ours, self.baseline)
        )
        shown = f"1/{1 / ratio:,.0f}" if ratio < 0.1 else f"{ratio:.2f}"
        verdict = "met" if ratio <= self.at_most and self.also_met else "**missed**"
        return f"| {self.measure} | {ours} | {baseline}: {self.of_baseline} | {shown} | {self.target or f'{self.at_most:g}'} | {verdict} |"


def by_turns(times, *samplers):
    """The median of each. They take turns, so that a busy moment falls on all alike."""
    rounds = [[sample() for sample in samplers] for _ in range(times + 2)][2:]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]
