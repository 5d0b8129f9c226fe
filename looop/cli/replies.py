"""A person's replies to asks."""

from typing import Annotated

import typer

from looop.cli.console import profile_of, text_from
from looop.cli.sending import send
from looop.model.requests import Respond

AskId = Annotated[str, typer.Argument(metavar="ID", help="The ask's id, or its start.")]
Words = Annotated[list[str], typer.Argument(metavar="TEXT", help='Your words; "-" reads them from standard input.')]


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
