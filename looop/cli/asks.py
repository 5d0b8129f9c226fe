"""What waits for a person."""

import typer

from looop.cli.console import AsJson, complain, profile_of, say, show, show_diff, show_json
from looop.model.waiting import span
from looop.status.asks import ask_as_json, waiting_asks
from looop.store.writer import read_state


def asks(ctx: typer.Context, as_json: AsJson = False) -> None:
    profile = profile_of(ctx)
    waiting, damaged = waiting_asks(profile)
    for message in damaged:
        complain(message)
    if as_json:
        show_json([ask_as_json(*each) for each in waiting])
        return
    for ask, preview in waiting:
        show(f"{ask.id}  {ask.title}  ({span(profile.clock() - ask.ts)} ago)", bold=True)
        if preview.reason:
            show(f"  its reason: {preview.reason}", dim=True)
        if preview.is_diff:
            show_diff(preview.text, "  │ ")
        else:
            show("\n".join(f"  │ {line}" for line in preview.text.split("\n")))
        if preview.problem:
            show(f"  it can no longer run: {preview.problem}", "yellow")
        show(f"  {ask.command}  or  looop deny {ask.id}\n", dim=True)
    for ask_id in read_state(profile).approved:
        say(f"ask {ask_id} is approved, and waits for the pulse; `looop deny {ask_id}` takes that back")
    if not waiting:
        say("no ask is waiting for you; `looop inbox` also has tasks that need you")
