"""Listing, writing and dropping schedules."""

from typing import Annotated

import typer

from looop.cli.console import AsJson, profile_of, say, show_json, show_table
from looop.cli.policy import edit
from looop.model.actions import DropSchedule, WriteSchedule
from looop.model.schema import validate
from looop.status.schedules import schedules_of

Name = Annotated[str, typer.Argument(metavar="NAME")]

schedule = typer.Typer(invoke_without_command=True)


@schedule.callback()
def _schedule(ctx: typer.Context, as_json: AsJson = False) -> None:
    if not ctx.invoked_subcommand:
        list_schedules(ctx, as_json)


@schedule.command("list")
def list_schedules(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the schedules, and when each is next due."""
    found = schedules_of(profile_of(ctx))
    if as_json:
        show_json([each.as_json() for each in found])
    elif found:
        show_table([each.name, *each.in_words] for each in found)
    else:
        say("there are no schedules")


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
