"""How checks ended, and when a failure is believed."""

from collections.abc import Callable, Sequence
from dataclasses import field

from looop.model.frozen import frozen
from looop.model.workers import Check, CheckResult, Doubt

FROM_CHECKS = ("changed-tests", "weakened-tests", "flaky")
"""The doubts that put a passing check in question."""


@frozen
class Checked:
    results: list[CheckResult]
    doubts: list[Doubt] = field(default_factory=list)

    @property
    def failed(self) -> list[CheckResult]:
        return [result for result in self.results if not result.passed]


def run_checks(checks: Sequence[Check], attempt: Callable[[Check], CheckResult]) -> Checked:
    """A failure is believed only if it comes again. One that could not run is not tried twice."""
    checked = Checked([])
    for check in checks:
        result = first = attempt(check)
        if first.ran and not first.passed:
            result = attempt(check)
        if result.passed and not first.passed:
            checked.doubts.append(Doubt("flaky", f"`{check.cmd}` failed once, and then passed", first.output))
        checked.results.append(result)
    return checked
