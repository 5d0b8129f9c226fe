"""What has been spent, and what is left today."""

from collections import Counter
from typing import Any, Self

from looop.model.frozen import frozen
from looop.model.money import PRECISION, Budget, Quota
from looop.model.text import usd
from looop.model.waiting import local_day, local_time, utc_time
from looop.store import allowances
from looop.store.ledger import Ledger, Totals
from looop.store.profile import Profile
from looop.store.settings import read_settings
from looop.store.writer import state_to_show


@frozen
class Spending:
    totals: Totals
    budget: Budget
    days: dict[str, dict[str, Any]]
    """Those that were asked for, in order."""
    quotas: dict[str, list[Quota]]

    @classmethod
    def of(cls, profile: Profile, *, only_today: bool = False) -> Self:
        ledger, today = Ledger(profile), str(local_day(profile.clock()))
        days = {day: spend for day, spend in sorted(ledger.totals().days.items()) if day == today or not only_today}
        budget = allowances.budget(profile, ledger, read_settings(profile))
        return cls(ledger.totals(), budget, days, state_to_show(profile).current_quotas(profile.clock()))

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
            "quotas": quotas_as_json(self.quotas),
        }


def today_in_words(budget: Budget) -> str:
    if budget.cap_usd is None:
        return f"{usd(budget.spent_usd)} spent; there is no daily cap"
    reserved = f", {usd(budget.reserved_usd)} set aside for running calls" if budget.reserved_usd else ""
    return f"{usd(budget.spent_usd)} of {usd(budget.cap_usd)} spent{reserved}, {usd(budget.left_usd)} left"


def quotas_as_json(quotas: dict[str, list[Quota]]) -> dict[str, Any]:
    return {
        name: [{"used": w.used, "resets_at": utc_time(w.resets_at)} for w in windows]
        for name, windows in quotas.items()
    }


def quota_in_words(runner: str, windows: list[Quota]) -> str:
    parts = (f"{each.used:.0%} used of the window that resets at {local_time(each.resets_at)}" for each in windows)
    return f"{runner}: {'; '.join(parts)}"
