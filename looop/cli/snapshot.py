"""Listing, showing, hashing and verifying snapshots."""

from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from looop.cli.console import AsJson, complain, profile_of, say, show, show_json, show_table, with_progress
from looop.cli.keys import key
from looop.host import files
from looop.model.errors import LooopError
from looop.model.text import clip, plural
from looop.model.waiting import local_time
from looop.snapshots import parser
from looop.snapshots.audit import Broken, audit
from looop.snapshots.canonical import canonical_form, semantic_hash
from looop.snapshots.chain import Chain

Count = Annotated[int, typer.Option("-n", metavar="N", min=0, help="How many of the latest.")]
LISTED = 50

snapshot = typer.Typer(invoke_without_command=True)
snapshot.add_typer(key, name="key")


@snapshot.callback()
def _snapshot(ctx: typer.Context, as_json: AsJson = False) -> None:
    if not ctx.invoked_subcommand:
        list_snapshots(ctx, LISTED, as_json)


@snapshot.command("list")
def list_snapshots(ctx: typer.Context, count: Count = LISTED, as_json: AsJson = False) -> None:
    """List the latest snapshots, oldest first."""
    chain = Chain.to_read(profile_of(ctx))
    found = [(entry, chain.journal_line(entry.number) or "") for entry in islice(chain.latest(), count)][::-1]
    if as_json:
        return show_json(
            [
                {"id": e.id, "ts": e.metadata.get("Timestamp"), "kind": e.metadata.get("Kind"), "outcome": line}
                | {"status": e.judgement.status, "digest": e.judgement.digest, "path": str(e.path)}
                for e, line in found
            ]
        )
    rows = (
        (
            entry.id,
            local_time(ts) if (ts := entry.snapshot and parser.time_of(entry.snapshot)) else "",
            entry.metadata.get("Kind", ""),
            clip(str(entry.judgement) if entry.judgement.problems else line, 120),
        )
        for entry, line in found
    )
    return show_table(rows, if_empty="there are no snapshots yet")


@snapshot.command("show")
def show_snapshot(
    ctx: typer.Context, name: Annotated[str, typer.Argument(metavar="ID", help='Its id, or "last".')]
) -> None:
    """Print a snapshot."""
    entry = Chain.to_read(profile_of(ctx)).find(name)
    show((files.read_text(entry.path, parser.MAX_BYTES) or "").removesuffix("\n"))
    entry.verified()


@snapshot.command("hash")
def hash_snapshot(
    file: Path, form: Annotated[bool, typer.Option("--canonical", help="Print what is hashed instead.")] = False
) -> None:
    """Print a file's semantic hash. This verifies nothing."""
    try:
        found = parser.read(file)
    except parser.Malformed as error:
        raise LooopError(f"{file}: {error}") from None
    show(canonical_form(found) if form else semantic_hash(found))


@snapshot.command()
def verify(
    ctx: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="One file; by default, the whole chain.")] = None,
    since: Annotated[int, typer.Option(metavar="ID", min=1, help="Begin there, as after a break you know of.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Check one snapshot, or the whole chain. Exits 1 at the first break."""
    chain = Chain.to_read(profile_of(ctx) if file else profile_of(ctx).require())
    keys = _verify_file(chain, file, as_json) if file else _verify_chain(chain, since, as_json)
    for each in keys if chain.keyring.is_new_machine else ():
        say(f"only the profile itself vouches for key {each}, which {chain.keyring.how_to_trust(each)}")


def _verify_file(chain: Chain, file: Path, as_json: bool) -> set[str]:
    judgement = chain.judge_file(file)[1]
    if as_json:
        show_json({"ok": not judgement.problems, **asdict(judgement)})
    if judgement.problems:
        raise LooopError("\n".join(f"{file}: {judgement.status}: {problem}" for problem in judgement.problems))
    if not as_json:
        lines = clip(", ".join(map(str, judgement.low_trust_lines)), 200)
        show(f"{file}: {judgement}" + (f"; low-trust, as it is not ROM: line {lines}" if lines else ""))
    return {judgement.key}


def _verify_chain(chain: Chain, first: int, as_json: bool) -> set[str]:
    count, keys, broken = 0, set(), None
    try:
        head = chain.newest()
        total = head.number - first + 1 if head else 0
        for entry in with_progress(audit(chain, first), total, "verifying"):
            count += 1
            keys.add(entry.judgement.key)
    except Broken as error:
        broken = error
        complain(str(broken))
    if as_json:
        first_break = broken and {"snapshot": broken.snapshot, "message": str(broken)}
        show_json({"ok": not broken, "verified": count, "keys": sorted(keys), "break": first_break})
    elif not broken:
        show(f"{plural(count, 'snapshot')} verified: the chain is whole")
    if broken:
        raise typer.Exit(1)
    return keys
