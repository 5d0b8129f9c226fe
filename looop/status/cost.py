"""What has been spent, and what is left today."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

from looop.model.money import PRECISION, Budget
from looop.model.text import usd
from looop.model.waiting import local_day
from looop.store import allowances
from looop.store.ledger import Ledger, Totals
from looop.store.profile import Profile
from looop.store.settings import read_settings


@dataclass(frozen=True)
class Spending:
    totals: Totals
    budget: Budget
    days: dict[str, dict[str, Any]]
    """Those that were asked for, in order."""

    @classmethod
    def of(cls, profile: Profile, *, only_today: bool = False) -> Self:
        ledger, today = Ledger(profile), str(local_day(profile.clock()))
        days = {day: spend for day, spend in sorted(ledger.totals().days.items()) if day == today or not only_today}
        return cls(ledger.totals(), allowances.budget(profile, ledger, read_settings(profile)), days)

    def by(self, group: str) -> dict[str, float]:
        """By "kinds" or "runners", the largest first."""
        sums: Counter[str] = Counter()
        for spend in self.days.values():
            sums.update(spend[group])
        return {name: round(amount, PRECISION) for name, amount in sums.most_common()}

    def as_json(self) -> dict[str, Any]:
        budget = self.budget
        return {
            "today_usd": budget.spent_usd,
            "total_usd": self.totals.total_usd,
            "max_daily_usd": budget.cap_usd,
            "left_usd": None if budget.cap_usd is None else budget.left_usd,
            "reserved_usd": budget.reserved_usd,
            "days": [
                {
                    "day": day,
                    "cost_usd": round(spend["usd"], PRECISION),
                    "estimated_usd": round(spend["estimated_usd"], PRECISION),
                    "calls": spend["calls"],
                }
                for day, spend in self.days.items()
            ],
            "by_kind": self.by("kinds"),
            "by_runner": self.by("runners"),
        }


def today_in_words(budget: Budget) -> str:
    if budget.cap_usd is None:
        return f"{usd(budget.spent_usd)} spent; there is no daily cap"
    reserved = f", {usd(budget.reserved_usd)} set aside for running calls" if budget.reserved_usd else ""
    return f"{usd(budget.spent_usd)} of {usd(budget.cap_usd)} spent{reserved}, {usd(budget.left_usd)} left"
