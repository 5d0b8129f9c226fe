"""Reading and changing the settings."""

import json
import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from looop.cli.console import AsJson, complain, profile_of, say, show, show_json, show_table
from looop.model import fixes, setting_keys
from looop.model.errors import BadInput, Refused
from looop.model.settings import AGENT_KINDS, Runner, settings_schema
from looop.model.text import parse_json
from looop.setup import configuring
from looop.setup.editor import Draft
from looop.store import original
from looop.store.profile import Profile
from looop.store.settings import read_settings

Key = Annotated[str, typer.Argument(metavar="KEY", help="With dots, as in runners.fast.model.")]

_VALUES_MAY_BEGIN_WITH_A_DASH = {"ignore_unknown_options": True, "help_option_names": ["--help"]}

config = typer.Typer(invoke_without_command=True)


@config.callback()
def _config(ctx: typer.Context, as_json: AsJson = False) -> None:
    if not ctx.invoked_subcommand:
        get(ctx, None, as_json)


@config.command()
def get(
    ctx: typer.Context,
    key: Annotated[str | None, typer.Argument(metavar="[KEY]", help="By default, all.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what is in force, defaults included."""
    value = parse_json(read_settings(profile_of(ctx).require()).model_dump_json(by_alias=True))
    if key:
        ready = {kind: Runner(kind=kind).model_dump() for kind in AGENT_KINDS if key.startswith(f"runners.{kind}")}
        value = setting_keys.value_at(value | {"runners": ready | value["runners"]}, key)
    if as_json:
        show_json(value)
    elif isinstance(value, dict) and value:
        show_table(_rows(value, f"{key}." if key else ""))
    else:
        show(_in_words(value))


@config.command("set", context_settings=_VALUES_MAY_BEGIN_WITH_A_DASH)
def set_key(
    ctx: typer.Context,
    key: Key,
    value: Annotated[str, typer.Argument(metavar="VALUE", help="JSON, or plain text.")],
    add: Annotated[bool, typer.Option("--add", help="Add VALUE to a list.")] = False,
    as_json: AsJson = False,
) -> None:
    """Set one key, if the settings are valid with it. Comments and order stay."""
    profile = _a_persons(ctx)
    if not all(word.encode(errors="replace").decode() == word for word in (key, value)):
        raise BadInput("the key or the value is not UTF-8 text")
    stored, problems = configuring.set_key(profile, key, value, add=add)
    _tell(f"{key} is {_in_words(stored)}", {"key": key, "value": stored}, problems, as_json)


@config.command(context_settings=_VALUES_MAY_BEGIN_WITH_A_DASH)
def unset(
    ctx: typer.Context,
    key: Key,
    item: Annotated[str | None, typer.Argument(metavar="[ITEM]", help="Take only this out of a list.")] = None,
    as_json: AsJson = False,
) -> None:
    """Remove one key, so that its default holds."""
    removed, problems = configuring.unset_key(_a_persons(ctx), key, item)
    what = key if item is None else f"{item} in {key}"
    _tell(f"removed {what}" if removed else f"{what} was not set", {"key": key, "removed": removed}, problems, as_json)


@config.command()
def edit(ctx: typer.Context) -> None:
    """Open a copy in $VISUAL or $EDITOR, and save it if it is valid."""
    profile = _a_persons(ctx)
    draft = Draft(profile)
    if remark := draft.begin():
        say(remark)
    while True:
        draft.open_in_an_editor()
        try:
            return say(f"saved {profile.settings}" if draft.save() else "nothing was changed")
        except BadInput as error:
            complain(str(error))
        if not (sys.stdin.isatty() and typer.confirm("Edit it again?", default=True, err=True)):
            raise BadInput(f"nothing was changed; your edit is kept in {draft.path}, and {fixes.EDIT} goes on with it")


@config.command()
def schema(as_json: AsJson = False) -> None:
    """Print the JSON Schema of the settings, for an editor."""
    show_json(settings_schema())


def _a_persons(ctx: typer.Context) -> Profile:
    """The sandbox hides the settings from a worker. This tells it why, and holds for one that has no sandbox."""
    profile = profile_of(ctx)
    if profile.environ.get("LOOOP_WORKER") or profile.environ.get("LOOOP_WORKER_DIR"):
        raise Refused("a worker cannot change the settings; `looop ask` asks a person")
    if not profile.require().format.exists():
        original.refuse(profile)
    return profile


def _tell(done: str, result: dict[str, Any], problems: list[str], as_json: bool) -> None:
    if as_json:
        show_json(result | {"problems": problems})
        return
    say(done)
    for problem in problems:
        say(f"still to mend: {problem}")


def _rows(values: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, dict) and value:
            yield from _rows(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False)


def _in_words(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
