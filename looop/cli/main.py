"""The entry point. A command's code is imported only when it runs, so the quick ones stay quick."""

import gc
import importlib
import io
import os
import sys
from types import ModuleType
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from looop import __version__
from looop.cli.console import complain
from looop.model.errors import LooopError, cause_of

# Each command is a function or a Typer app, named as "module:attribute", under its heading in the help.
COMMANDS = {
    "Start here": {
        "init": "init:init",
        "repo": "repo:repo",
        "task": "task:task",
        "up": "running:up",
        "inbox": "task:inbox",
        "status": "status:status",
        "journal": "journal:journal",
        "asks": "asks:asks",
        "down": "running:down",
    },
    "Looking": {
        "watch": "watch:watch",
        "ui": "serving:ui",
        "why": "why:why",
        "cost": "cost:cost",
        "doctor": "doctor:doctor",
        "wait": "wait:wait",
    },
    "Steering": {
        "goal": "policy:goal",
        "playbook": "policy:playbook",
        "config": "config:config",
        "sensor": "sensor:sensor",
        "schedule": "schedule:schedule",
        "notify": "notify:notify",
        "worker": "worker:worker",
        "approve": "asks:approve",
        "deny": "asks:deny",
        "answer": "asks:answer",
    },
    "Running": {
        "service": "service:service",
        "node": "serving:node",
        "pulse": "running:pulse",
        "tick": "running:tick",
        "pause": "running:pause",
        "resume": "running:resume",
        "wake": "running:wake",
    },
    "Governing": {
        "loop": "loop:loop",
        "diff": "history:diff",
        "rollback": "history:rollback",
        "replay": "replay:replay",
        "snapshot": "snapshot:snapshot",
        "sign": "keys:sign",
        "mcp": "serving:mcp",
    },
    "For workers": {
        "ask": "inside:ask",
        "give-up": "inside:give_up",
        "told": "inside:told",
        "claim": "inside:claim",
        "unclaim": "inside:unclaim",
        "sense": "sense:sense",
    },
}
_FOR_ANY_FORMAT = {"down", "service", "config", *COMMANDS["For workers"]}
_PLACES = {name: (heading, place) for heading, group in COMMANDS.items() for name, place in group.items()}


def _imported(module: str) -> ModuleType:
    """What imports make lives to the end, so collecting it, as they run and again at exit, is time thrown away."""
    gc.disable()
    found = importlib.import_module(module)
    gc.freeze()
    gc.enable()
    return found


class _LazyCommands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(_PLACES)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _PLACES:
            self.commands = dict.fromkeys(_PLACES, self)  # Only their names are used, to suggest the nearest.
            return None
        heading, place = _PLACES[cmd_name]
        module, _, attribute = place.partition(":")
        found = getattr(_imported(f"looop.cli.{module}"), attribute)
        parent = typer.Typer(add_completion=False)
        if isinstance(found, typer.Typer):
            parent.add_typer(found, name=cmd_name, rich_help_panel=heading)
        else:
            parent.command(cmd_name, rich_help_panel=heading)(found)
        return typer.main.get_group(parent).commands[cmd_name]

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

    ctx.obj = profile = Profile.locate(data_dir, os.environ)
    if ctx.invoked_subcommand not in _FOR_ANY_FORMAT and profile.is_of_an_older_format:
        from looop.pulse.opening import upgrade

        upgrade(profile)


def main() -> None:
    if sys.getfilesystemencoding() != "utf-8":  # Names of goals and sensors are UTF-8, whatever the locale.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="looop")
    except (LooopError, OSError) as error:
        complain(cause_of(error))
        sys.exit(error.exit_code if isinstance(error, LooopError) else 1)
