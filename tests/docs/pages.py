"""The manual's pages, and the commands in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]

FENCE = re.compile(r"(?ms)^(?P<fence>`{3,})(?P<language>\w*)\n(?P<text>.*?)^(?P=fence)$")
_COMMAND = r"(?:.*<<'END'\n(?:.*\n)*?END|.+)\n"  # One line, or a here-document.


@dataclass
class Step:
    command: str
    output: str | None
    """What the page shows below it. A `sh` block shows nothing, and a `console` block everything."""


def steps_in(page):
    for block in FENCE.finditer(page.read_text()):
        if block["language"] == "sh":
            for command in re.findall(_COMMAND, block["text"]):
                yield Step(command.strip(), None)
        if block["language"] == "console":
            for command, output in re.findall(rf"(?m)^\$ ({_COMMAND})((?:(?!\$ ).*\n)*)", block["text"]):
                yield Step(command.strip(), output)


def prose_of(page):
    return FENCE.sub("", page.read_text())


def section_of(page, heading):
    return page.read_text().split(f"\n{heading}\n")[1].split("\n#")[0]


def guides():
    """The pages that the README lists as guides."""
    return [ROOT / path for path in re.findall(r"\]\((docs/[\w-]+\.md)\)", section_of(README, "### Guides"))]
