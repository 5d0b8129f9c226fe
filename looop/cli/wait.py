"""Blocking until something needs a person."""

import math
import time
from typing import Annotated

import typer

from looop.cli.console import AsJson, profile_of, show, show_json
from looop.model.errors import BadInput, LooopError
from looop.model.waiting import parse_duration
from looop.status.health import Health
from looop.store import tasks

POLL_S = 0.25


def wait(
    ctx: typer.Context,
    timeout: Annotated[str | None, typer.Option(metavar="DURATION", help="Exit 1 after this long.")] = None,
    as_json: AsJson = False,
) -> None:
    profile = profile_of(ctx).require()
    try:
        deadline = time.monotonic() + parse_duration(timeout) if timeout else math.inf
    except ValueError as error:
        raise BadInput(f"--timeout {error}") from None
    known = set(tasks.ids(profile, "inbox"))
    while True:
        known &= set(tasks.ids(profile, "inbox"))
        health = Health.of(profile)
        needs = [{"ask": ask.id, "message": ask.summary} for ask in health.unanswered_asks]
        needs += [
            {"task": task.id, "message": f"task {task.id} is {task.state}; see `looop inbox`"}
            for task in tasks.read(profile, "inbox", set(tasks.ids(profile, "inbox")) - known)
            if not task.ask
        ]
        needs += [{"trouble": trouble.key, "message": trouble.message} for trouble in health.troubles if trouble.alerts]
        if needs:
            lines = (f"ask {need['ask']}: {need['message']}" if "ask" in need else need["message"] for need in needs)
            return show_json(needs) if as_json else show("\n".join(lines))
        if time.monotonic() > deadline:
            raise LooopError(f"nothing needed you within {timeout}")
        time.sleep(POLL_S)
