"""Showing loops and their runs."""

from typing import Annotated, Any

import typer

from looop.cli.console import AsJson, profile_of, say, show, show_json, show_table
from looop.loops.breakers import Breakers
from looop.loops.catalog import Catalog
from looop.loops.evidence import Proofs, checks_of
from looop.loops.wording import advice, breaker_in_words
from looop.model.text import one_line
from looop.model.workers import Check
from looop.status.runs import run_as_json, run_in_words, state_in_words
from looop.store import loop_runs

SHOWN_RUNS = 10
_COLORS = {"RUNNING": "cyan", "AUTO_APPROVED": "green", "HUMAN_ESCALATED": "yellow", "BLOCKED": "red"}


def list_loops(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the loops, each with its latest run."""
    profile = profile_of(ctx)
    catalog, breakers = Catalog(profile).refresh(), Breakers.read(profile)
    found: list[dict[str, Any]] = [{"name": name, "error": why} for name, why in catalog.problems.items()]
    rows = [(name, "invalid", one_line(why, 200), "", "") for name, why in catalog.problems.items()]
    for name, loop in catalog.loops.items():
        last = next(iter(loop_runs.of_loop(profile, name, 1)), None)
        breaker = breakers.holding(name, loop.version)
        fields = {"name": name, "trigger": loop.spec.trigger.type, "repo": loop.binding.repo}
        found.append(fields | {"breaker": breaker, "last_run": last and run_as_json(last), "error": None})
        latest = f"{last.id} {state_in_words(last)}" if last else "not run yet"
        rows.append((name, loop.spec.trigger.type, loop.binding.repo, latest, breaker_in_words(breaker, name)))
    if as_json:
        show_json(found)
    else:
        show_table(rows, if_empty="there are no loops; `looop loop new NAME` writes a spec to start from")


def show_loop(
    ctx: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME")],
    count: Annotated[int | None, typer.Option("-n", metavar="N", min=1, help="Only the last N runs.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a loop's runs: each round's diff, checks, verdicts and cost, and the rule that fired."""
    profile = profile_of(ctx)
    catalog = Catalog(profile).refresh()
    ids = loop_runs.ids(profile, name) if name.replace("-", "").isalnum() else []
    loop = catalog.loops.get(name) if ids else catalog.require(name)
    runs = loop_runs.of_loop(profile, name, count or (len(ids) if as_json else SHOWN_RUNS))
    proofs = [standing_of(Proofs(profile, loop), check) for check in checks_of(loop)] if loop else []
    breaker = Breakers.read(profile).holding(name, loop.version if loop else "")
    if as_json:
        show_json({"name": name, "breaker": breaker, "checks": proofs, "runs": [run_as_json(run) for run in runs]})
        return
    about = one_line(loop.spec.goal.description, 200) if loop else catalog.problems.get(name, "removed")
    show(f"{name}: {about}", bold=True)
    for proof in proofs:
        show(f"  {proof_in_words(proof)}")
    if breaker != "none":
        show(f"  it {breaker_in_words(breaker, name)}")
    for run in runs:
        title, *lines = run_in_words(run)
        if run is runs[-1] and (tip := advice(run)):
            lines.append(f"for later runs: {tip}")
        show(f"\n{title}", _COLORS[run.state], bold=True)
        show("\n".join(f"  {line}" for line in lines))
    if not runs:
        say(f"it has not run yet; `looop loop start {name}` starts it")


def standing_of(proofs: Proofs, check: Check) -> dict[str, Any]:
    seen = {f"seen_to_{verb}": bool(proofs.seen(check, passing=verb == "pass")) for verb in ("fail", "pass")}
    return {"cmd": check.cmd, "proven": proofs.is_proven(check), **seen}


def proof_in_words(standing: dict[str, Any]) -> str:
    lacking = " or ".join(verb for verb in ("fail", "pass") if not standing[f"seen_to_{verb}"])
    if standing["proven"]:
        state = "proven"
    elif lacking:
        state = f"unproven (not seen to {lacking})"
    else:
        state = "unproven (it both failed and passed on one commit)"
    return f"{state}: {one_line(standing['cmd'], 100)}"
