"""Strict validation of what people and models write, with errors that name the key and the likely fix."""

from functools import cache
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from looop.model.errors import BadInput
from looop.model.names import check_name
from looop.model.text import clip, did_you_mean
from looop.model.waiting import parse_duration

MAX_ERRORS = 20


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


Name = Annotated[str, AfterValidator(check_name)]
Line = Annotated[str, Field(max_length=4_000), AfterValidator(_not_blank)]
Body = Annotated[str, Field(max_length=32_000), AfterValidator(_not_blank)]
Seconds = Annotated[float, BeforeValidator(parse_duration)]
Usd = Annotated[float, Field(ge=0)]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]

M = TypeVar("M", bound=BaseModel)


def validate(model: type[M], value: object, source: str) -> M:
    """`value` as a `model`, or BadInput with a line for each error, beginning with `source`."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        lines = [f"{source}: {explain(model, detail)}" for detail in error.errors()[:MAX_ERRORS]]
        raise BadInput("\n".join(lines)) from None


def explain(model: type[BaseModel], detail: ErrorDetails) -> str:
    key = ".".join(clip(str(part), 60) for part in detail["loc"] if part != "[key]")
    return f"{key}: {problem_in(model, detail)}" if key else problem_in(model, detail)


def problem_in(model: type[BaseModel], detail: ErrorDetails) -> str:
    match detail["type"]:
        case "extra_forbidden":
            return "unknown key" + did_you_mean(str(detail["loc"][-1]), _known_keys(model))
        case "missing":
            return "is required"
        case "value_error":
            return str(detail["ctx"]["error"])
        case "model_type" | "dict_type":
            return "should be an object of keys and values"
        case "too_short":
            return "needs at least one entry"
    return f"{detail['msg'].removeprefix('Input ')}, not {clip(repr(detail['input']), 60)}"


@cache
def _known_keys(model: type[BaseModel]) -> set[str]:
    schema = model.model_json_schema()
    return {key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", {})}
