"""Keeping the pulse running across logouts and reboots."""

import os
from typing import Annotated

import typer

from looop.cli.console import profile_of, say
from looop.pulse import daemon
from looop.setup.macos import guarded_folders
from looop.setup.service import NATIVE, Manager, Service
from looop.store.settings import read_settings

service = typer.Typer(no_args_is_help=True)


@service.command()
def install(ctx: typer.Context) -> None:
    """Start it now and at each login, with this shell's PATH and proxy. A running pulse is taken over."""
    profile = profile_of(ctx).require()
    found, settings = Service(profile), read_settings(profile)
    found.write()
    daemon.stop(profile)
    found.start()
    say(f"installed and started {found.path}")
    if lacking := found.lacking(settings):
        say(f"it does not have {', '.join(lacking)}; put NAME=value lines into {found.secrets_file}, and install again")
    if found.manager == "systemd":
        say("`loginctl enable-linger` keeps it running while you are logged out")
    else:
        for message, fix in guarded_folders(profile, settings):
            say(f"{message}; {fix}")


@service.command()
def uninstall(ctx: typer.Context) -> None:
    """Stop the service and remove it. Workers run on."""
    found = Service(profile_of(ctx))
    found.remove()
    say(f"removed {found.path}")


@service.command(hidden=True)
def run(ctx: typer.Context) -> None:
    """What the unit starts: becomes the pulse, with the variables of the private files."""
    found = Service(profile_of(ctx))
    variables, problems = found.private_variables()
    for problem in problems:
        say(f"{problem}; the pulse starts without it")
    argv = found.command("pulse", "--quiet")
    os.execve(argv[0], argv, {**found.profile.environ, **variables})


@service.command("print")
def print_service(ctx: typer.Context, manager: Annotated[Manager, typer.Option("--for")] = NATIVE) -> None:
    """Print the unit, and install nothing."""
    found = Service(profile_of(ctx), manager)
    typer.echo(found.text(), nl=False)
    if names := ", ".join(found.private_proxies):
        say(f"left out, for the login in it: {names}; `looop service install` keeps that in {found.proxies_file}")
