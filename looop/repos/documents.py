"""A repo's manifests, which are TOML or JSON and may hold anything."""

import tomllib
from typing import Any

from looop.model.text import parse_json


def parse_document(name: str, text: str) -> Any:
    """Raises ValueError."""
    return parse_json(text) if name.endswith(".json") else tomllib.loads(text)


def value_at(document: Any, dotted_key: str) -> Any:
    for key in dotted_key.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document


def table(document: Any, dotted_key: str) -> dict[str, Any]:
    """Empty if there is no such table."""
    value = value_at(document, dotted_key)
    return value if isinstance(value, dict) else {}
