"""A decision is one action with its notes: how it is read from a runner's answer, and the schema that asks for it."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any

from pydantic import Field

from looop.model.actions import Action, AnyAction, parse_action
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.schema import Strict, validate
from looop.model.text import clip, parse_json

SOURCE = ".decision.json"
MAX_ANSWER_BYTES = 256 * 1024
MAX_JOURNAL_CHARS = 4_000

# Providers refuse a choice at the root of a schema, so a structured answer has its action under this key.
WRAPPER = "decision"


class Notes(Strict):
    journal: str | None = None
    more: bool | None = None
    next_interval_s: Annotated[int, Field(ge=5, le=3_600)] | None = None


@frozen
class Decision:
    action: Action
    journal: str = ""
    more: bool = False
    next_interval_s: int | None = None

    @property
    def reason(self) -> str:
        return self.journal or getattr(self.action, "reason", None) or ""

    def as_json(self) -> dict[str, Any]:
        notes = {"journal": self.journal, "more": self.more, "next_interval_s": self.next_interval_s}
        return self.action.model_dump(exclude_none=True) | {key: value for key, value in notes.items() if value}


def parse_decision(answer: str) -> Decision:
    return decision_from(only_object(answer, SOURCE))


def decision_from(given: Mapping[str, Any]) -> Decision:
    fields = dict(given)
    if isinstance(wrapped := fields.get(WRAPPER), dict) and "action" not in fields:
        fields = {key: value for key, value in fields.items() if key != WRAPPER} | wrapped
    notes = validate(Notes, {key: fields.pop(key) for key in Notes.model_fields if key in fields}, SOURCE)
    journal = clip(notes.journal or "", MAX_JOURNAL_CHARS)
    return Decision(parse_action(fields, SOURCE), journal, bool(notes.more), notes.next_interval_s)


def only_object(answer: str, source: str) -> dict[str, Any]:
    """The one JSON object in an answer, which prose or a code fence may surround. Nothing is repaired."""
    before, brace, rest = answer.partition("{")
    if not brace:
        raise BadInput(f"{source}: the answer holds no JSON object: {clip(answer.strip(), 120)!r}")
    if before.rstrip().endswith("["):
        raise BadInput(f"{source}: the answer is a list; it should be exactly one object")
    inside, closing, after = rest.rpartition("}")
    try:
        if closing and "{" in after:
            raise ValueError("a second object is cut off")
        found: dict[str, Any] = parse_json(brace + (inside + closing if closing else after))
    except ValueError as error:
        raise BadInput(f"{source}: the answer is not exactly one whole JSON object ({error})") from None
    return found


@cache
def decision_schema(*actions: type[AnyAction]) -> dict[str, Any]:
    """A schema that every provider's strict mode takes: closed objects, all keys required, no limits."""
    choice = {"anyOf": [closed_object(kind.model_json_schema()["properties"]) for kind in actions]}
    return closed_object({WRAPPER: choice, **Notes.model_json_schema()["properties"]})


def closed_object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {key: _types_only(schema) for key, schema in properties.items()},
        "required": list(properties),
        "additionalProperties": False,
    }


def _types_only(schema: dict[str, Any]) -> dict[str, Any]:
    if "const" in schema:
        return {"type": schema["type"], "enum": [schema["const"]]}
    if "anyOf" in schema:
        return {"anyOf": [_types_only(option) for option in schema["anyOf"]]}
    if "items" in schema:
        return {"type": "array", "items": _types_only(schema["items"])}
    return schema if "properties" in schema else {key: schema[key] for key in ("type", "enum") if key in schema}
