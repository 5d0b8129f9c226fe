"""Checking a profile before it is left running."""

from dataclasses import asdict
from typing import Annotated

import typer

from looop.cli.console import AsJson, profile_of, safe, show, show_json
from looop.setup.checkup import check_up

_COLORS = {"ok": "green", "note": "yellow", "fail": "red"}


def doctor(
    ctx: typer.Context,
    live: Annotated[bool, typer.Option("--live", help="Also make a small paid call, and try a worker.")] = False,
    as_json: AsJson = False,
) -> None:
    findings = []
    for finding in check_up(profile_of(ctx), live=live):
        findings.append(finding)
        if not as_json:
            message = finding.message.replace("\n", "\n" + " " * 16)
            typer.echo(f"{safe(f'{finding.verdict:<5}', _COLORS[finding.verdict])} {finding.check:<9} {safe(message)}")
            if finding.fix:
                show(f"{'':16}fix: {finding.fix}", dim=True)
    is_well = all(finding.verdict != "fail" for finding in findings)
    if as_json:
        show_json({"ok": is_well, "checks": [asdict(finding) for finding in findings]})
    raise typer.Exit(0 if is_well else 1)
