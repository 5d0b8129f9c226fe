"""A LoopSpec as it is published: Markdown with a `loop:` block, and later blocks that say what was finally agreed."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt
from pydantic import BaseModel

from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.loopspec import Spec

Place = tuple[str | int, ...]

FINAL = "_final"

_SECTIONS = {
    name: tuple(field.annotation.model_fields)
    for name, field in Spec.model_fields.items()
    if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)
}
_OWNERS = {name: section for section, names in _SECTIONS.items() for name in names}
_WEIGHTY = re.compile("verification|deterministic|allowed_paths|external_sources")
_FINAL_NAME = re.compile(rf"(\w+){FINAL}(?:_?v?\d+)?")
_TOP_KEY = re.compile(r"""(?m)^["']?(\w+)["']?[ \t]*:""")
_FINAL_KEY = re.compile(rf"(?i)[\s>]*({'|'.join([*_SECTIONS, *_OWNERS])})[-_]final[\w-]*\s*:")


@frozen
class _Block:
    start: int
    """The number of lines above its content."""
    text: str

    @property
    def keys(self) -> set[str]:
        return set(_TOP_KEY.findall(self.text))

    @property
    def span(self) -> range:
        return range(self.start, self.start + self.text.count("\n") + 1)


def yaml_in(text: str, source: str, *, keep_lines: bool = False) -> str:
    """The spec's blocks as one document. A file that is not named as Markdown is that already."""
    if not source.lower().endswith((".md", ".markdown")):
        return text
    found = ""
    for block in _blocks(text, source):
        found += "\n" * (block.start - found.count("\n") if keep_lines else 0) + block.text
    return found


def _blocks(text: str, source: str) -> list[_Block]:
    fences = [
        _Block(token.map[0] + 1, _flush_left(token.content))
        for token in MarkdownIt("commonmark").parse(text)
        if token.type == "fence" and token.map and re.match(r"(?i)\s*(ya?ml\b|$)", token.info)
    ]
    specs = [block for block in fences if "loop" in block.keys]
    if not specs:
        raise BadInput(f"{source}:1: there is no ```yaml block that begins with 'loop:'; put the spec in one")
    if len(specs) > 1:
        raise BadInput(f"{source}:{specs[1].start + 1}: a second 'loop:' block; keep one spec in a file")
    used = [block for block in fences if block in specs or any(FINAL in key for key in block.keys)]
    for block in fences:
        if block not in used and (weighty := _WEIGHTY.search(" ".join(sorted(block.keys)))):
            key = weighty[0]
            fix = f"name it '{key}{FINAL}:' if it does, or mark the block as ```text"
            raise BadInput(f"{source}:{block.start + 1}: it is unclear whether this replaces the spec's {key}; {fix}")
    read = {number for block in used for number in block.span}
    for number, line in enumerate(text.split("\n")):
        if number not in read and (found := _FINAL_KEY.match(line)):
            fix = f"write '{found[1].lower()}{FINAL}:' at the left edge of a ```yaml block, after an empty line"
            raise BadInput(f"{source}:{number + 1}: this final block would not be read; {fix}")
    last = {key: block for block in used for key in block.keys}
    return [block for block in used if block in last.values()]


def _flush_left(text: str) -> str:
    indent = min((len(line) - len(line.lstrip(" ")) for line in text.split("\n") if line.strip()), default=0)
    return re.sub(rf"(?m)^ {{0,{indent}}}", "", text)


def with_finals(given: Any) -> tuple[Any, dict[Place, Place]]:
    """Puts each `NAME_final` in the place of what it replaces. Also gives where each such place was written."""
    if not (isinstance(given, dict) and isinstance(given.get("loop"), dict)):
        return given, {}
    rest, loop, moved = dict(given), dict(given["loop"]), dict[Place, Place]()
    for key in given:
        for section, name, value, written in _replacements(key, given[key]):
            before = loop.get(section)
            loop[section] = (before if isinstance(before, dict) else {}) | {name: value}
            moved["loop", section, name] = written
            rest.pop(key, None)
    return rest | {"loop": loop}, moved


def _replacements(key: object, value: Any) -> Iterator[tuple[str, str, Any, Place]]:
    if not (isinstance(key, str) and (found := _FINAL_NAME.fullmatch(key))):
        return
    name = found[1]
    if name in _OWNERS:
        yield _OWNERS[name], name, value, (key,)
    elif name in _SECTIONS and isinstance(value, dict):
        yield from ((name, each, value[each], (key, each)) for each in value)
    elif name == "verification":
        yield name, "deterministic", value, (key,)


def as_written(location: Sequence[str | int], moved: dict[Place, Place]) -> Place:
    return (*moved.get(tuple(location[:3]), location[:3]), *location[3:])
