"""The commands that a worker runs, from inside its sandbox."""

import os
from typing import Annotated

import typer

from looop.cli.console import say, show, text_from
from looop.model.errors import Refused
from looop.supervisor import mailbox

Name = Annotated[str, typer.Argument(metavar="NAME")]


def ask(
    words: Annotated[list[str], typer.Argument(metavar="QUESTION")],
    option: Annotated[list[str] | None, typer.Option(help="A possible answer; may be repeated.")] = None,
) -> None:
    mailbox.ask(mailbox.own_folder(os.environ), text_from(" ".join(words)), option or [])
    show("Asked. End your turn now; you will be resumed with the answer.")


def give_up(words: Annotated[list[str], typer.Argument(metavar="REASON")]) -> None:
    mailbox.give_up(mailbox.own_folder(os.environ), text_from(" ".join(words)))
    show("Noted. End your turn now.")


def told() -> None:
    messages = mailbox.take_messages(mailbox.own_folder(os.environ))
    for message in messages:
        show(message)
    if not messages:
        say("there are no new messages")


def claim(name: Name) -> None:
    _request(name, wanted=True)


def unclaim(name: Name) -> None:
    _request(name, wanted=False)


def _request(name: str, *, wanted: bool) -> None:
    if refusal := mailbox.request_claim(mailbox.own_folder(os.environ), name, wanted=wanted):
        raise Refused(refusal)
