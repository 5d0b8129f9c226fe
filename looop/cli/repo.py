"""Adding, listing, trying and removing repos."""

import shutil
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from looop.cli.console import AsJson, profile_of, safe, say, show, show_json, show_table
from looop.model import fixes
from looop.model.errors import Refused
from looop.model.text import clip, one_line
from looop.store import repos, seed
from looop.store.profile import Profile
from looop.store.settings import read_settings

if TYPE_CHECKING:
    from looop.setup.repos import Trial

SHOWN_LINES = 20
PROGRESS_EVERY_S = 5

Name = Annotated[str, typer.Argument(metavar="NAME")]

repo = typer.Typer(invoke_without_command=True)


@repo.callback()
def _repo(ctx: typer.Context, as_json: AsJson = False) -> None:
    if not ctx.invoked_subcommand:
        list_repos(ctx, as_json)


@repo.command("list")
def list_repos(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the repos, with their commands."""
    found = read_settings(profile_of(ctx)).repos
    if as_json:
        show_json([{"name": name, **each.model_dump(by_alias=True)} for name, each in found.items()])
    elif found:
        show_table((name, each.path, one_line(each.verify or "(no verify)")) for name, each in found.items())
    else:
        say("there are no repos; `looop repo add PATH` adds one")


@repo.command()
def add(
    ctx: typer.Context,
    path: Annotated[str, typer.Argument(help="A repository, a package's folder in one, or a repo's name.")] = ".",
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="By default, its folder's.")] = None,
    setup: Annotated[str | None, typer.Option(metavar="CMD", help="Installs its dependencies; '' for none.")] = None,
    build: Annotated[str | None, typer.Option(metavar="CMD", help="Compiles or generates, offline.")] = None,
    verify: Annotated[str | None, typer.Option(metavar="CMD", help="Runs its tests.")] = None,
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="Work starts from it.")] = None,
    copy: Annotated[list[str] | None, typer.Option(metavar="FILE", help="An ignored file that it needs.")] = None,
    land: Annotated[Literal["ask", "auto", "pr"] | None, typer.Option(help="What becomes of a ready task.")] = None,
    github: Annotated[str | None, typer.Option(metavar="OWNER/REPO", help="If its origin does not say.")] = None,
    backlog: Annotated[str | None, typer.Option(metavar="FILE", help="Its list of tasks; '' for none.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find how a repo is installed and tested, try that, and store it. Exits 1 if it cannot run."""
    from looop.setup import repos as adding

    profile, folder = profile_of(ctx), Path(path)
    if known := read_settings(profile).repos.get(path):
        name, folder = name or path, profile.expand(known.path)
    adding.locate(profile, folder, branch or (known.branch if known else None))
    if made := seed.set_up(profile, bare=True):
        say(f"made {', '.join(made)} in {profile.root}")
    wishes = adding.Wishes(
        name,
        branch,
        setup=setup,
        build=build,
        verify=verify,
        copy=copy or [],
        land=land,
        github=github,
        backlog=backlog,
    )
    name = adding.add(profile, folder, wishes)
    raise typer.Exit(1 if try_and_tell(profile, name, as_json=as_json).outcome == "blocked" else 0)


@repo.command()
def check(ctx: typer.Context, name: Name, as_json: AsJson = False) -> None:
    """Prepare a repo's environment, and run its verify on its branch. Exits 1 unless that passes."""
    raise typer.Exit(0 if try_and_tell(profile_of(ctx).require(), name, as_json=as_json).outcome == "pass" else 1)


@repo.command()
def remove(ctx: typer.Context, name: Name) -> None:
    """Forget a repo and its environments. The repository and its branches stay."""
    from looop.repos.cleanup import remove_caches
    from looop.repos.folder import RepoFolder
    from looop.store import tasks

    profile = profile_of(ctx).require()
    read_settings(profile).repo_named(name)
    for task in (task for shelf in tasks.SHELVES[:-1] for task in tasks.read(profile, shelf)):
        if task.repo == name and (task.is_under_way or task.state == "landing"):
            raise Refused(f"task {task.id} still needs {name}; `looop task drop {task.id}` ends it")
    repos.write_entry(profile, name, None)
    remove_caches(RepoFolder.of(profile, name))
    say(f"removed {name}; `looop doctor` names any sensor that still wants it")


def try_and_tell(profile: Profile, name: str, *, as_json: bool = False) -> "Trial":
    from looop.repos.trying import shell_for
    from looop.setup.repos import try_out

    settings = read_settings(profile)
    entry = settings.repo_named(name)
    say(f"{name}: {entry.path}")
    for key in ("setup", "build", "verify"):
        if command := getattr(entry, key):
            say(f"  {key:<7}{command}")
    progress, shell = _Progress(), shell_for(profile, settings)
    if not shell.sandbox.confines:
        say("no sandbox works here, so these run as you")
    listening = {"begin": progress.step, "log": progress.log, "on_line": progress.line, "on_refused": progress.refused}
    trial = try_out(replace(shell, **listening), settings, name)  # type: ignore[arg-type]
    if as_json:
        show_json({"name": name, **entry.model_dump(by_alias=True), **asdict(trial)})
        return trial
    for line in trial.output.strip().splitlines()[-SHOWN_LINES:]:
        say(f"    {line}")
    show(trial.message, {"pass": "green", "unchecked": "yellow"}.get(trial.outcome, "red"))
    for line in filter(None, [trial.fix, *trial.remarks]):
        say(line)
    return trial


class _Progress:
    """A terminal shows the latest line of output in place. Elsewhere, one is printed now and then."""

    def __init__(self) -> None:
        self._began = self._said_at = time.monotonic()

    def step(self, text: str) -> None:
        self._show_in_place("")
        say(text)

    def refused(self, host: str) -> None:
        self.step(f"refused to connect to {host}; {fixes.to_add('sandbox.hosts', host)} grants it")

    def log(self, text: str) -> None:
        if text.startswith("$ "):
            self._began = self._said_at = time.monotonic()
            self.step(f"running {text.removeprefix('$ ')}")
        else:
            self.step(f"  {text.rpartition('[looop] ')[2]}, after {time.monotonic() - self._began:.1f} s")

    def line(self, text: str) -> None:
        if sys.stderr.isatty():
            self._show_in_place(f"  {one_line(text)}")
        elif time.monotonic() - self._said_at > PROGRESS_EVERY_S:
            self._said_at = time.monotonic()
            say(f"  {one_line(text, 100)}")

    def _show_in_place(self, text: str) -> None:
        if sys.stderr.isatty():
            typer.echo(f"\r\x1b[K{clip(safe(text), shutil.get_terminal_size().columns - 1)}", nl=False, err=True)
