"""The `loop` commands that deal only with spec files, and need no profile."""

import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from looop.cli.console import AsJson, complain, say, show, show_json
from looop.host import files
from looop.loops import derivation, validation
from looop.loops.packages import read_package
from looop.model.errors import BadInput, LooopError, Refused
from looop.model.loopspec import LoopSpec
from looop.store import seed


def new(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Writes NAME.yaml; with none, prints.")] = None,
    like: Annotated[
        Literal["fix-failing-test", "fix-doc-links"], typer.Option(help="The spec to start from.")
    ] = "fix-failing-test",
) -> None:
    """Write a commented spec to start from."""
    text = seed.text_of(f"loops/{like}.yaml")
    if name is None:
        return show(text.removesuffix("\n"))
    path = Path(name if name.endswith((".yaml", ".yml")) else f"{name}.yaml")
    text = re.sub(r"(?m)^(  name: )\S+", lambda found: found[1] + path.stem, text)
    validation.validate_spec(text, str(path), os.environ).require()
    try:
        files.write(path.absolute(), text, mode=0o644, exclusive=True)
    except FileExistsError:
        raise Refused(f"{path} is already there; choose another name, or edit it") from None
    return say(f"wrote {path}; edit it, then `looop loop add {path} --repo NAME`")


def validate(spec: Path, as_json: AsJson = False) -> None:
    """Report every error, and each check that could pass blindly. Runs nothing; exits 1 if it is invalid."""
    try:
        report = validation.validate_spec(validation.read_spec(spec), str(spec), os.environ)
    except BadInput as error:
        report = validation.unreadable(str(spec), error)
    if as_json:
        findings = {kind: [asdict(each) for each in getattr(report, kind)] for kind in ("errors", "warnings")}
        show_json({"valid": not report.errors, **findings})
    else:
        for warning in report.warnings:
            say(f"warning: {report.in_words(warning)}")
        complain("\n".join(map(report.in_words, report.errors))) if report.errors else show(f"{spec} is valid")
    raise typer.Exit(1 if report.errors else 0)


def derive(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A Plan Package.")],
    maker: Annotated[str, typer.Option(metavar="NAME")],
    checker: Annotated[str, typer.Option(metavar="NAME")],
) -> None:
    """Print the spec that a reviewed Plan Package gives."""
    try:
        package = read_package(folder)
        typer.echo(derivation.derive(package, maker, checker, os.environ).encode(), nl=False)
        for remark in derivation.left_out(package):
            say(f"warning: {remark}")
    except BadInput as error:
        raise LooopError(str(error)) from None


def schema() -> None:
    """Print the JSON Schema of a spec, for editors."""
    show_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **LoopSpec.model_json_schema()})
