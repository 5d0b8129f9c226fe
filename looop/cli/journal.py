"""Reading the journal."""

import json
import time
from typing import Annotated

import typer

from looop.cli.console import AsJson, profile_of, say, show, show_json
from looop.host import files
from looop.store.journal import fields_of, tail
from looop.store.profile import Profile

TAIL_LINES = 20
PLAIN_LINES = 1_000
FOLLOW_POLL_S = 0.1


def journal(
    ctx: typer.Context,
    count: Annotated[int | None, typer.Argument(metavar="[N]", min=0, hidden=True)] = None,
    short: Annotated[bool, typer.Option("--tail", help=f"Only the last {TAIL_LINES} lines; `--tail N` for N.")] = False,
    lines: Annotated[int | None, typer.Option("-n", metavar="N", min=0, help="Only the last N lines.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing new lines.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what the loop has done, one line a move."""
    profile = profile_of(ctx)
    asked = next((n for n in (lines, count) if n is not None), TAIL_LINES if short or follow else None)
    end = files.size(profile.journal)
    found = tail(profile, PLAIN_LINES if asked is None else asked, end)
    if as_json and not follow:
        return show_json([fields_of(line) for line in found])
    _print(found, as_json)
    if follow:
        _follow(profile, end, as_json)
    elif not end:
        say("the journal is empty")
    elif asked is None and len(found) == PLAIN_LINES:
        say(f"these are the last {PLAIN_LINES} lines; -n N shows more")
    return None


def _print(lines: list[str], as_json: bool) -> None:
    if lines:
        show("\n".join(json.dumps(fields_of(line)) if as_json else line for line in lines))


def _follow(profile: Profile, offset: int, as_json: bool) -> None:
    while True:
        time.sleep(FOLLOW_POLL_S)
        offset = min(offset, files.size(profile.journal))
        whole_lines, newline, _ = files.read_from(profile.journal, offset).rpartition(b"\n")
        offset += len(whole_lines + newline)
        _print([line.decode(errors="replace") for line in whole_lines.splitlines()], as_json)
