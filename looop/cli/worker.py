"""Starting, watching and stopping workers. Each command loads its own code, so that `start` can be quick."""

from typing import Annotated

import typer

from looop.cli.console import AsJson, profile_of, show, show_json, show_table, text_from

WorkerId = Annotated[str, typer.Argument(metavar="ID")]

worker = typer.Typer(invoke_without_command=True)


@worker.callback()
def _worker(ctx: typer.Context, as_json: AsJson = False) -> None:
    if not ctx.invoked_subcommand:
        list_workers(ctx, as_json)


@worker.command("list")
def list_workers(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the workers, oldest first."""
    from looop.store import fleet

    found = fleet.everyone(profile_of(ctx))
    if as_json:
        show_json([each.as_json() for each in found])
    else:
        show_table(((each.task.id, each.state, each.in_words) for each in found), if_empty="there are no workers")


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
    from looop.supervisor.launching import start_ahead

    profile, text = profile_of(ctx).require(), text_from(prompt)
    if not profile.lock.exists():
        start_ahead(profile)
    _direct(ctx, {"action": "start_worker", "id": worker_id, "prompt": text, "repo": repo, "verify": verify}, runner)


@worker.command()
def log(
    ctx: typer.Context,
    worker_id: WorkerId,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing until its turn ends.")] = False,
    lines: Annotated[int, typer.Option("-n", metavar="N", min=0, help="How many of the last lines.")] = 1_000,
) -> None:
    """Show what a worker says and does."""
    from looop.cli.journal import follow_file
    from looop.host import files
    from looop.store import fleet
    from looop.store.worker_folder import WorkerFolder

    profile = profile_of(ctx)
    folder = WorkerFolder.of(profile, fleet.require(profile, worker_id).task.id)
    end = files.size(folder.log)
    if found := files.last_lines(folder.log, lines, end):
        show("\n".join(found))
    if follow:
        for line in follow_file(folder.log, end, folder.is_supervised):
            show(line)


@worker.command()
def tell(ctx: typer.Context, worker_id: WorkerId, words: Annotated[list[str], typer.Argument(metavar="TEXT")]) -> None:
    """Send a worker a message."""
    _direct(ctx, {"action": "tell_worker", "id": worker_id, "message": text_from(" ".join(words))})


@worker.command()
def kill(ctx: typer.Context, worker_id: WorkerId) -> None:
    """Stop a worker. What it has made is kept."""
    _direct(ctx, {"action": "kill_worker", "id": worker_id})


@worker.command()
def restart(ctx: typer.Context, worker_id: WorkerId) -> None:
    """Stop a worker if it runs, and start its task afresh."""
    from looop.cli.sending import send
    from looop.model.requests import Fleet

    send(profile_of(ctx), Fleet("restart", worker_id))


def _direct(ctx: typer.Context, fields: dict[str, str | None], runner: str | None = None) -> None:
    from looop.cli.sending import send
    from looop.model.actions import ACTIONS
    from looop.model.requests import WorkerRequest
    from looop.model.schema import validate

    send(profile_of(ctx), WorkerRequest(validate(ACTIONS[str(fields["action"])], fields, "worker"), runner))
