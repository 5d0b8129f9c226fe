"""The program's tree of commands. A command's code is imported only when it runs, so the quick ones stay quick."""

import importlib
import os
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from looop import __version__
from looop.cli.commands import COMMANDS

_FOR_ANY_FORMAT = {"down", "service", "config", *COMMANDS["For workers"]}
_HEADINGS = {name: heading for heading, group in COMMANDS.items() for name in group}


class _LazyCommands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(_HEADINGS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _HEADINGS:
            self.commands = dict.fromkeys(_HEADINGS, self)  # Only their names are used, to suggest the nearest.
            return None
        module, summary = COMMANDS[_HEADINGS[cmd_name]][cmd_name]
        found = getattr(importlib.import_module(f"looop.cli.{module}"), cmd_name.replace("-", "_"))
        parent = typer.Typer(add_completion=False)
        if isinstance(found, typer.Typer):
            parent.add_typer(found, name=cmd_name, help=summary, hidden=not summary)
        else:
            parent.command(cmd_name, help=summary)(found)
        return typer.main.get_group(parent).commands[cmd_name]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        listing = TyperGroup(params=self.params, help=self.help, rich_markup_mode=self.rich_markup_mode)
        for heading, group in COMMANDS.items():
            for name, (_, summary) in group.items():
                listing.add_command(TyperCommand(name, help=summary, hidden=not summary, rich_help_panel=heading))
        listing.format_help(ctx, formatter)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """`--data-dir` may also follow the command."""
        for index, word in enumerate(args[: args.index("--") if "--" in args else None]):
            if word.partition("=")[0] == "--data-dir" and (end := index + 1 + ("=" not in word)) <= len(args):
                args = [*args[index:end], *args[:index], *args[end:]]
        return super().parse_args(ctx, args)


app = typer.Typer(cls=_LazyCommands, no_args_is_help=True, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"looop {__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def looop(
    ctx: typer.Context,
    data_dir: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The profile. Default: $LOOOP_DATA_DIR, else ~/.local/state/looop."),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A control loop for agent work that is safe to leave running."""
    from looop.store.profile import Profile

    ctx.obj = profile = Profile.locate(data_dir, dict(os.environ))
    # To find plugins, pydantic reads a file of each installed package. Children get the profile's copy, without this.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"
    if ctx.invoked_subcommand not in _FOR_ANY_FORMAT and profile.is_of_an_older_format:
        from looop.pulse.opening import upgrade

        upgrade(profile)
