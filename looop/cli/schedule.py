"""Listing, writing and dropping schedules."""

from typing import Annotated

import typer

from looop.cli.console import AsJson, profile_of, say, show_json, show_table
from looop.cli.policy import edit
from looop.model.actions import DropSchedule, WriteSchedule
from looop.model.schema import validate
from looop.model.waiting import local_time, utc_time
from looop.policy.schedules import Schedules
from looop.store.writer import read_state

Name = Annotated[str, typer.Argument(metavar="NAME")]

schedule = typer.Typer(help="List, write or drop schedules, which wake the decider.", invoke_without_command=True)


@schedule.callback()
def _schedule(ctx: typer.Context, as_json: AsJson = False) -> None:
    if not ctx.invoked_subcommand:
        list_schedules(ctx, as_json)


@schedule.command("list")
def list_schedules(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the schedules, and when each is next due."""
    profile = profile_of(ctx)
    timers, rows, objects = read_state(profile).timers, [], []
    for key, file in Schedules(profile).refresh().items():
        name, found = key.removeprefix("schedules/").removesuffix(".json"), file.schedule
        if found is None:
            rows.append((name, file.problem, "", ""))
            objects.append({"name": name, "error": file.problem})
            continue
        due = found.timer(timers.get(key), profile.zone, profile.clock()).due
        rows.append((name, found.when, f"next at {local_time(due)}", found.note or ""))
        objects.append({"name": name, **found.model_dump(), "next": utc_time(due)})
    if as_json:
        return show_json(objects)
    return show_table(rows) if rows else say("there are no schedules")


@schedule.command("write")
def write_schedule(
    ctx: typer.Context,
    name: Name,
    once_in: Annotated[str | None, typer.Option("--in", metavar="DURATION", help="Once, as in 90m.")] = None,
    every: Annotated[str | None, typer.Option(metavar="DURATION", help="Again and again, as in 6h.")] = None,
    cron: Annotated[str | None, typer.Option(metavar="EXPR", help='In local time, as in "0 9 * * 1-5".')] = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="What the decider is told then.")] = None,
) -> None:
    """Create or replace a schedule."""
    fields = {"name": name, "in_s": once_in, "every_s": every, "cron": cron, "note": note}
    edit(profile_of(ctx), validate(WriteSchedule, fields, "schedule"))


@schedule.command("drop")
def drop_schedule(ctx: typer.Context, name: Name) -> None:
    """Remove a schedule."""
    edit(profile_of(ctx), validate(DropSchedule, {"name": name}, "schedule"))
