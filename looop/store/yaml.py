"""Reading the YAML that people write: plain data only, with the line of each key for error messages."""

import re
from collections.abc import Sequence
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from looop.model.errors import BadInput
from looop.model.text import clip
from looop.store.yaml_commands import QUOTE_IT, alteration, surprise

MAX_YAML_BYTES = 128 * 1024
MAX_DEPTH = 20
MAX_VALUES = 10_000


def parse_yaml(text: str, source: str) -> Any:
    """Tags, anchors, aliases, repeated keys and deep nesting are refused. A date stays a string."""
    text = text.removesuffix("\n") + "\n"  # Or a block of text at the very end would lose its last newline.
    try:
        _check_shape(text, source)
        reader = _reader()
        reader.constructor.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
        reader.constructor.add_constructor("tag:yaml.org,2002:str", lambda _, node: _paired(node.value))
        return reader.load(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        hint = _hint(str(error.problem), text, mark.line)
        raise BadInput(f"{source}:{mark.line + 1}: not valid YAML: {error.problem or error.context}{hint}") from None
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError, AttributeError) as error:
        raise BadInput(f"{source}: not valid YAML: {str(error).partition(chr(10))[0]}") from None


class Lines:
    """Finds the line of a value, or of its nearest parent that is there."""

    def __init__(self, text: str) -> None:
        self._text, self._root = text, _reader().compose(text)

    def of(self, location: Sequence[str | int]) -> int:
        return self._find(location)[1]

    def altered_command(self, location: Sequence[str | int]) -> str:
        """How YAML changed the shell command at this place, with the fix. Empty if it did not."""
        node = self._find(location)[0]
        return alteration(node, self._text) if node else ""

    def cut_text(self, location: Sequence[str | int]) -> str:
        """For prose such as `Fix issue #12 and keep the API`. Empty if it is whole."""
        node = self._find(location)[0]
        is_plain = isinstance(node, ScalarNode) and not node.style
        found = node and is_plain and re.match(r"[ \t]+(#\w+)", self._text[node.end_mark.index :])
        return f"YAML cuts the text at {found[1][:20]!r}, as if a comment began there; quote the text" if found else ""

    def surprising_command(self, location: Sequence[str | int]) -> str:
        node = self._find(location)[0]
        return surprise(node, self._text) if node else ""

    def _find(self, location: Sequence[str | int]) -> tuple[Node | None, int]:
        node, line = self._root, 0
        for step in location:
            if isinstance(node, MappingNode):
                pairs = [(k, v) for k, v in node.value if isinstance(k, ScalarNode) and k.value == str(step)]
                if not pairs:
                    return None, line + 1
                line, node = pairs[0][0].start_mark.line, pairs[0][1]
            elif isinstance(node, SequenceNode) and isinstance(step, int):
                node = node.value[step]
                line = node.start_mark.line
        return node, line + 1


def _reader() -> YAML:
    return YAML(typ="safe", pure=True)


def _hint(problem: str, text: str, number: int) -> str:
    line = "".join(text.split("\n")[number : number + 1])
    if "'\\t'" in problem:
        return "; indent with spaces, not tabs"
    if re.search("(?m)^```", text):
        return "; if this is Markdown, end the file's name with .md"
    if "duplicate key" in problem:
        return ""
    if re.search(r"\bcmd:", line):
        return f"; YAML takes part of the command for its own syntax, so {QUOTE_IT}"
    return "; if the value begins with a sign or holds ': ', quote it" if re.search(r": +[^\w\s]|: .*: ", line) else ""


def _marker(event: events.Event) -> str:
    """What YAML would take off the front of a value, and why that is refused."""
    if tag := getattr(event, "tag", None):
        shown = clip(str(tag).replace("tag:yaml.org,2002:", "!!"), 40)
        return f"YAML would drop the leading {shown!r} as a tag; quote it, with the rest of the value"
    if name := getattr(event, "anchor", None):
        sign = "*" if isinstance(event, events.AliasEvent) else "&"
        fix = "write the value out in each place, or quote it if it is text"
        return f"YAML anchors and aliases are not allowed, and {sign + clip(name, 40)!r} is one; {fix}"
    return ""


def _check_shape(text: str, source: str) -> None:
    depth = 0
    for count, event in enumerate(_reader().parse(text)):
        if count > MAX_VALUES:
            raise BadInput(f"{source}:{event.start_mark.line + 1}: more than {MAX_VALUES:,} keys and values")
        if isinstance(event, events.ScalarEvent) and re.search("[\ud800-\udfff]", _paired(event.value)):
            raise BadInput(f"{source}:{event.start_mark.line + 1}: an escape stands for half a character")
        depth += isinstance(event, events.CollectionStartEvent) - isinstance(event, events.CollectionEndEvent)
        if why := _marker(event):
            raise BadInput(f"{source}:{event.start_mark.line + 1}: {why}")
        if depth > MAX_DEPTH:
            raise BadInput(f"{source}:{event.start_mark.line + 1}: nested more than {MAX_DEPTH} deep")


def _paired(text: str) -> str:
    """JSON, which is also YAML, writes an emoji as two escapes."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
