"""A snapshot as a tree. Its text is already normalised: only what carries meaning is left."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import field
from typing import Literal

from looop.model.frozen import frozen

SECTIONS = ("Orchestration", "Material Quarantine", "Thought Process", "Expression Buffer")
METADATA_TITLE = "# [Snapshot Metadata]"
DIGEST_KEY, SIGNATURE_KEY = "PromptSignature", "Signature"

LINK = re.compile(r"\[\[([^\[\]]*)\]\]")
CHECKBOX = re.compile(r"\[([ xX])\] ")
PROPERTY = re.compile(r"\[([^\[\]]+)\]: ?(.+)")
_ACTION = re.compile(r"\[[^\[\]]+\] ?-> ?\[\[[^\[\]]+\]\]")

BlockKind = Literal["heading", "text", "code", "rule", "quote", "bullets", "steps", "item"]


@frozen
class Block:
    kind: BlockKind
    tag: str = ""
    """A heading's level, or a fence's language."""
    text: str = ""
    children: tuple["Block", ...] = ()
    line: int = field(default=0, compare=False)

    @property
    def lead(self) -> str:
        """The text that a list item begins with."""
        return self.children[0].text if self.children and self.children[0].kind == "text" else ""

    @property
    def is_rom(self) -> bool:
        """Whether this item is a ROM property, quantity or action."""
        return bool(PROPERTY.fullmatch(self.lead) or _ACTION.fullmatch(self.lead))


Section = tuple[Block, ...]


@frozen
class Snapshot:
    metadata: dict[str, str]
    orchestration: Section
    material: Section
    thought: Section
    expression: Section

    @property
    def sections(self) -> tuple[Section, ...]:
        return self.orchestration, self.material, self.thought, self.expression

    @property
    def phases(self) -> dict[str, list[Block]]:
        """The items under each `## Phase:` heading."""
        found: dict[str, list[Block]] = {}
        items: list[Block] = []
        for block in self.thought:
            if block.kind == "heading" and block.tag == "2" and (name := re.fullmatch("Phase: ?(.+)", block.text)):
                items = found.setdefault(name[1], [])
            items += items_of([block])
        return found


def walk(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        yield from walk(block.children)


def items_of(blocks: Iterable[Block]) -> list[Block]:
    return [item for block in blocks if block.kind in ("bullets", "steps") for item in block.children]


def links_in(blocks: Iterable[Block]) -> Iterator[tuple[str, int]]:
    """The id and line of each link outside code."""
    for block in walk(blocks):
        if block.kind != "code" and "[[" in block.text:
            yield from ((link, block.line) for prose in split_code(block.text)[::2] for link in LINK.findall(prose))


def split_code(text: str) -> list[str]:
    """Prose and inline code by turns. A run of backticks is closed by the next run of the same length."""
    runs = list(re.finditer("`+", text))
    closers: dict[int, re.Match[str]] = {}
    nearest: dict[str, re.Match[str]] = {}
    for run in reversed(runs):
        if run[0] in nearest:
            closers[run.start()] = nearest[run[0]]
        nearest[run[0]] = run
    parts, done = [], 0
    for run in runs:
        if run.start() >= done and (closer := closers.get(run.start())):
            parts += [text[done : run.start()], text[run.start() : closer.end()]]
            done = closer.end()
    return [*parts, text[done:]]
