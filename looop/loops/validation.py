"""Validating a LoopSpec: every error at once, each with its field and line. Nothing is run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import field
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from looop.host import files
from looop.loops.commands import silent_passes, syntax_error
from looop.loops.published import as_written, with_finals, yaml_in
from looop.loops.triggers import unenforceable
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.loopspec import MAX_CHECKS, LoopSpec, Spec, Trigger
from looop.model.schema import problem_in
from looop.model.text import clip
from looop.store.yaml import MAX_YAML_BYTES, Lines, parse_yaml

_GOAL = ("loop", "goal", "description")
MAX_FINDINGS = 200

Location = Sequence[str | int]

_PROBLEMS = {
    "missing": "missing",
    "model_type": "not_a_mapping",
    "extra_forbidden": "unknown_key",
    "too_short": "empty",
}


@frozen
class Finding:
    field: str
    line: int
    problem: str
    message: str


@frozen
class Validation:
    source: str
    spec: Spec | None
    errors: list[Finding]
    warnings: list[Finding] = field(default_factory=list)

    def in_words(self, finding: Finding) -> str:
        return ": ".join(filter(None, [f"{self.source}:{finding.line}", finding.field, finding.message]))

    def require(self) -> Spec:
        if self.spec is None:
            raise BadInput("\n".join(map(self.in_words, self.errors)))
        return self.spec


def read_spec(path: Path) -> str:
    if (text := files.read_text(path, MAX_YAML_BYTES)) is None:
        raise BadInput(f"{path}: there is no such file")
    return text


def unreadable(source: str, error: BadInput) -> Validation:
    line, message = re.split(r":? ", str(error).removeprefix(f"{source}:"), maxsplit=1)
    return Validation(source, None, [Finding("", int(line) if line.isdecimal() else 1, "unreadable", message)])


def validate_spec(text: str, source: str, environ: Mapping[str, str]) -> Validation:
    """The text is Markdown if `source` is named so."""
    try:
        text = yaml_in(text, source, keep_lines=True)
        given, moved = with_finals(parse_yaml(text, source))
    except BadInput as error:
        return unreadable(source, error)
    given, lines, spec, errors = _with_every_section(given), Lines(text), None, []

    def finding(location: Location, problem: str, message: str) -> Finding:
        written = as_written(location, moved)
        name = "".join(f"[{step}]" if isinstance(step, int) else f".{clip(step, 60)}" for step in written)
        return Finding(name.removeprefix("."), lines.of(written), problem, message)

    commands = dict(_commands(given))
    altered = {place: why for place in commands if (why := lines.altered_command(as_written(place, moved)))}
    why = lines.cut_text(as_written(_GOAL, moved))
    altered |= {_GOAL: why} if why else {}
    try:
        spec = LoopSpec.model_validate(given).loop
    except ValidationError as error:
        details = (each for each in error.errors()[:MAX_FINDINGS] if each["loc"] not in altered)
        errors = [finding(each["loc"], *_described(each)) for each in details]
    errors += [finding(place, "invalid", why) for place, why in (*altered.items(), *_unenforceable(given))]
    warnings = [finding(place, "final", f"this is used in place of {'.'.join(map(str, place))}") for place in moved]
    for index, path in enumerate(spec.scope.allowed_paths if spec else []):
        if re.search(r"[\s,\uff08]", path):
            why = "all of this is taken for one path; list each path by itself, with no remark"
            warnings.append(finding(("loop", "scope", "allowed_paths", index), "prose", why))
    for location, cmd in commands.items():
        if location in altered or not isinstance(cmd, str) or "\0" in cmd:
            continue
        if why := lines.surprising_command(as_written(location, moved)):
            warnings.append(finding(location, "escape", why))
        if why := syntax_error(cmd, environ):
            errors.append(finding(location, "not_shell", why))
        else:
            warnings += [finding(location, "silent_pass", why) for why in dict.fromkeys(silent_passes(cmd))]
    return Validation(source, None if errors else spec, sorted(errors, key=lambda each: each.line), warnings)


def _unenforceable(given: Any) -> Iterator[tuple[Location, str]]:
    """Not in the model, with which the records of past runs are read too."""
    match given:
        case {"loop": {"trigger": trigger}}:
            with suppress(ValidationError):
                if why := unenforceable(Trigger.model_validate(trigger)):
                    yield ("loop", "trigger", "detail"), why
    match given:
        case {"loop": {"scope": {"allowed_paths": [*paths]}}}:
            for index, path in enumerate(paths[:MAX_FINDINGS]):
                place = ("loop", "scope", "allowed_paths", index)
                if isinstance(path, str) and path.startswith("!"):
                    yield place, "a leading '!' excludes nothing; list only what may change, or use --human-owned"
                elif isinstance(path, str) and re.search(r"\{[^{}]*,[^{}]*\}", path):
                    yield place, "braces are not expanded; list each path by itself"


def _with_every_section(given: Any) -> Any:
    """So that a missing section is reported as the fields that it lacks."""
    if isinstance(given, dict) and isinstance(loop := given.get("loop"), dict):
        return given | {
            "loop": loop | {name: {} for name in Spec.model_fields if name != "name" and loop.get(name) is None}
        }
    return {} if given is None else given


def _described(detail: ErrorDetails) -> tuple[str, str]:
    return _PROBLEMS.get(detail["type"], "invalid"), problem_in(LoopSpec, detail)


def _commands(given: Any) -> Iterator[tuple[Location, object]]:
    match given:
        case {"loop": {"verification": {"deterministic": [*checks]}}}:
            for index, check in enumerate(checks[:MAX_CHECKS]):
                if isinstance(check, dict) and "cmd" in check:
                    yield ("loop", "verification", "deterministic", index, "cmd"), check["cmd"]
