"""What all commands share. Results go to stdout and messages to stderr, masked and unable to steer a terminal."""

import json
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from looop.model.errors import BadInput
from looop.model.secrets import Secrets
from looop.model.text import printable

if TYPE_CHECKING:
    from looop.store.profile import Profile

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

MAX_STDIN_BYTES = 1024 * 1024
MAX_TEXT_CHARS = 32_000
PROGRESS_EVERY_S = 2

T = TypeVar("T")

_DIFF_COLORS = {"+": "green", "-": "red", "@": "cyan"}
_secrets = Secrets(os.environ)


def profile_of(ctx: typer.Context) -> "Profile":
    profile: Profile = ctx.obj
    return profile


def safe(text: object, color: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
    plain = printable(_secrets.mask(str(text)))
    return typer.style(plain, fg=color, bold=bold or None, dim=dim or None) if color or bold or dim else plain


def show(text: object = "", color: str | None = None, *, bold: bool = False, dim: bool = False) -> None:
    typer.echo(safe(text, color, bold=bold, dim=dim))


def show_json(value: Any, unmasked: Sequence[str] = ()) -> None:
    masked = _secrets.mask_json(value)
    typer.echo(json.dumps(masked | {key: value[key] for key in unmasked} if unmasked else masked, indent=2))


def show_diff(text: str, indent: str = "") -> None:
    for line in text.split("\n"):
        show(f"{indent}{line}", _DIFF_COLORS.get(line[:1]))


def show_unmasked(text: str, *, is_diff: bool = False) -> None:
    """For a person's own task and a worker's deliverable, which masking would alter."""
    lines = printable(text).split("\n")
    typer.echo("\n".join(typer.style(line, fg=_DIFF_COLORS.get(line[:1])) if is_diff else line for line in lines))


def with_progress(items: Iterable[T], total: int, label: str) -> Iterator[T]:
    """A bar on a terminal; elsewhere, a line now and then."""
    if sys.stderr.isatty():
        with typer.progressbar(items, total, label, show_pos=True, file=sys.stderr) as bar:
            yield from bar
        return
    said_at = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - said_at > PROGRESS_EVERY_S:
            said_at = time.monotonic()
            say(f"{label}: {done} of {total}")
        yield item


def show_table(rows: Iterable[Sequence[object]], *, if_empty: str = "") -> None:
    safe_once = cache(safe)  # A long table repeats most of its cells.
    cells = [list(map(safe_once, map(str, row))) for row in rows]
    if if_empty and not cells:
        say(if_empty)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    typer.echo("".join(f"{line}\n" for line in lines), nl=False)


def say(message: object) -> None:
    typer.echo(safe(message), err=True)


def complain(message: str) -> None:
    for line in message.splitlines():
        typer.echo(f"{safe('looop:', 'red')} {safe(line)}", err=True)


def text_from(argument: str | None) -> str:
    """The argument itself, or standard input for "-" or for none. Empty text is never taken for a wish to erase."""
    from looop.host.files import decode

    if argument is None and sys.stdin.isatty():
        raise BadInput("give the text as an argument, or on standard input")
    if argument in (None, "-"):
        data = sys.stdin.buffer.read(MAX_STDIN_BYTES)
        argument = decode(data, "standard input") if len(data) < MAX_STDIN_BYTES else data.decode(errors="replace")
    if not (argument and argument.strip()):
        raise BadInput("the text is empty, so nothing was changed")
    if len(argument) > MAX_TEXT_CHARS:
        raise BadInput(f"the text is longer than {MAX_TEXT_CHARS:,} characters, so nothing was changed")
    return decode(argument.encode(errors="surrogateescape"), "the text")
