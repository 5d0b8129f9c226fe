"""What waits for a person, and their replies."""

from typing import Annotated

import typer

from looop.cli.console import AsJson, complain, profile_of, say, show, show_diff, show_json, text_from
from looop.cli.sending import send
from looop.model.requests import Respond
from looop.model.waiting import span
from looop.status.asks import ask_as_json, waiting_asks
from looop.store.writer import read_state

AskId = Annotated[str, typer.Argument(metavar="ID", help="The ask's id, or its start.")]
Words = Annotated[list[str], typer.Argument(metavar="TEXT", help='Your words; "-" reads them from standard input.')]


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


def approve(ctx: typer.Context, ask_id: AskId) -> None:
    send(profile_of(ctx), Respond("approve", ask_id), needs_pulse=True)


def deny(
    ctx: typer.Context,
    ask_id: AskId,
    reason: Annotated[list[str] | None, typer.Argument(help="Told to the decider.")] = None,
) -> None:
    send(profile_of(ctx), Respond("deny", ask_id, text_from(" ".join(reason)) if reason else ""))


def answer(ctx: typer.Context, ask_id: AskId, words: Words) -> None:
    send(profile_of(ctx), Respond("answer", ask_id, text_from(" ".join(words))), needs_pulse=True)
