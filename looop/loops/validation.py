"""Validating a LoopSpec: every error at once, each with its field and line. Nothing is run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from looop.host import files
from looop.loops.commands import silent_passes, syntax_error
from looop.model.errors import BadInput
from looop.model.loopspec import MAX_CHECKS, LoopSpec, Spec
from looop.model.schema import problem_in
from looop.model.text import clip
from looop.store.yaml import MAX_YAML_BYTES, Lines, parse_yaml

MAX_FINDINGS = 200

Location = Sequence[str | int]

_PROBLEMS = {
    "missing": "missing",
    "model_type": "not_a_mapping",
    "extra_forbidden": "unknown_key",
    "too_short": "empty",
}


@dataclass(frozen=True)
class Finding:
    field: str
    line: int
    problem: str
    message: str


@dataclass(frozen=True)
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
    try:
        given = _with_every_section(parse_yaml(text, source))
    except BadInput as error:
        return unreadable(source, error)
    lines, spec, errors, warnings = Lines(text), None, [], []

    def finding(location: Location, problem: str, message: str) -> Finding:
        name = "".join(f"[{step}]" if isinstance(step, int) else f".{clip(step, 60)}" for step in location)
        return Finding(name.removeprefix("."), lines.of(location), problem, message)

    try:
        spec = LoopSpec.model_validate(given).loop
    except ValidationError as error:
        errors = [finding(each["loc"], *_described(each)) for each in error.errors()[:MAX_FINDINGS]]
    for location, cmd in _commands(given):
        if why := syntax_error(cmd, environ):
            errors.append(finding(location, "not_shell", why))
        else:
            warnings += [finding(location, "silent_pass", why) for why in dict.fromkeys(silent_passes(cmd))]
    return Validation(source, None if errors else spec, sorted(errors, key=lambda each: each.line), warnings)


def _with_every_section(given: Any) -> Any:
    """So that a missing section is reported as the fields that it lacks."""
    if isinstance(given, dict) and isinstance(loop := given.get("loop"), dict):
        return given | {
            "loop": loop | {name: {} for name in Spec.model_fields if name != "name" and loop.get(name) is None}
        }
    return {} if given is None else given


def _described(detail: ErrorDetails) -> tuple[str, str]:
    return _PROBLEMS.get(detail["type"], "invalid"), problem_in(LoopSpec, detail)


def _commands(given: Any) -> Iterator[tuple[Location, str]]:
    match given:
        case {"loop": {"verification": {"deterministic": [*checks]}}}:
            for index, check in enumerate(checks[:MAX_CHECKS]):
                if isinstance(check, dict) and isinstance(cmd := check.get("cmd"), str) and "\0" not in cmd:
                    yield ("loop", "verification", "deterministic", index, "cmd"), cmd
