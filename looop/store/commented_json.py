"""JSON with comments and trailing commas. pyjson5 reads it; a change touches only the text of what differs."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any

import pyjson5

from looop.model.text import MAX_DEPTH, canonical, parse_json

WIDTH = 80

_TOKEN = re.compile(
    r"""(?P<gap>[\s\ufeff]+|//[^\n\u2028\u2029]*|/\*.*?\*/)"""
    r"""|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[{}\[\]:,]|[^\s\ufeff{}\[\]:,/]+""",
    re.DOTALL,
)
_ESCAPE = re.compile(r"""\\(?:["'\\/bfnrt]|u[0-9a-fA-F]{4})""")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?")
_CAUSES = {
    "#": "a comment begins with //, not with #",
    **dict.fromkeys("\u201c\u201d\u2018\u2019", 'a curly quote; type a plain one (")'),
}


@dataclass
class _Place:
    """Where a value is in the text."""

    start: int
    end: int
    begins: int
    """With its key, if it has one."""
    comma: int | None = None
    inside: dict[str | int, "_Place"] = field(default_factory=dict)


def parse(text: str) -> Any:
    """Raises ValueError, with the line and the cause. As in plain JSON, NaN and a repeated key are refused."""
    try:
        value = pyjson5.decode(text, maxdepth=MAX_DEPTH + 1)
    except pyjson5.Json5NestingTooDeep:
        raise ValueError(f"nested more than {MAX_DEPTH} deep") from None
    except pyjson5.Json5Exception as error:
        raise ValueError(_explained(text, error)) from None
    if misspelled := _misspelled(text, len(text)):
        raise ValueError(misspelled)
    _outline(text)
    return parse_json(json.dumps(value))


def changed(text: str, wanted: Any) -> str:
    """`text`, edited to mean `wanted`. Comments go only with the object or list that holds them."""
    wanted = parse_json(json.dumps(wanted))
    while canonical(present := parse(text)) != canonical(wanted):
        text = _one_step(text, _outline(text), present, wanted)
    return text


def _line(text: str, offset: int) -> str:
    return f"line {text.count(chr(10), 0, offset) + 1}"


def _explained(text: str, error: pyjson5.Json5Exception) -> str:
    if not any(_tokens(text)):
        return "the file is empty"
    said = str(error.message)
    near = re.search(r"near (\d+)", said)
    offset = min(max(int(near[1]) - 1, 0), len(text) - 1) if near else len(text) - 1
    if misspelled := _misspelled(text, offset + 1):
        return misspelled
    if isinstance(error, pyjson5.Json5EOF):
        return f"{_line(text, offset)}: a quote, bracket or comment is never closed"
    if isinstance(error, pyjson5.Json5ExtraData):
        offset = next((token.start() for token in _tokens(text) if token.start() > offset), offset)
        return f"{_line(text, offset)}: there is more after the end; look for a missing or a spare bracket"
    if (found := text[offset]) == "\n":
        cause = "a quote is not closed on its line"
    elif found == ",":
        cause = "there is a comma too many, or a value is missing"
    elif "comma" in said:
        cause = f"a comma or a closing bracket is missing before {found!r}"
    elif "colon" in said:
        cause = f"a colon is missing before {found!r}"
    else:
        cause = f"{found!r} cannot stand here; text needs quotes, and true, false and null are in lower case"
    return f"{_line(text, offset)}: {_CAUSES.get(found, cause)}"


def _misspelled(text: str, until: int) -> str:
    """JSON5 would drop the backslash of `\\d` without a word, and so change a command."""
    for token in takewhile(lambda token: token.start() <= until, _tokens(text)):
        word, line = token[0], partial(_line, text, token.start())
        if word[0] in "\"'" and "\\" in _ESCAPE.sub("", word):
            return f"{line()}: a backslash in text is written twice, as \\\\"
        if word.lstrip("+-") in ("NaN", "Infinity"):
            return f"{line()}: {word} is not a finite number"
        if word[0] in "+-.0123456789" and not (_NUMBER.fullmatch(word) and math.isfinite(float(word))):
            return f"{line()}: {word[:20]} is not a finite number; text needs quotes"
    return ""


def _tokens(text: str) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text) if not token["gap"])


def _outline(text: str) -> _Place:
    """Of a text that pyjson5 has accepted. That tells neither where a value is, nor that a key came twice."""
    tokens = _tokens(text)

    def value(first: re.Match[str], begins: int) -> _Place:
        place = _Place(first.start(), first.end(), begins)
        if first[0] not in ("{", "["):
            return place
        while (token := next(tokens))[0] not in ("}", "]"):
            if token[0] == ",":
                next(reversed(place.inside.values())).comma = token.start()
            elif first[0] == "[":
                place.inside[len(place.inside)] = value(token, token.start())
            else:
                [key] = pyjson5.decode(f"{{{token[0]}:0}}")
                if key in place.inside:
                    raise ValueError(f"{_line(text, token.start())}: the key {key!r} appears twice")
                next(tokens)
                place.inside[key] = value(next(tokens), token.start())
        place.end = token.end()
        return place

    first = next(tokens)
    return value(first, first.start())


def _one_step(text: str, place: _Place, old: Any, new: Any) -> str:
    if not (isinstance(old, dict | list) and type(old) is type(new)):
        return text[: place.start] + _spelled(text, new, _indent_at(text, place.begins)) + text[place.end :]
    have, want = (each if isinstance(each, dict) else dict(enumerate(each)) for each in (old, new))
    for key in have:
        if key not in want or canonical(have[key]) != canonical(want[key]):
            is_gone = key not in want or (isinstance(old, list) and len(old) > len(new))
            return _without(text, place, key) if is_gone else _one_step(text, place.inside[key], have[key], want[key])
    key = next(key for key in want if key not in have)
    return _with(text, place, f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(key, str) else "", want[key])


def _with(text: str, parent: _Place, label: str, value: Any) -> str:
    last, closing = next(reversed(parent.inside.values()), None), parent.end - 1
    if "\n" not in text[parent.start : closing] and (last or not label):
        at = last.end if last else parent.start + 1
        return f"{text[:at]}{', ' if last else ''}{label}{json.dumps(value, ensure_ascii=False)}{text[at:]}"
    outer = _indent_at(text, parent.begins)
    indent = _indent_at(text, last.begins) if last and "\n" in text[parent.start : last.begins] else outer + _unit(text)
    at = len(text[:closing].rstrip())
    line = f"\n{indent}{label}{_spelled(text, value, indent)}{',' if last and last.comma else ''}"
    text = text[:at] + line + ("" if "\n" in text[at:closing] else f"\n{outer}") + text[at:]
    return f"{text[: last.end]},{text[last.end :]}" if last and not last.comma else text


def _without(text: str, parent: _Place, key: str | int) -> str:
    gone = parent.inside[key]
    head = text[: gone.begins]
    tail = text[gone.end : gone.comma] + text[gone.comma + 1 :] if gone.comma else text[gone.end :]
    if tail.lstrip(" \t").startswith("\n") and head.rstrip(" \t").endswith("\n"):
        head, tail = head.rstrip(" \t"), tail.lstrip(" \t")[1:]
    elif gone.comma or head.rstrip(" \t").endswith("\n"):
        tail = tail.lstrip(" \t")
    else:
        head = head.rstrip(" \t")
    others = [each for each in parent.inside.values() if each is not gone]
    if not gone.comma and others and (comma := others[-1].comma):
        head = head[:comma] + head[comma + 1 :]
    return head + tail


def _indent_at(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _unit(text: str) -> str:
    found = re.search(r"""\n([ \t]+)["'\w]""", text)
    return found[1] if found else "  "


def _spelled(text: str, value: Any, indent: str) -> str:
    short = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict) and len(indent + short) <= WIDTH:
        return short
    return json.dumps(value, ensure_ascii=False, indent=_unit(text)).replace("\n", f"\n{indent}")
