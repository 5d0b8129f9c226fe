"""Reading the journal."""

import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from looop.cli.console import AsJson, profile_of, say, show, show_json
from looop.host import files
from looop.store.journal import fields_of, tail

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
    profile = profile_of(ctx)
    asked = next((n for n in (lines, count) if n is not None), TAIL_LINES if short or follow else None)
    end = files.size(profile.journal)
    found = tail(profile, PLAIN_LINES if asked is None else asked, end)
    if as_json and not follow:
        return show_json([fields_of(line) for line in found])
    _print(found, as_json)
    if follow:
        for line in follow_file(profile.journal, end):
            _print([line], as_json)
    elif not end:
        say("the journal is empty")
    elif asked is None and len(found) == PLAIN_LINES:
        say(f"these are the last {PLAIN_LINES} lines; -n N shows more")
    return None


def _print(lines: list[str], as_json: bool) -> None:
    if lines:
        show("\n".join(json.dumps(fields_of(line)) if as_json else line for line in lines))


def follow_file(path: Path, offset: int, goes_on: Callable[[], bool] = lambda: True) -> Iterator[str]:
    """Each whole line that is added after `offset`. A file that has been started anew is followed from its top."""
    more_may_come = True
    while more_may_come:
        time.sleep(FOLLOW_POLL_S)
        more_may_come = goes_on()
        offset = offset if offset <= files.size(path) else 0
        whole_lines, newline, _ = files.read_from(path, offset).rpartition(b"\n")
        offset += len(whole_lines + newline)
        yield from (line.decode(errors="replace") for line in whole_lines.splitlines())
