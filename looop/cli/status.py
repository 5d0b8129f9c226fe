"""Whether the pulse is well, and if not, why."""

from typing import Any

import typer

from looop.cli.console import AsJson, profile_of, show, show_json, show_table
from looop.cli.cost import today_in_words
from looop.model.text import clip, plural
from looop.model.waiting import span, utc_time
from looop.store import journal
from looop.store.health import Health

SHOWN_WORKERS = 10


def status(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Show whether all is well. Exits 1 if not."""
    profile = profile_of(ctx)
    profile.check_format()
    health = Health.of(profile)
    if as_json:
        show_json(_as_json(health))
    else:
        show_table(_rows(health, profile.clock(), journal.tail(profile, 1)))
        for trouble in health.troubles:
            show(f"\n! {trouble.message}", "red")
            if trouble.fix:
                show(f"  {trouble.fix}", dim=True)
    raise typer.Exit(0 if health.healthy else 1)


def _rows(health: Health, now: float, last_moves: list[str]) -> list[tuple[str, str]]:
    vitals, settings = health.vitals, health.settings
    pulse = f"running (pid {health.pulse.pid})" if health.pulse else "not running"
    rows = [("pulse", pulse + (", paused until `looop resume`" if health.paused else ""))]
    if settings:
        rows.append(("runner", settings.runner if settings.decider else "none; only rules decide"))
        rows.append(("today", today_in_words(health.budget)))
    if vitals.last_tick and vitals.outcome:
        rows.append(("last tick", f"{vitals.outcome.kind}, {span(now - vitals.last_tick)} ago"))
    rows += [("last move", clip(line.removeprefix("- "), 200)) for line in last_moves]
    recent = [each for each in health.workers if each.is_current(now)]
    rows += [("worker", f"{each.worker.id} {each.state}: {each.in_words}") for each in recent[-SHOWN_WORKERS:]]
    rows += [("loop run", f"{run} is under way; see `looop loop show {run.rpartition('-')[0]}`") for run in health.runs]
    if health.waiting_asks:
        rows.append(("waiting", f"{plural(len(health.waiting_asks), 'ask')} for you; see `looop asks`"))
    return rows


def _as_json(health: Health) -> dict[str, Any]:
    vitals = health.vitals
    return {
        "healthy": health.healthy,
        "pulse": {"running": bool(health.pulse), "pid": health.pulse.pid if health.pulse else None},
        "paused": health.paused,
        "runner": health.settings.runner if health.settings else None,
        "today_usd": health.budget.spent_usd,
        "max_daily_usd": health.budget.cap_usd,
        "last_tick": vitals.last_tick and utc_time(vitals.last_tick),
        "last_good_tick": vitals.last_good_tick and utc_time(vitals.last_good_tick),
        "outcome": vitals.outcome.kind if vitals.outcome else None,
        "asks": health.waiting_asks,
        "workers": [each.as_json() for each in health.workers],
        "runs": health.runs,
        "troubles": [{"key": each.key, "message": each.message, "fix": each.fix} for each in health.troubles],
    }
