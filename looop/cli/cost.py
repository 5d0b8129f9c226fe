"""What has been spent, and what is left today."""

from collections import Counter
from typing import Annotated, Any, Literal

import typer

from looop.cli.console import AsJson, profile_of, safe, say, show, show_json
from looop.model.money import PRECISION, Budget
from looop.model.text import plural, usd
from looop.model.waiting import local_day, local_time, next_midnight
from looop.store import allowances
from looop.store.ledger import Ledger, Totals
from looop.store.settings import read_settings

BAR_WIDTH = 30
SHOWN_DAYS = 14


def cost(
    ctx: typer.Context,
    period: Annotated[Literal["today", "all"], typer.Argument(show_default=False, help="today, or all")] = "all",
    as_json: AsJson = False,
) -> None:
    """Show spend by day, kind and runner, and what is left today."""
    profile = profile_of(ctx)
    ledger, now = Ledger(profile), profile.clock()
    totals, budget = ledger.totals(), allowances.budget(profile, ledger, read_settings(profile))
    days = {day: spend for day, spend in sorted(totals.days.items()) if period == "all" or day == str(local_day(now))}
    if totals.bad_lines:
        say(f"{profile.ledger}: {totals.damage}")
    if as_json:
        return show_json(_as_json(totals, budget, days))
    show(f"Today  {today_in_words(budget)}", bold=True)
    if budget.cap_usd:
        _bar("", budget.spent_usd / budget.cap_usd, f"resets at {local_time(next_midnight(now))}")
    _bars("By day", {day: spend["usd"] for day, spend in list(days.items())[-SHOWN_DAYS:]})
    _bars("By kind", _summed(days, "kinds"))
    _bars("By runner", _summed(days, "runners"))
    spent, calls, estimated = (sum(spend[key] for spend in days.values()) for key in ("usd", "calls", "estimated_usd"))
    remark = f", of which {usd(estimated)} is estimated" if estimated else ""
    return show(f"\nTotal  {usd(spent)} in {plural(calls, 'call')}{remark}", bold=True)


def today_in_words(budget: Budget) -> str:
    if budget.cap_usd is None:
        return f"{usd(budget.spent_usd)} spent; there is no daily cap"
    reserved = f", {usd(budget.reserved_usd)} set aside for running calls" if budget.reserved_usd else ""
    return f"{usd(budget.spent_usd)} of {usd(budget.cap_usd)} spent{reserved}, {usd(budget.left_usd)} left"


def _as_json(totals: Totals, budget: Budget, days: dict[str, dict[str, Any]]) -> dict[str, Any]:
    return {
        "today_usd": budget.spent_usd,
        "total_usd": totals.total_usd,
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
            for day, spend in days.items()
        ],
        "by_kind": _summed(days, "kinds"),
        "by_runner": _summed(days, "runners"),
    }


def _summed(days: dict[str, dict[str, Any]], group: str) -> dict[str, float]:
    sums: Counter[str] = Counter()
    for spend in days.values():
        sums.update(spend[group])
    return {name: round(amount, PRECISION) for name, amount in sums.most_common()}


def _bars(title: str, amounts: dict[str, float]) -> None:
    if amounts:
        show(f"\n{title}")
    for name, amount in amounts.items():
        _bar(f"  {name[:14]:<14} {usd(amount):>9}  ", amount / (max(amounts.values()) or 1))


def _bar(before: str, share: float, after: str = "") -> None:
    filled = min(max(round(share * BAR_WIDTH), share > 0), BAR_WIDTH)
    rest = f"{'░' * (BAR_WIDTH - filled)}  {after}" if after else ""
    typer.echo(safe(before or " " * 7) + safe("█" * filled, "cyan") + safe(rest, dim=True))
