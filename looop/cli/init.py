"""Making a profile."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from looop.cli.console import profile_of, say
from looop.cli.repo import try_and_tell
from looop.cli.running import say_what_decides
from looop.model import fixes
from looop.model.errors import BadInput, LooopError
from looop.model.settings import AGENT_KINDS, NO_RUNNER
from looop.setup import converting
from looop.setup.recipes import Recipe, RecipeName
from looop.store import original, seed
from looop.store.holder import running_pulse
from looop.store.profile import Profile
from looop.store.settings import read_settings


def init(
    ctx: typer.Context,
    runner: Annotated[str | None, typer.Option(help=f"One of {', '.join(AGENT_KINDS)} or none.")] = None,
    recipe: Annotated[RecipeName | None, typer.Option(help="Add the goal, sensors and rules for a common job.")] = None,
    repo: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The recipe's repo; by default, this folder.")
    ] = None,
    verify: Annotated[str | None, typer.Option(metavar="CMD", help="Its test command, if not the usual one.")] = None,
    github: Annotated[str | None, typer.Option(metavar="OWNER/REPO", help="If that is not its origin.")] = None,
    backlog: Annotated[Path | None, typer.Option("--from", metavar="FILE", help="If not its BACKLOG.md.")] = None,
) -> None:
    profile = profile_of(ctx)
    if not recipe and (repo or verify or github or backlog):
        raise BadInput("--repo, --verify, --github and --from go with --recipe")
    wanted = (
        Recipe.of(profile, recipe, repo or Path(), verify=verify, github=github, backlog=backlog) if recipe else None
    )
    if runner not in (None, NO_RUNNER, *AGENT_KINDS):
        raise BadInput(f"there is no runner {runner!r}; choose from {', '.join(AGENT_KINDS)} or none")
    _convert_an_original(profile)
    made = seed.set_up(profile, runner or _asked_for(profile), bare=wanted is not None)
    is_blocked = False
    if wanted:
        name = wanted.add_repo(profile)
        is_blocked = wanted.runs_tests and try_and_tell(profile, name).outcome == "blocked"
        made += wanted.apply(profile, name)
    say(f"made {', '.join(made)} in {profile.root}" if made else f"{profile.root} is set up")
    if runner and runner != read_settings(profile).runner:
        say(f"its settings were kept; {fixes.to_set('runner', runner)} lets {runner} decide")
    say_what_decides(profile)
    if wanted and wanted.backlog:
        say(f"each open item of {wanted.backlog} becomes a task, and so does each that you commit later")
    if recipe == "issues-to-prs":
        say("an issue that you label `looop` becomes a task, and each ready task becomes a pull request")
    if is_blocked:
        raise LooopError("no worker is paid until the tests can run; what to type is above")
    starting = "the running pulse takes it up" if running_pulse(profile) else "`looop up` starts it"
    say(f"next: `looop doctor` checks it, and {starting}")


def _convert_an_original(profile: Profile) -> None:
    profile.check_format()
    if (found := original.settings_of(profile)) or not profile.format.exists():
        converting.refuse_while_it_runs(profile)
    for remark in converting.convert(profile, *found) if found else []:
        say(remark)


def _asked_for(profile: Profile) -> str | None:
    choices = [*seed.installed_agents(profile), NO_RUNNER]
    if len(choices) <= 2 or not sys.stdin.isatty() or profile.settings.exists():
        return None
    while (
        runner := typer.prompt(f"Which runner should decide ({', '.join(choices)})", choices[0], err=True)
    ) not in choices:
        say(f"there is no runner {runner!r} here")
    return str(runner)
