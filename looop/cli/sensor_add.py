"""`looop sensor add`: a sensor with no script to write."""

import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from looop.cli.console import profile_of, say
from looop.cli.sending import send
from looop.host.git import Git
from looop.model.actions import WriteSensor
from looop.model.conditions import check_expression
from looop.model.errors import BadInput, Refused
from looop.model.github import Address
from looop.model.requests import Edit
from looop.model.schema import validate
from looop.repos.source import Source
from looop.sensors.builtin.scripts import commits_of, script
from looop.store import policy

Name = Annotated[str, typer.Argument(metavar="NAME")]
Folder = Annotated[Path, typer.Argument(metavar="PATH", exists=True, file_okay=False, resolve_path=True)]
Interval = Annotated[str | None, typer.Option(metavar="DURATION", help="How often it runs.")]

add = typer.Typer(help="Add a ready sensor.", no_args_is_help=True)


@add.command()
def folder(
    ctx: typer.Context,
    name: Name,
    path: Folder,
    glob: Annotated[str, typer.Argument()] = "*",
    interval: Interval = None,
) -> None:
    """The files in and below a folder. A change is seen at once."""
    _write(ctx, name, script("folder", name, [str(path), f"--glob={glob}"], interval, watch=[path]))


@add.command()
def git(
    ctx: typer.Context,
    name: Name,
    path: Folder = Path(),
    ref: Annotated[str, typer.Argument()] = "HEAD",
    interval: Interval = None,
) -> None:
    """A repo's branch and latest commit."""
    Git(path, profile_of(ctx).environ).commit(ref)
    _write(ctx, name, script("git", name, [str(path), f"--ref={ref}"], interval, watch=commits_of(path / ".git")))


@add.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
def command(
    ctx: typer.Context,
    name: Name,
    words: Annotated[list[str], typer.Argument(metavar="CMD...", help="One word is taken as a line of shell.")],
    cwd: Annotated[
        Path, typer.Option("--in", exists=True, file_okay=False, resolve_path=True, help="Where it runs.")
    ] = Path(),
    at_head: Annotated[bool, typer.Option("--at-head", help="In the sandbox, on that repo's branch.")] = False,
    interval: Interval = None,
    timeout: Annotated[str, typer.Option(metavar="DURATION")] = "10m",
) -> None:
    """A command's exit status, with the end of its output: a test suite, say."""
    cmd = words[0] if len(words) == 1 else shlex.join(words)
    kind, watch = ("check", commits_of(Source.find(profile_of(ctx), cwd).git_dir)) if at_head else ("command", [])
    _write(ctx, name, script(kind, name, ["--", str(cwd), cmd], interval, timeout, watch))


@add.command()
def http(
    ctx: typer.Context,
    name: Name,
    url: Annotated[str, typer.Argument(metavar="URL")],
    pick: Annotated[str, typer.Argument(metavar="[JMESPATH]", help="The part that is the signal.")] = "@",
    header: Annotated[list[str] | None, typer.Option(help="As in 'Authorization: Bearer $TOKEN'; may repeat.")] = None,
    next_page: Annotated[str | None, typer.Option(metavar="JMESPATH", help="Its URL, if not in a Link header.")] = None,
    interval: Interval = None,
) -> None:
    """Any JSON API. A $VARIABLE in a header is filled in each time, so no token is stored."""
    try:
        for expression in filter(None, (pick, next_page)):
            check_expression(expression)
    except ValueError as error:
        raise BadInput(str(error)) from None
    if not re.match(r"https?://[^/\s]", url) or not all(re.fullmatch(r"[\w-]+:.*", each) for each in header or []):
        raise BadInput("the URL should begin with http:// or https://, and each header should be 'Name: value'")
    options = [*(f"--header={each}" for each in header or []), *([f"--next-page={next_page}"] if next_page else [])]
    _write(ctx, name, script("http", name, [url, f"--pick={pick}", *options], interval))


@add.command()
def github(
    ctx: typer.Context,
    name: Name,
    repo: Annotated[str, typer.Argument(metavar="[HOST/]OWNER/REPO")],
    only: Annotated[list[str] | None, typer.Option(metavar="PART", help="issues, prs or ci; may repeat.")] = None,
    label: Annotated[list[str] | None, typer.Option(help="Only items that have it; may repeat.")] = None,
    unlabelled: Annotated[bool, typer.Option("--unlabelled", help="Only items that have no label.")] = False,
    interval: Interval = "2m",
) -> None:
    """Open issues and pull requests, and CI on the default branch, through gh. It can trigger loops."""
    Address.parse(repo)
    if set(only or []) - {"issues", "prs", "ci"}:
        raise BadInput("--only should be one of issues, prs and ci")
    options = [*(f"--only={each}" for each in only or []), *(f"--label={each}" for each in label or [])]
    _write(
        ctx, name, script("github", name, [repo, *options, *(["--unlabelled"] if unlabelled else [])], interval, "3m")
    )


def _write(ctx: typer.Context, name: str, text: str) -> None:
    profile, action = profile_of(ctx), validate(WriteSensor, {"name": name, "script": text}, "sensor")
    if (path := policy.path_of(profile, action.target)).exists():
        raise Refused(f"there is already a sensor {name}; edit or remove {path}")
    send(profile, Edit(action, None))
    say(f"`looop sensor test {shlex.quote(name)}` shows its reading")
