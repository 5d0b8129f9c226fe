"""A rule's `when`. JMESPath takes a slip for a field that is missing, and answers anyway; here a slip is an error."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.visitor import TreeInterpreter

from looop.model.errors import BadInput
from looop.model.text import canonical, clip
from looop.model.world import Reading

Node = Any
"""Of the tree that jmespath parses: a dict with "type", "children" and perhaps "value"."""

_OPERATORS = {"eq": "==", "ne": "!=", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
_CONSTANTS = {"true": "true", "false": "false", "null": "null", "none": "null"}
_PARTS = ("signal", "detail", "sensor_failed")
_SEARCHES = ("contains", "starts_with", "ends_with")
_HINTS = {
    r"[<>=]\s*-?\d": "numbers go in backticks, as in `90`",
    r"\s(and|or)\s|^not\s": "write &&, || and ! for and, or and not",
    r"[^=!<>]=[^=]|===": "compare with == or !=",
    r"[\u2018\u2019\u201c\u201d]": "it has curly quotes; write '",
}


def check_expression(expression: str) -> str:
    try:
        tree = jmespath.compile(expression).parsed
    except (JMESPathError, RecursionError) as error:
        hint = next((f"; {hint}" for pattern, hint in _HINTS.items() if re.search(pattern, expression)), "")
        cause = str(error).splitlines()[0].rstrip(":")
        raise ValueError(f"{expression[:80]!r} is not JMESPath ({cause}){hint}") from None
    for name in _values_taken_for_fields(tree, expression):
        right = f"`{_CONSTANTS[name.lower()]}`, with the backticks" if name.lower() in _CONSTANTS else f"'{name}'"
        raise ValueError(f"{expression[:80]!r} takes {name[:40]} for the name of a field; write {right}")
    return expression


def _values_taken_for_fields(node: Node, expression: str) -> Iterator[str]:
    children = [child for child in node["children"] if isinstance(child, dict)]
    if node["type"] == "comparator" or (node["type"] == "function_expression" and node["value"] in _SEARCHES):
        has_a_value = any(child["type"] == "literal" for child in children)
        of_the_signal = any(_path(child).startswith("signal") for child in children)
        for name in (child["value"] for child in children if child["type"] == "field"):
            looks_like_text = f'"{name}"' in expression or of_the_signal
            if name.lower() in _CONSTANTS or (looks_like_text and not has_a_value and name not in _PARTS):
                yield name
    elif expression.strip().lower() in _CONSTANTS:
        yield expression.strip()
    for child in children:
        yield from _values_taken_for_fields(child, expression)


def search(expression: str, reading: Reading) -> Any:
    """Raises BadInput."""
    return Evaluation(expression, reading).result


@dataclass
class Evaluation(TreeInterpreter):
    expression: str
    reading: Reading
    seen: dict[str, Any] = field(default_factory=dict)
    """What each side of its comparisons came to."""

    def __post_init__(self) -> None:
        super().__init__()
        self._root = self._with_its_signal(self.reading.value)
        try:
            self.result = self.visit(jmespath.compile(self.expression).parsed, self._root)
        except (ValueError, TypeError) as error:
            raise BadInput(f"{self.expression!r} failed on the reading: {error}") from None

    @property
    def holds(self) -> bool:
        return self.result is not False and self.result not in (None, "", [], {})

    @property
    def why(self) -> str:
        return (
            ", ".join(f"{path} is {_shown(value)}" for path, value in self.seen.items())
            or f"the value of its when is {_shown(self.result)}"
        )

    def visit_comparator(self, node: Node, value: Any) -> Any:
        """Inside a filter, items may well lack a field."""
        if value is self._root:
            sides = [(child, self.visit(child, value)) for child in node["children"]]
            self.seen |= {_path(child): found for child, found in sides if child["type"] != "literal"}
            for (child, found), (_, other) in (sides, sides[::-1]):
                if child["type"] != "literal" and (problem := _mismatch(found, _OPERATORS[node["value"]], other)):
                    raise BadInput(f"{_path(child)} {problem}")
        return super().visit_comparator(node, value)

    def _with_its_signal(self, value: Any) -> Any:
        """A reading with no `signal` key is its own signal."""
        if not re.search(r"\bsignal\b", self.expression):
            return value
        return {"signal": value} | (value if isinstance(value, dict) else {})


def _mismatch(found: Any, operator: str, other: Any) -> str:
    if found is None and other is not None and operator == "!=":
        return f"is not in the reading, and so would always differ from {_shown(other)}"
    are_plain = all(isinstance(each, str | int | float) for each in (found, other))
    if are_plain and _kind(found) != _kind(other):
        return f"is {_kind(found)}, {_shown(found)}, but is compared with {_kind(other)}, {_shown(other)}"
    return ""


def _kind(value: object) -> str:
    if isinstance(value, str):
        return "text"
    return "a boolean" if isinstance(value, bool) else "a number"


def _shown(value: object) -> str:
    return "missing" if value is None else clip(canonical(value), 60)


def _path(node: Node) -> str:
    match node["type"]:
        case "field":
            return str(node["value"])
        case "index":
            return f"[{node['value']}]"
        case "subexpression" | "index_expression":
            return ".".join(map(_path, node["children"])).replace(".[", "[")
        case "function_expression":
            return f"{node['value']}({', '.join(map(_path, node['children']))})"
    return "@" if node["type"] == "current" else "…"
