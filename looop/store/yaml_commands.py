"""The ways in which YAML turns a shell command into another one, each found from the text as it was typed."""

import re
from itertools import pairwise

from ruamel.yaml.nodes import Node, ScalarNode

QUOTE_IT = "quote it in '…', or write 'cmd: |' and the command on the next line"

_KEPT_ESCAPES = '"\\ntuU\n'
_GOES_ON, _CONTINUES = ("&&", "||", "|", ";"), ("&&", "||", "|", "-")


def alteration(node: Node, text: str) -> str:
    """Why the value of `node` in `text` is not the command that was written, with the fix. Empty if it is."""
    typed = text[node.start_mark.index : node.end_mark.index]
    if not isinstance(node, ScalarNode):
        kind = {"[": "a list", "{": "keys and values"}.get(typed[:1])
        return f"YAML reads a leading '{typed[0]}' as {kind}; {QUOTE_IT}" if kind else ""
    if typed and not str(node.tag).endswith((":str", ":timestamp")):
        return f"YAML does not read {typed[:40]} as text; {QUOTE_IT}"
    if not node.style and _is_cut(typed, text[node.end_mark.index :].partition("\n")[0]):
        return f"YAML cuts the command at ' #', as if a comment began there; {QUOTE_IT}"
    escapes = re.findall(r"(?s)\\(.)", typed) if node.style == '"' else []
    if lost := next((each for each in escapes if each not in _KEPT_ESCAPES), None):
        return f'inside "…", YAML turns \\{lost} into another character; double the backslash, or {QUOTE_IT}'
    if _joins_commands(typed, node.style):
        return "YAML joins these lines into one command; write 'cmd: |' to keep them apart, or put it on one line"
    return ""


def surprise(node: Node, text: str) -> str:
    """A change that may be meant, as JSON has no other way to write several lines."""
    typed = text[node.start_mark.index : node.end_mark.index]
    quoted = re.findall(r"'[^']*'", typed) if isinstance(node, ScalarNode) and node.style == '"' else []
    if any("n" in re.findall(r"\\(.)", each) for each in quoted):
        return 'inside "…", YAML turns \\n into a real line break; if the program should see \\n, double the backslash'
    return ""


def _is_cut(typed: str, rest: str) -> bool:
    """A comment that the shell would take for one too, and that begins with '# ', cuts nothing."""
    unquoted = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "", typed)
    is_open = bool(re.search(r"""['"\\]""", unquoted))
    return bool(re.match(r"\s+#", rest)) and (is_open or bool(re.match(r"\s+#\S", rest)))


def _joins_commands(typed: str, style: str | None) -> bool:
    if style == "|":
        return False
    lines = [line.strip() for line in typed.split("\n")[style == ">" :]]
    marks = ("\\",) if style == '"' else ()
    return any(
        re.search(r"(^|\s)#", line)
        or (line.endswith("\\") and not marks)
        or not (line.endswith(_GOES_ON + marks) or following.startswith(_CONTINUES))
        for line, following in pairwise(lines)
        if line and following
    )
