"""Listing, writing and trying sensors."""

import json
from typing import Annotated

import typer

from looop.cli.console import AsJson, complain, profile_of, say, show, show_json, show_table
from looop.cli.policy import Text, edit, file_text
from looop.cli.sensor_add import add
from looop.model.actions import WriteSensor
from looop.model.errors import BadInput, Refused
from looop.model.rules import Rule
from looop.model.schema import validate
from looop.model.text import clip, did_you_mean
from looop.model.waiting import span
from looop.model.world import Reading
from looop.sensors.reading import stored_reading, take_reading
from looop.sensors.scripts import Scripts
from looop.store.rules import watch_rules
from looop.store.settings import read_settings

Name = Annotated[str, typer.Argument(metavar="NAME")]

sensor = typer.Typer(invoke_without_command=True)
sensor.add_typer(add, name="add")


@sensor.callback()
def _sensor(ctx: typer.Context, as_json: AsJson = False) -> None:
    if not ctx.invoked_subcommand:
        list_sensors(ctx, as_json)


@sensor.command("list")
def list_sensors(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the sensors with their latest signals. None is run."""
    profile = profile_of(ctx)
    interval_s = read_settings(profile).interval
    found = [(script, stored_reading(profile, script.name)) for script in Scripts(profile).refresh().values()]
    if as_json:
        return show_json(
            [
                {
                    "name": script.name,
                    "interval_s": script.interval_s or interval_s,
                    "watch": [str(path) for path in script.watch],
                    "error": script.error or (reading and reading.error) or None,
                    "reading": reading and reading.value,
                }
                for script, reading in found
            ]
        )
    rows = (
        (
            script.name,
            f"every {span(script.interval_s or interval_s)}" + (" and on change" if script.watch else ""),
            script.error or (clip(reading.signal, 80) if reading else "not read yet"),
        )
        for script, reading in found
    )
    return show_table(rows, if_empty=f"there are no sensors in {profile.sensors}")


@sensor.command("write")
def write_sensor(ctx: typer.Context, name: Name, script: Text = None) -> None:
    """Create or replace a sensor: a script that prints text, or one JSON value."""
    edit(profile_of(ctx), validate(WriteSensor, {"name": name, "script": file_text(script)}, "sensor"))


@sensor.command("test")
def try_sensor(ctx: typer.Context, name: Name, as_json: AsJson = False) -> None:
    """Run a sensor twice, and show its reading, whether that is steady, and which rules match it."""
    profile = profile_of(ctx).require()
    scripts, timeout_s = Scripts(profile).refresh(), read_settings(profile).sensor_timeout
    script = scripts.get(name) or next((each for each in scripts.values() if each.path.name == name), None)
    if script is None:
        raise Refused(f"there is no sensor {name!r}{did_you_mean(name, scripts)}")
    first = take_reading(profile, script, timeout_s)
    steady = bool(first.error) or take_reading(profile, script, timeout_s).digest == first.digest
    rules = _judged([rule for rule in watch_rules(profile).value if rule.sensor == script.name], first)
    if as_json:
        found = {"name": script.name, "reading": first.value, "error": first.error or None, "steady": steady}
        show_json(found | {"rules": [dict(zip(("name", "verdict", "why"), row, strict=True)) for row in rules]})
    else:
        show(json.dumps(first.value, indent=2, ensure_ascii=False))
        for rule_name, verdict, why in rules:
            say(f"rule {rule_name} {verdict}: {why}")
    if first.error:
        complain(f"sensors/{script.path.name}: {first.error}")
        raise typer.Exit(1)
    say(
        "its signal was the same in two runs"
        if steady
        else "its signal changed between two runs; each change wakes the loop"
    )


def _judged(rules: list[Rule], reading: Reading) -> list[tuple[str, str, str]]:
    """Each rule's name, verdict and reason. No action is carried out."""
    rows: list[tuple[str, str, str]] = []
    for rule in rules:
        if earlier := next((row for row in rows if row[1] in ("matches", "fails")), None):
            rows.append((rule.name, "is not reached", f"rule {earlier[0]} comes first"))
            continue
        try:
            matches, why = rule.judge(reading)
            if matches:
                rule.variables(reading)
                why += f"; it would {rule.action(reading).headline}"
            rows.append((rule.name, "matches" if matches else "does not match", why))
        except BadInput as error:
            rows.append((rule.name, "fails", str(error)))
    return rows
