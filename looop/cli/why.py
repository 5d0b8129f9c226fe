"""Why the loop did something, or why it does nothing."""

from textwrap import indent
from typing import Annotated

import typer

from looop.cli.console import AsJson, profile_of, show, show_json
from looop.model.waiting import local_time, span
from looop.snapshots.chain import Chain
from looop.status.why import Explanation, why_idle


def why(
    ctx: typer.Context,
    name: Annotated[
        str | None, typer.Argument(metavar="[ID]", help='A snapshot, "last", a task, or a commit that has landed.')
    ] = None,
    as_json: AsJson = False,
) -> None:
    profile = profile_of(ctx).require()
    chain = Chain.to_read(profile)
    if name is None:
        from looop.status.health import Health

        text = "\n\n".join(why_idle(chain, Health.of(profile)))
        return show_json({"text": text}) if as_json else show(text)
    from looop.status.subjects import explain_named

    told = explain_named(chain, name)
    if as_json:
        show_json(told.as_json())
    elif isinstance(told, Explanation):
        _show_snapshot(told, profile.clock())
    else:
        show("\n\n".join(told.paragraphs))
    raise typer.Exit(1 if isinstance(told, Explanation) and not told.verified else 0)


def _show_snapshot(told: Explanation, now: float) -> None:
    when = f", {local_time(told.ts)} ({span(now - told.ts)} ago)" if told.ts else ""
    show(f"Snapshot {told.id}{when}\n", bold=True)
    show("\n\n".join(told.paragraphs))
    if told.output:
        show("\nIts command printed:", bold=True)
        show(indent(told.output.rstrip("\n"), "  "))
    if told.kind != "landing":
        show(f"\n`looop diff {int(told.id)}` shows what it changed in the policy, if anything.", dim=True)
