"""Why the loop did something, or why it does nothing."""

from typing import Annotated

import typer

from looop.cli.console import AsJson, profile_of, show, show_json
from looop.model.waiting import local_time, span
from looop.snapshots.chain import Chain
from looop.status.health import Health
from looop.status.why import explain, why_idle


def why(
    ctx: typer.Context,
    name: Annotated[
        str | None, typer.Argument(metavar="[ID]", help='A snapshot, as the journal names it, or "last".')
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Explain a move; with no id, why the loop is idle now."""
    profile = profile_of(ctx).require()
    chain = Chain.to_read(profile)
    if name is None:
        text = "\n\n".join(why_idle(chain, Health.of(profile)))
        return show_json({"text": text}) if as_json else show(text)
    told = explain(chain, chain.find(name))
    if as_json:
        show_json(told.as_json())
    else:
        when = f", {local_time(told.ts)} ({span(profile.clock() - told.ts)} ago)" if told.ts else ""
        show(f"Snapshot {told.id}{when}\n", bold=True)
        show("\n\n".join(told.paragraphs))
        show(f"\n`looop diff {int(told.id)}` shows what it changed in the policy, if anything.", dim=True)
    raise typer.Exit(0 if told.verified else 1)
