"""Adding, starting and ruling on loops."""

from pathlib import Path
from typing import Annotated

import typer

from looop.cli import loop_runs, loop_specs
from looop.cli.console import AsJson, profile_of, say, show, show_json
from looop.cli.sending import send
from looop.loops.adding import candidate
from looop.loops.catalog import Catalog
from looop.loops.evidence import Proofs, checks_of
from looop.loops.repos import Tree
from looop.loops.trying import try_checks
from looop.model.requests import LoopRequest, Tried
from looop.model.text import clip_middle
from looop.pulse.requests import submit
from looop.store.settings import read_settings

Name = Annotated[str, typer.Argument(metavar="NAME")]
RunId = Annotated[str, typer.Argument(metavar="RUN")]

loop = typer.Typer(invoke_without_command=True)
for command in (loop_specs.new, loop_specs.validate, loop_specs.derive, loop_specs.schema):
    loop.command()(command)
loop.command("list")(loop_runs.list_loops)
loop.command("show")(loop_runs.show_loop)


@loop.callback()
def _loop(ctx: typer.Context, as_json: AsJson = False) -> None:
    if not ctx.invoked_subcommand:
        loop_runs.list_loops(ctx, as_json)


@loop.command()
def add(
    ctx: typer.Context,
    source: Annotated[Path, typer.Argument(metavar="SPEC|DIR", help="A spec, or a Plan Package's folder.")],
    repo: Annotated[str, typer.Option(metavar="NAME", help="One of the settings' repos.")],
    maker: Annotated[str | None, typer.Option(metavar="RUNNER", help="Rather than worker_runner.")] = None,
    checker: Annotated[str | None, typer.Option(metavar="RUNNER", help="Rather than runner.")] = None,
    production: Annotated[bool, typer.Option("--production", help="Pin the package; require failing checks.")] = False,
    max_run_usd: Annotated[float, typer.Option(metavar="USD", help="What one run may spend.")] = 10,
    lite_max_files: Annotated[int, typer.Option(metavar="N", help="A change of more files escalates.")] = 2,
    human_owned: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Escalates too; may repeat.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a loop of the same name.")] = False,
) -> None:
    """Bind a spec to a repo and to runners."""
    profile = profile_of(ctx).require()
    limits = {"max_run_usd": max_run_usd, "lite_max_files": lite_max_files, "human_owned": human_owned or []}
    bound = {"repo": repo, "maker": maker, "checker": checker, **limits}
    found = candidate(profile, read_settings(profile), source, bound, production)
    for remark in found.remarks:
        say(f"warning: {remark}")
    send(profile, found.request(replace=replace))


@loop.command()
def check(
    ctx: typer.Context,
    name: Name,
    good: Annotated[str | None, typer.Option(metavar="REF", help="A commit on which they should pass.")] = None,
    bad: Annotated[str | None, typer.Option(metavar="REF", help="One on which they should fail; else the tip.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run the checks, to prove that they can fail and pass. Exits 1 if one goes the other way."""
    profile = profile_of(ctx).require()
    settings, found = read_settings(profile), Catalog(profile).refresh().require(name)
    refs = [(ref, passes) for ref, passes in ((bad, False), (good, True)) if ref] or [("", False)]
    trees = [(Tree.of(profile, settings, found.binding.repo, ref), ref, passes) for ref, passes in refs]
    as_meant = True
    for tree, ref, passes in trees:
        results = try_checks(profile, settings, found, tree)
        submit(profile, Tried(name, found.version, tree.commit, passes, results))
        as_meant &= all(result.ran and result.passed == passes for result in results)
        for result in results:
            how = "passed" if result.passed else "failed"
            say(f"on {ref or tree.commit[:12]}, `{result.cmd}` {how} ({result.ending})")
            if result.output.strip():
                say("\n".join(f"    {line}" for line in clip_middle(result.output, 600).splitlines()))
    proofs = Proofs(profile, found)
    standing = [loop_runs.standing_of(proofs, each) for each in checks_of(found)]
    show_json(standing) if as_json else show("\n".join(map(loop_runs.proof_in_words, standing)))
    raise typer.Exit(0 if as_meant or not (good or bad) else 1)


@loop.command()
def start(ctx: typer.Context, name: Name) -> None:
    """Start a run now, whatever the trigger."""
    send(profile_of(ctx), LoopRequest("start", name), needs_pulse=True)


@loop.command()
def remove(ctx: typer.Context, name: Name) -> None:
    """Remove a loop. Its runs and branches stay."""
    send(profile_of(ctx), LoopRequest("remove", name))


@loop.command()
def accept(ctx: typer.Context, run: RunId) -> None:
    """Accept an escalated run, which makes its branch."""
    send(profile_of(ctx), LoopRequest("accept", run))


@loop.command()
def reject(ctx: typer.Context, run: RunId) -> None:
    """Reject a run, or stop one. Rejecting an approved one suspends its loop's approvals."""
    send(profile_of(ctx), LoopRequest("reject", run))


@loop.command()
def reset(ctx: typer.Context, name: Annotated[str, typer.Argument(metavar="[NAME]", show_default=False)] = "") -> None:
    """Let loops approve changes again: all of them, or one."""
    send(profile_of(ctx), LoopRequest("reset", name))
