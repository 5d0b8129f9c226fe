"""GitHub's published schemas, as the models that githubkit generates from its OpenAPI description."""

import json
import types
import typing
from datetime import datetime
from functools import cache

from pydantic import BaseModel, TypeAdapter

_PLAIN = {str: "x", int: 1, float: 1.0, bool: False, datetime: "2026-01-01T00:00:00Z", type(None): None}


def model(name):
    from githubkit_schemas.v2022_11_28 import models

    return getattr(models, name)


def conforming(name, fields):
    """`fields`, with a value for each required one that it lacks. It fails if the schema has no such field or value."""
    whole = _completed(model(name), fields)
    _adapter(name).validate_json(json.dumps(whole), strict=True)
    return whole


@cache
def _adapter(name):
    return TypeAdapter(model(name))


@cache
def _fields(kind):
    kind.model_rebuild()
    return {field.alias or name: field for name, field in kind.model_fields.items()}


def _options(kind):
    origin = typing.get_origin(kind)
    if origin is typing.Annotated:
        return _options(typing.get_args(kind)[0])
    return (
        [each for part in typing.get_args(kind) for each in _options(part)]
        if origin in (typing.Union, types.UnionType)
        else [kind]
    )


def _is_a_model(kind):
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def _completed(kind, value):
    if isinstance(value, list):
        [item] = (typing.get_args(each)[0] for each in _options(kind) if typing.get_origin(each) is list)
        return [_completed(item, each) for each in value]
    if not isinstance(value, dict):
        return value
    fields = _fields(next(filter(_is_a_model, _options(kind))))
    assert value.keys() <= fields.keys(), f"{kind} has no {value.keys() - fields.keys()}"
    filled = {
        name: _some(field.annotation) for name, field in fields.items() if field.is_required() and name not in value
    }
    return filled | {name: _completed(fields[name].annotation, each) for name, each in value.items()}


def _some(kind):
    options = _options(kind)
    first = type(None) if type(None) in options else options[0]
    if _is_a_model(first):
        return _completed(first, {})
    if typing.get_origin(first) is typing.Literal:
        return typing.get_args(first)[0]
    return [] if typing.get_origin(first) is list else _PLAIN[first]
