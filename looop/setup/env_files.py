"""Files of NAME=value lines. No shell reads them, nothing is expanded, and no message quotes them."""

import io
import re
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from looop.host import files

MAX_BYTES = 256 * 1024

_FOR_A_SHELL = re.compile(r"\$[({]|(?:^|:)\$[A-Za-z_]|^`|^~/")


def read(path: Path) -> tuple[dict[str, str], list[str]]:
    """Its variables, and what is wrong with each line that is left out. Raises BadInput if none can be read."""
    text = files.read_text(path, MAX_BYTES) or ""
    variables, problems = {}, []
    for binding in parse_stream(io.StringIO(text)):
        if problem := _problem_in(binding):
            written, line = binding.original
            line += written.count("\n", 0, len(written) - len(written.lstrip()))
            problems.append(f"{path}: line {line} {problem}")
        elif binding.key:
            variables[binding.key] = binding.value or ""
    return variables, problems


def text_of(variables: Mapping[str, str]) -> str:
    escaped = {name: value.replace("\\", "\\\\").replace("'", "\\'") for name, value in variables.items()}
    return "".join(f"{name}='{value}'\n" for name, value in escaped.items())


def _problem_in(binding: Binding) -> str:
    if binding.error:
        return "cannot be read; write it as NAME=value, and close any quote that begins the value"
    if binding.key is None:
        return ""
    if binding.value is None or not (binding.key.isidentifier() and binding.key.isascii()):
        return "is not NAME=value"
    if binding.original.string.partition("=")[2].lstrip().startswith("'"):
        return ""
    if binding.value.startswith(("\u201c", "\u2018")):
        return "has curly quotes; type plain ones, or none"
    if _FOR_A_SHELL.search(binding.value):
        return "needs a shell, and none reads this file; write the value itself, or put it in single quotes to keep it"
    return ""
