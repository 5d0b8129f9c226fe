"""Spend, with bars."""

from typing import Annotated, Literal

import typer

from looop.cli.console import AsJson, profile_of, safe, say, show, show_json
from looop.model.text import plural, usd
from looop.model.waiting import local_time, next_midnight
from looop.status.cost import Spending, quota_in_words, today_in_words

BAR_WIDTH = 30
SHOWN_DAYS = 14


def cost(
    ctx: typer.Context,
    period: Annotated[Literal["today", "all"], typer.Argument(show_default=False, help="today, or all")] = "all",
    as_json: AsJson = False,
) -> None:
    profile = profile_of(ctx)
    spending, now = Spending.of(profile, only_today=period == "today"), profile.clock()
    totals, budget, days = spending.totals, spending.budget, spending.days
    if totals.bad_lines:
        say(f"{profile.ledger}: {totals.damage}")
    if as_json:
        return show_json(spending.as_json())
    show(f"Today  {today_in_words(budget)}", bold=True)
    if budget.cap_usd:
        _bar("", budget.spent_usd / budget.cap_usd, f"resets at {local_time(next_midnight(now))}")
    for runner, windows in spending.quotas.items():
        show(f"Quota  {quota_in_words(runner, windows)}")
    _bars("By day", {day: spend["usd"] for day, spend in list(days.items())[-SHOWN_DAYS:]})
    _bars("By kind", spending.by("kinds"))
    _bars("By runner", spending.by("runners"))
    spent, calls, estimated = (sum(spend[key] for spend in days.values()) for key in ("usd", "calls", "estimated_usd"))
    remark = f", of which {usd(estimated)} is estimated" if estimated else ""
    return show(f"\nTotal  {usd(spent)} in {plural(calls, 'call')}{remark}", bold=True)


def _bars(title: str, amounts: dict[str, float]) -> None:
    if amounts:
        show(f"\n{title}")
    for name, amount in amounts.items():
        _bar(f"  {name[:14]:<14} {usd(amount):>9}  ", amount / (max(amounts.values()) or 1))


def _bar(before: str, share: float, after: str = "") -> None:
    filled = min(max(round(share * BAR_WIDTH), share > 0), BAR_WIDTH)
    rest = f"{'░' * (BAR_WIDTH - filled)}  {after}" if after else ""
    typer.echo(safe(before or " " * 7) + safe("█" * filled, "cyan") + safe(rest, dim=True))
