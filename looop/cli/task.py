"""Adding, listing, reading and steering tasks. Each command loads its own code."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from looop.cli.console import AsJson, profile_of, say, show, show_json, show_table, show_unmasked, text_from
from looop.model.errors import BadInput, Refused
from looop.model.text import clip, clip_middle, usd

if TYPE_CHECKING:
    from looop.status.tasks import TaskStatus
    from looop.store.profile import Profile

TaskId = Annotated[str, typer.Argument(metavar="ID")]
Budget = Annotated[float | None, typer.Option(metavar="USD", help="For all that it spends; else max_task_usd.")]
Waits = Annotated[
    bool, typer.Option("--wait", help="Until it has landed; exit 1 if not. With no pulse it always waits.")
]

SHOWN_ENDED = 20

task = typer.Typer(invoke_without_command=True)


@task.callback()
def _task(ctx: typer.Context, as_json: AsJson = False) -> None:
    if not ctx.invoked_subcommand:
        list_tasks(ctx, as_json=as_json)


@task.command("list")
def list_tasks(
    ctx: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Not only the last 20 that have ended.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the tasks, oldest first."""
    from looop.status.tasks import TaskViews

    views = TaskViews(up_to_date(ctx))
    found = views.of_all(ended=None if everything or as_json else SHOWN_ENDED)
    if as_json:
        show_json([each.as_json() for each in found])
    else:
        show_table(map(_row, found), if_empty='there are no tasks; `looop task add "what to do"` adds one')


def _row(found: "TaskStatus") -> tuple[str, ...]:
    record = found.task
    return record.id, record.state, clip(record.title, 40), usd(record.cost_usd), clip(found.in_words, 120)


@task.command()
def add(
    ctx: typer.Context,
    prompt: Annotated[str | None, typer.Argument(help='What to do; "-" or nothing reads standard input.')] = None,
    task_id: Annotated[str | None, typer.Option("--id", metavar="ID", help="By default, from its first words.")] = None,
    repo: Annotated[str | None, typer.Option(metavar="NAME", help="Not needed if there is only one.")] = None,
    after: Annotated[list[str] | None, typer.Option(metavar="ID", help="Start on that task's result.")] = None,
    verify: Annotated[str | None, typer.Option(metavar="CMD", help="A check, beside the repo's.")] = None,
    runner: Annotated[str | None, typer.Option(metavar="NAME", help="Rather than worker_runner.")] = None,
    budget: Budget = None,
    cron: Annotated[str | None, typer.Option(metavar="WHEN", help='Make it anew, as in "0 3 * * *".')] = None,
    backlog: Annotated[Path | None, typer.Option("--from", metavar="FILE", help="A Markdown list of tasks.")] = None,
) -> None:
    """Add a task, or one for each open item of a list. It waits until it can run."""
    from looop.cli.sending import send
    from looop.model.requests import AddTasks, NewTask

    if backlog:
        from looop.tasks.backlog import read_items

        if prompt or task_id or cron:
            raise BadInput("--from takes no text, --id or --cron")
        new, source = [NewTask(item) for item in read_items(backlog)], str(backlog.resolve())
    else:
        new, source = [NewTask(text_from(prompt), task_id)], None
    request = AddTasks(new, repo, after or [], verify, runner, budget, cron, source)
    send(profile_of(ctx), request.checked(), needs_pulse=True)


@task.command("show")
def show_task(ctx: typer.Context, task_id: TaskId, as_json: AsJson = False) -> None:
    """Show what was asked, the worker's account, its checks, reviews and cost."""
    from looop.status.tasks import TaskViews

    found = TaskViews(up_to_date(ctx)).named(task_id)
    if as_json:
        return show_json(found.in_full(), unmasked=("prompt", "title"))
    record = found.task
    show(f"{record.id}  {record.state}  {usd(record.cost_usd)}", bold=True)
    where = f"branch {record.branch} of {record.repo}, at {str(record.commit)[:12]}" if record.branch else ""
    for line in filter(None, [found.in_words, where]):
        show(line)
    show("\nTask", bold=True)
    show_unmasked(_indented(record.prompt))
    failures = [(f"Output of `{clip(each.cmd, 60)}`", each.output) for each in record.round.failed_checks]
    failures += [(f"Output behind {doubt.kind}", doubt.output) for doubt in found.doubts]
    failures += [("Why it did not land", record.landing.objection)] if record.landing else []
    sections = [("Its worker's account", record.account), ("Rounds", "\n".join(found.rounds_in_words())), *failures]
    for title, text in (section for section in sections if section[1].strip()):
        show(f"\n{title}", bold=True)
        show(_indented(clip_middle(text, 3_000)))
    return None


@task.command()
def diff(ctx: typer.Context, task_id: TaskId) -> None:
    """Show a task's change."""
    from looop.status.changes import diff_of
    from looop.store import tasks

    profile = up_to_date(ctx)
    if not (text := diff_of(profile, tasks.require(profile, task_id))):
        raise Refused(f"task {task_id} has changed nothing")
    show_unmasked(text, is_diff=True)


@task.command()
def revise(
    ctx: typer.Context,
    task_id: TaskId,
    words: Annotated[list[str] | None, typer.Argument(metavar="[TEXT]", help="What is to change.")] = None,
    budget: Budget = None,
) -> None:
    """Have its worker go on, in the same conversation and on the same branch."""
    from looop.cli.sending import send
    from looop.model.requests import ChangeTask, check_budget

    text = text_from(" ".join(words)) if words else ""
    send(profile_of(ctx), ChangeTask("revise", task_id, text, check_budget(budget)), needs_pulse=True)


@task.command()
def land(
    ctx: typer.Context,
    task_ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Each ready task that has no doubt.")] = False,
    wait: Waits = False,
) -> None:
    """Put ready tasks on the repo's branch, if the checks pass on exactly that."""
    from looop.cli import landing

    if everything == bool(task_ids):
        raise BadInput("name the tasks to land, or say --all")
    profile = up_to_date(ctx) if everything else profile_of(ctx)  # The request catches up by itself.
    landing.land(profile, task_ids, wait=wait)


@task.command()
def revert(ctx: typer.Context, task_id: TaskId, wait: Waits = False) -> None:
    """Take a landed task back with a new commit, which is checked like any other."""
    from looop.cli import landing

    landing.revert(profile_of(ctx), task_id, wait=wait)


@task.command()
def drop(
    ctx: typer.Context, task_id: TaskId, reason: Annotated[list[str] | None, typer.Argument(metavar="[REASON]")] = None
) -> None:
    """End a task, and take it out of the inbox. Its commits stay."""
    from looop.cli.sending import send
    from looop.model.requests import ChangeTask

    send(profile_of(ctx), ChangeTask("drop", task_id, " ".join(reason or [])))


def inbox(ctx: typer.Context, as_json: AsJson = False) -> None:
    from looop.status.inbox import Inbox

    found = Inbox.of(up_to_date(ctx))
    if as_json:
        return show_json(found.as_json())
    show(found.headline, bold=True)
    if not found.items:
        return say("nothing needs you")
    work = [item for item in found.items if item.kind != "trouble"]
    show_table(
        (item.kind.upper().replace("-", " "), item.id, clip(item.title, 50), clip(item.detail, 70), item.command)
        for item in work
    )
    for item in (item for item in found.items if item.kind == "trouble"):
        show(f"\n! {item.title}", "red")
        show(f"  {item.command}", dim=True)
    return None


def up_to_date(ctx: typer.Context) -> "Profile":
    profile = profile_of(ctx)
    if not profile.lock.exists():
        from looop.pulse.requests import catch_up_with_no_pulse

        catch_up_with_no_pulse(profile)
    return profile


def _indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.strip("\n").split("\n"))
