"""Putting recorded worlds before another runner, or a draft PLAYBOOK."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from looop.cli.console import AsJson, complain, profile_of, say, show, show_diff, show_json, with_progress
from looop.host import files
from looop.model.decision import decision_from
from looop.model.errors import BadInput, Refused
from looop.model.requests import Replay
from looop.model.text import one_line, plural, usd
from looop.policy.documents import PLAYBOOK_CHARS
from looop.policy.edits import unified
from looop.pulse.requests import submit
from looop.snapshots.chain import Chain, Entry
from looop.snapshots.moves import recorded_prompt
from looop.snapshots.provenance import expression_in
from looop.store import call_files
from looop.store.policy import MAX_FILE_BYTES
from looop.store.profile import Profile
from looop.store.settings import read_settings


def replay(
    ctx: typer.Context,
    last: Annotated[
        int, typer.Option(metavar="N", min=1, max=call_files.KEPT, help="How many of the latest decisions.")
    ] = 5,
    runner: Annotated[str | None, typer.Option(metavar="NAME", help="Rather than the settings' runner.")] = None,
    playbook: Annotated[Path | None, typer.Option(metavar="FILE", help="Rather than the PLAYBOOK of then.")] = None,
    as_json: AsJson = False,
) -> None:
    profile = profile_of(ctx).require()
    settings, draft = read_settings(profile), _draft(playbook) if playbook else None
    if not settings.can_answer(name := runner or settings.runner):
        raise BadInput(f"there is no runner {name!r} that can decide; --runner names one")
    entries, results, stopped = list(islice(_replayable(profile), last))[::-1], [], None
    if not entries:
        raise Refused("there is no decision of a runner to replay")
    try:
        for entry in with_progress(entries, len(entries), "replaying"):
            reply = submit(profile, Replay(entry.number, name, draft), settings.longest_wait_s)
            results.append(_compared(entry, json.loads(reply)))
    except Refused as refusal:
        stopped = refusal
        complain(f"stopped after {len(results)} of {len(entries)}: {stopped}")
    differing, cost_usd = sum(not each["same"] for each in results), round(sum(r["cost_usd"] for r in results), 8)
    if as_json:
        show_json({"replayed": results, "differing": differing, "cost_usd": cost_usd})
    else:
        for result in results:
            _show(result)
        show(
            f"\n{differing} of {plural(len(results), 'decision')} came out differently, for {usd(cost_usd)}", bold=True
        )
    raise typer.Exit(1 if stopped or any(each["error"] for each in results) else 0)


def _draft(path: Path) -> str:
    text = files.read_text(path, MAX_FILE_BYTES)
    if text is None or not 0 < len(text.strip()) <= PLAYBOOK_CHARS:
        raise BadInput(f"{path}: should be a file with a PLAYBOOK of up to {PLAYBOOK_CHARS:,} characters")
    return text


def _replayable(profile: Profile) -> Iterator[Entry]:
    for entry in Chain.to_read(profile).latest():
        if entry.metadata.get("Kind") == "decision":
            try:
                recorded_prompt(profile, entry)
            except Refused as refusal:
                say(f"going back no further: {refusal}")
                return
            yield entry


def _compared(entry: Entry, again: dict[str, Any]) -> dict[str, Any]:
    """Two decisions are the same if their actions are, whatever reasons they give."""
    then, now = expression_in(entry.verified())[0], again.pop("decision")
    same = now is not None and decision_from(then).action.fingerprint == decision_from(now).action.fingerprint
    return {"snapshot": entry.id, "same": same, "then": then, "now": now, **again}


def _show(result: dict[str, Any]) -> None:
    then, now = decision_from(result["then"]), result["now"] and decision_from(result["now"])
    if result["same"]:
        show(f"{result['snapshot']}  same     {one_line(then.action.headline, 100)}", dim=True)
        return
    show(f"{result['snapshot']}  differs", "yellow")
    for label, decision in (("then", then), ("now", now)):
        what = " — ".join(filter(None, [decision.action.headline, decision.reason])) if decision else result["error"]
        show(f"  {label:<5} {one_line(what, 300)}")
    if now and now.action.headline == then.action.headline:
        texts = ("\n".join(map(str, each.action.model_dump(exclude={"reason"}).values())) for each in (then, now))
        show_diff(unified(*texts, name="decision"), "    ")
