"""What changed in the policy, and undoing it."""

from contextlib import suppress
from dataclasses import asdict
from typing import Annotated

import typer

from looop.cli.console import AsJson, profile_of, say, show, show_diff, show_json, show_table
from looop.cli.sending import send
from looop.model.errors import LooopError, Refused
from looop.model.requests import RecordEdits, Rollback
from looop.model.text import clip
from looop.model.waiting import local_time
from looop.pulse.requests import submit
from looop.snapshots.versions import Versions
from looop.store.holder import Holder
from looop.store.profile import Profile

LISTED = 30
_ID_HELP = "A snapshot, or an id from `looop diff --list`."


def diff(
    ctx: typer.Context,
    name: Annotated[str | None, typer.Argument(metavar="[ID]", help=_ID_HELP)] = None,
    as_list: Annotated[bool, typer.Option("--list", help=f"List the last {LISTED} changes.")] = False,
    as_json: AsJson = False,
) -> None:
    versions = _up_to_date(profile_of(ctx).require())
    if as_list:
        found = versions.changes(LISTED)[::-1]
        rows = ((each.id, local_time(each.ts), each.author, clip(each.summary, 120)) for each in found)
        return show_json([{"id": each.id, **asdict(each)} for each in found]) if as_json else show_table(rows)
    if not (found := [versions.find(name)] if name else versions.changes(1)):
        raise Refused("the history holds no policy yet")
    version, text = found[0], versions.diff(found[0])
    if as_json:
        return show_json({"id": version.id, **asdict(version), "diff": text})
    show(f"{version.id}  {local_time(version.ts)}  by {version.author}: {version.summary}", bold=True)
    return show_diff(text) if text else say("it changed nothing in the policy")


def rollback(
    ctx: typer.Context,
    name: Annotated[str, typer.Argument(metavar="ID", help=_ID_HELP)],
    only: Annotated[bool, typer.Option("--only", help="Only the files that it changed.")] = False,
) -> None:
    send(profile_of(ctx), Rollback(name, only))


def _up_to_date(profile: Profile) -> Versions:
    """A running pulse records a person's edits by itself."""
    if not Holder.live(profile):
        with suppress(LooopError, OSError):
            submit(profile, RecordEdits())
    return Versions(profile)
