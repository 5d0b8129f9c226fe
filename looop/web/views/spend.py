"""What has been spent, against the cap."""

from datetime import date, timedelta
from typing import Self

from looop.model.frozen import frozen
from looop.model.waiting import local_day
from looop.status.cost import Spending, quota_in_words
from looop.status.health import Health
from looop.web.site import Screen, Visit

CHART_DAYS = 14


@frozen
class Chart:
    days: list[tuple[date, float]]
    cap_usd: float | None

    @classmethod
    def of(cls, health: Health) -> Self:
        totals, today = health.ledger.totals(), local_day(health.profile.clock())
        days = [today - timedelta(days=back) for back in reversed(range(CHART_DAYS))]
        return cls([(day, totals.day_usd(str(day))) for day in days], health.budget.cap_usd)

    def share(self, amount: float) -> float:
        """Of the chart's height."""
        return amount / (1.1 * max(self.cap_usd or 0, *(spent for _, spent in self.days)) or 1)


def view(visit: Visit) -> Screen:
    health = visit.health
    totals = health.ledger.totals()
    values = {
        "chart": Chart.of(health),
        "spending": Spending(totals, health.budget, dict(sorted(totals.days.items())), health.quotas),
        "quotas": [quota_in_words(runner, windows) for runner, windows in health.quotas.items()],
    }
    return Screen("spend.html", "Spend", values)
