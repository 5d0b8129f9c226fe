"""Reading and writing goals and the PLAYBOOK. Editing their files does just as well."""

from typing import Annotated

import typer

from looop.cli.console import AsJson, profile_of, show, show_json, show_table, text_from
from looop.cli.sending import send
from looop.model.actions import AnyAction, ArchiveGoal, FileAction, WriteGoal, WritePlaybook
from looop.model.errors import Refused
from looop.model.requests import Edit
from looop.model.schema import validate
from looop.model.world import PLAYBOOK
from looop.status.goals import goals_as_json
from looop.store import policy
from looop.store.profile import Profile

GoalId = Annotated[str, typer.Argument(metavar="ID")]
Text = Annotated[str | None, typer.Argument(help='The whole new text; "-" or nothing reads standard input.')]

goal = typer.Typer(invoke_without_command=True)
playbook = typer.Typer(invoke_without_command=True)


@goal.callback()
def _goal(ctx: typer.Context, as_json: AsJson = False) -> None:
    if not ctx.invoked_subcommand:
        list_goals(ctx, as_json)


@goal.command("list")
def list_goals(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the goals, and who wrote each."""
    goals = goals_as_json(profile_of(ctx))
    if as_json:
        show_json(goals)
    else:
        rows = (list(each.values()) for each in goals)
        show_table(rows, if_empty="there are no goals; `looop goal write ID TEXT` adds one")


@goal.command("show")
def show_goal(ctx: typer.Context, goal_id: GoalId) -> None:
    """Print a goal."""
    _show(profile_of(ctx), validate(ArchiveGoal, {"id": goal_id}, "goal").target)


@goal.command("write")
def write_goal(ctx: typer.Context, goal_id: GoalId, text: Text = None) -> None:
    """Create or replace a goal."""
    edit(profile_of(ctx), validate(WriteGoal, {"id": goal_id, "body": file_text(text)}, "goal"))


@goal.command("archive")
def archive_goal(ctx: typer.Context, goal_id: GoalId) -> None:
    """Move a goal to goals/archive/."""
    edit(profile_of(ctx), validate(ArchiveGoal, {"id": goal_id}, "goal"))


@playbook.callback()
def _playbook(ctx: typer.Context) -> None:
    if not ctx.invoked_subcommand:
        show_playbook(ctx)


@playbook.command("show")
def show_playbook(ctx: typer.Context) -> None:
    """Print the PLAYBOOK."""
    _show(profile_of(ctx), PLAYBOOK)


@playbook.command("write")
def write_playbook(ctx: typer.Context, text: Text = None) -> None:
    """Replace the PLAYBOOK. The old text is kept under replaced/."""
    edit(profile_of(ctx), validate(WritePlaybook, {"body": file_text(text)}, "playbook"))


def file_text(argument: str | None) -> str:
    return text_from(argument).removesuffix("\n") + "\n"


def edit(profile: Profile, action: AnyAction) -> None:
    assert isinstance(action, FileAction)
    send(profile, Edit(action, policy.digest_of(profile, action.target)))


def _show(profile: Profile, key: str) -> None:
    if (text := policy.read(profile, key)) is None:
        raise Refused(f"there is no {key} in {profile.root}")
    show(text.removesuffix("\n"))
