"""What the script of a ready sensor runs. `looop sensor add` writes such scripts, so people need not."""

import json
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from looop.cli.console import profile_of
from looop.host import files
from looop.model.errors import BadInput
from looop.model.names import check_name
from looop.sensors.builtin import local
from looop.sensors.builtin.fitting import Json, as_text, version_of

MAX_MEMORY_BYTES = 128 * 1024 * 1024

Many = Annotated[list[str] | None, typer.Option()]

sense = typer.Typer()


@sense.command()
def folder(name: str, path: Path, glob: str = "*") -> None:
    _print(local.folder(path, glob))


@sense.command()
def git(ctx: typer.Context, name: str, path: Path, ref: str = "HEAD") -> None:
    _print(local.git(path, ref, profile_of(ctx).environ))


@sense.command()
def command(ctx: typer.Context, name: str, cwd: Path, cmd: str, at_head: bool = False) -> None:
    """A script with `--at-head` was written for no sandbox, so it has to prove that it runs in one."""
    if at_head:
        check(ctx, name, cwd, cmd, needs_proof=True)
    else:
        _print(local.command(cmd, cwd, profile_of(ctx).environ))


@sense.command()
def check(ctx: typer.Context, name: str, path: Path, cmd: str, needs_proof: bool = False) -> None:
    from looop.sensors.builtin.checking import command_on
    from looop.store.settings import read_settings

    profile = profile_of(ctx)
    _with_memory(ctx, name, partial(command_on, profile, read_settings(profile), path, cmd, needs_proof=needs_proof))


@sense.command()
def verify(ctx: typer.Context, name: str, repo: str) -> None:
    from looop.sensors.builtin.checking import verify_of
    from looop.store.settings import read_settings

    profile = profile_of(ctx)
    _with_memory(ctx, name, partial(verify_of, profile, read_settings(profile), repo))


@sense.command()
def http(
    ctx: typer.Context, name: str, url: str, pick: str = "@", next_page: str | None = None, header: Many = None
) -> None:
    from looop.sensors.builtin.http import read

    _with_memory(ctx, name, lambda memory: read(url, pick, next_page, header or [], profile_of(ctx).environ, memory))


@sense.command()
def github(
    ctx: typer.Context, name: str, repo: str, only: Many = None, label: Many = None, unlabelled: bool = False
) -> None:
    from looop.sensors.builtin.github import Query, read
    from looop.store.writer import read_state

    def is_dealt_with(digest: str) -> bool:
        state = read_state(profile)
        return digest in (*state.seen.values(), *state.tried.values())

    profile, query = profile_of(ctx), Query(repo, only or ("issues", "prs", "ci"), label or [], unlabelled)
    _with_memory(ctx, name, lambda memory: read(profile, name, query, memory, is_dealt_with))


def _with_memory(ctx: typer.Context, name: str, take: Callable[[Json], Json]) -> None:
    """What a sensor remembers holds only for the same arguments, and can be lost without harm."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that a checkout is removed at the deadline too.
    profile, arguments = profile_of(ctx), version_of(str(sorted(ctx.params.items())))
    path, memory = profile.sensor_memory / f"{check_name(name)}.json", {"for": arguments}
    with suppress(BadInput, ValueError, KeyError):
        if (stored := json.loads(files.read_text(path, MAX_MEMORY_BYTES) or ""))["for"] == arguments:
            memory = stored
    try:
        _print(take(memory))
    finally:
        files.write(path, as_text(profile.secrets.mask_json(memory)), sync=False)


def _print(reading: Json) -> None:
    typer.echo(as_text(reading).encode())
