"""Why the loop did something, or why it does nothing. Each answer loads its own code."""

from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from looop.cli.console import AsJson, profile_of, show, show_json
from looop.model.waiting import local_time, span
from looop.store.profile import Profile
from looop.store.writer import state_to_show

if TYPE_CHECKING:
    from looop.status.why import Explanation


def why(
    ctx: typer.Context,
    name: Annotated[
        str | None, typer.Argument(metavar="[ID]", help='A snapshot, "last", a task, or a commit that has landed.')
    ] = None,
    as_json: AsJson = False,
) -> None:
    profile = profile_of(ctx).require()
    if name is None:
        _tell_why_idle(profile, as_json=as_json)
    else:
        _explain(profile, name, as_json=as_json)


def _tell_why_idle(profile: Profile, *, as_json: bool) -> None:
    from looop.snapshots.folder import SnapshotFolder
    from looop.status.health import Health
    from looop.status.idle import why_idle

    snapshots = SnapshotFolder(profile, state_to_show(profile).head)
    text = "\n\n".join(why_idle(snapshots, Health.of(profile)))
    if as_json:
        show_json({"text": text})
    else:
        show(text)


def _explain(profile: Profile, name: str, *, as_json: bool) -> None:
    from looop.snapshots.chain import Chain
    from looop.status.subjects import explain_named
    from looop.status.why import Explanation

    told = explain_named(Chain.to_read(profile), name)
    if as_json:
        show_json(told.as_json())
    elif isinstance(told, Explanation):
        _show_snapshot(told, profile.clock())
    else:
        show("\n\n".join(told.paragraphs))
    raise typer.Exit(1 if isinstance(told, Explanation) and not told.verified else 0)


def _show_snapshot(told: "Explanation", now: float) -> None:
    when = f", {local_time(told.ts)} ({span(now - told.ts)} ago)" if told.ts else ""
    show(f"Snapshot {told.id}{when}\n", bold=True)
    show("\n\n".join(told.paragraphs))
    if told.output:
        show("\nIts command printed:", bold=True)
        show(indent(told.output.rstrip("\n"), "  "))
    if told.kind != "landing":
        show(f"\n`looop diff {int(told.id)}` shows what it changed in the policy, if anything.", dim=True)
