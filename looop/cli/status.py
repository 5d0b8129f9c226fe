"""Whether the pulse is well, and if not, why."""

import typer

from looop.cli.console import AsJson, profile_of, show, show_json, show_table
from looop.model.text import clip, plural
from looop.model.waiting import span
from looop.status.cost import quota_in_words
from looop.status.health import Health
from looop.status.summary import money_in_words, status_as_json, tasks_in_words
from looop.store import journal

SHOWN_WORKERS = 10


def status(ctx: typer.Context, as_json: AsJson = False) -> None:
    profile = profile_of(ctx)
    profile.check_format()
    health = Health.of(profile)
    if as_json:
        show_json(status_as_json(health))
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
    if health.paused:
        pulse += ", paused until `looop resume`"
    rows = [("pulse", pulse)]
    if settings:
        rows.append(("runner", settings.runner if settings.decider else "none; only rules decide"))
    rows.append(("today", money_in_words(health)))
    rows += [("quota", quota_in_words(runner, windows)) for runner, windows in health.quotas.items()]
    if vitals.last_tick and vitals.outcome:
        rows.append(("last tick", f"{vitals.outcome.kind}, {span(now - vitals.last_tick)} ago"))
    rows += [("last move", clip(line.removeprefix("- "), 200)) for line in last_moves]
    if summary := tasks_in_words(health):
        rows.append(("tasks", summary))
    recent = [each for each in health.workers if each.is_current(now)]
    rows += [("worker", f"{each.task.id} {each.state}: {each.in_words}") for each in recent[-SHOWN_WORKERS:]]
    rows += [("loop run", f"{run} is under way; see `looop loop show {run.rpartition('-')[0]}`") for run in health.runs]
    if health.waiting_asks:
        rows.append(("waiting", f"{plural(len(health.waiting_asks), 'ask')} for you; see `looop asks`"))
    return rows
