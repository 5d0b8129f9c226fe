"""The script of a ready sensor. It is a sensor like any other: a person may read it, edit it and add headers."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from looop.model.errors import BadInput
from looop.model.waiting import parse_duration


def script(
    kind: str,
    name: str,
    args: Sequence[str],
    interval: str | None = None,
    timeout: str | None = None,
    watch: Sequence[Path] = (),
) -> str:
    headers = [f"{key}={value}" for key, value in (("interval", interval), ("timeout", timeout)) if value]
    for header in headers:
        try:
            parse_duration(header.partition("=")[2])
        except ValueError as error:
            raise BadInput(f"--{header}: {error}") from None
    headers += [f"watch={path}" for path in watch if str(path).isprintable()]
    lines = [
        *(f"# looop:{header}" for header in headers),
        f'exec "${{LOOOP_BIN:-looop}}" {shlex.join(["sense", kind, name, *args])}',
    ]
    return "\n".join(["#!/bin/sh", *lines, ""])


def commits_of(git_dir: Path) -> list[Path]:
    """The paths that change when a repo gets a commit or switches branch."""
    return [git_dir / "HEAD", git_dir / "refs/heads"] if git_dir.is_dir() else []
