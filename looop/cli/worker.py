"""Starting, watching and stopping workers."""

from typing import Annotated

import typer

from looop.cli.console import AsJson, profile_of, say, show, show_json, show_table, text_from
from looop.cli.journal import follow_file
from looop.cli.sending import send
from looop.host import files
from looop.model.actions import KillWorker, StartWorker, TellWorker
from looop.model.requests import Direct, Fleet
from looop.model.schema import validate
from looop.store import fleet
from looop.store.worker_folder import WorkerFolder

WorkerId = Annotated[str, typer.Argument(metavar="ID")]

worker = typer.Typer(help="List, start, watch or stop workers.", invoke_without_command=True)


@worker.callback()
def _worker(ctx: typer.Context, as_json: AsJson = False) -> None:
    if not ctx.invoked_subcommand:
        list_workers(ctx, as_json)


@worker.command("list")
def list_workers(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the workers, oldest first."""
    found = fleet.everyone(profile_of(ctx))
    if as_json:
        show_json([each.as_json() for each in found])
    elif found:
        show_table((each.worker.id, each.state, each.in_words) for each in found)
    else:
        say("there are no workers")


@worker.command()
def start(
    ctx: typer.Context,
    worker_id: WorkerId,
    prompt: Annotated[str | None, typer.Argument(help='Its task; "-" or nothing reads standard input.')] = None,
    repo: Annotated[str | None, typer.Option(metavar="NAME", help="One of the settings' repos.")] = None,
    verify: Annotated[str | None, typer.Option(metavar="CMD", help="Passes once the work is done.")] = None,
    runner: Annotated[str | None, typer.Option(metavar="NAME", help="Rather than worker_runner.")] = None,
) -> None:
    """Start a worker. It runs on with or without a pulse."""
    fields = {"id": worker_id, "prompt": text_from(prompt), "repo": repo, "verify": verify}
    send(profile_of(ctx), Direct(validate(StartWorker, fields, "worker"), runner))


@worker.command()
def log(
    ctx: typer.Context,
    worker_id: WorkerId,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing until its turn ends.")] = False,
    lines: Annotated[int, typer.Option("-n", metavar="N", min=0, help="How many of the last lines.")] = 1_000,
) -> None:
    """Show what a worker says and does."""
    profile = profile_of(ctx)
    folder = WorkerFolder.of(profile, fleet.require(profile, worker_id).worker.id)
    end = files.size(folder.log)
    if found := files.last_lines(folder.log, lines, end):
        show("\n".join(found))
    if follow:
        for line in follow_file(folder.log, end, folder.is_supervised):
            show(line)


@worker.command()
def tell(ctx: typer.Context, worker_id: WorkerId, words: Annotated[list[str], typer.Argument(metavar="TEXT")]) -> None:
    """Send a worker a message."""
    fields = {"id": worker_id, "message": text_from(" ".join(words))}
    send(profile_of(ctx), Direct(validate(TellWorker, fields, "worker")))


@worker.command()
def kill(ctx: typer.Context, worker_id: WorkerId) -> None:
    """Stop a worker. What it has made is kept."""
    send(profile_of(ctx), Direct(validate(KillWorker, {"id": worker_id}, "worker")))


@worker.command()
def restart(ctx: typer.Context, worker_id: WorkerId) -> None:
    """Stop a worker if it runs, and start its task afresh."""
    send(profile_of(ctx), Fleet("restart", worker_id))
