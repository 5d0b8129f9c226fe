"""Reading a snapshot's Markdown. What is refused here has no hash; `checklist` judges the rest."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from looop.host import files
from looop.model.errors import BadInput, LooopError
from looop.model.text import clip, plain_newlines, printable
from looop.snapshots.document import (
    CHECKBOX,
    LINK,
    METADATA_TITLE,
    SECTIONS,
    Block,
    BlockKind,
    Section,
    Snapshot,
    split_code,
)

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MAX_BYTES = 1024 * 1024
MAX_LINES = 40_000
MAX_DEPTH = 16

_HEADING_NUMBERS = re.compile(r"^(?:\d+\.(?:\d+\.)? )+")
_UTC_TIME = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d+)?(?:Z|\+00:00)", re.ASCII)
_CONTAINERS: dict[str, BlockKind] = {
    "blockquote_open": "quote",
    "bullet_list_open": "bullets",
    "ordered_list_open": "steps",
    "list_item_open": "item",
}


class Malformed(LooopError):
    pass


def read(path: Path) -> Snapshot:
    try:
        if (text := files.read_text(path, MAX_BYTES)) is None:
            raise Malformed("there is no such file")
        return parse(text)
    except BadInput as error:
        raise Malformed(str(error).removeprefix(f"{path}: ")) from None


def parse(text: str) -> Snapshot:
    if len(text.encode(errors="replace")) > MAX_BYTES:
        raise Malformed(f"larger than the limit of {MAX_BYTES // 1024} KiB")
    if "\0" in text:
        raise Malformed("it holds a NUL character")
    if len(lines := plain_newlines(text).removesuffix("\n").split("\n")) > MAX_LINES:
        raise Malformed(f"longer than the limit of {MAX_LINES:,} lines")
    metadata, length = _metadata(lines)
    return Snapshot(metadata, *_sections("\n" * length + "\n".join([*lines[length:], ""])))


def _metadata(lines: list[str]) -> tuple[dict[str, str], int]:
    """The keys and values, and how many lines they take. This is not YAML: `Router: A (Type: B)` is fine."""
    filled = ((number, _prose(line, number).strip(" ")) for number, line in enumerate(lines, 1) if line.strip(" \t"))
    if [next(filled, (0, ""))[1] for _ in range(2)] != ["---", METADATA_TITLE]:
        raise Malformed(f"it should begin with a line '---' and a line '{METADATA_TITLE}'")
    metadata: dict[str, str] = {}
    for number, line in filled:
        if line == "---":
            return metadata, number
        if not (found := re.fullmatch(r"([\w.-]+) ?: ?(.*)", line)):
            raise Malformed(f"line {number}: should be 'Key: value', or the '---' that ends the metadata")
        key, value = found[1], re.sub(r"""^(["'])(.*)\1$""", r"\2", found[2]).strip(" ")
        if key in metadata:
            raise Malformed(f"line {number}: the key {clip(key, 60)} appears twice")
        metadata[key] = _one_spelling(value) if key == "Timestamp" else value
    raise Malformed("no '---' ends the metadata")


def _one_spelling(timestamp: str) -> str:
    found = _UTC_TIME.fullmatch(timestamp)
    return f"{found[1]}{(found[2] or '').rstrip('0').rstrip('.')}Z" if found else timestamp


def time_of(snapshot: Snapshot) -> float | None:
    """None unless its `Timestamp` is a time in UTC."""
    try:
        found = _UTC_TIME.fullmatch(snapshot.metadata.get("Timestamp", ""))
        return datetime.fromisoformat(found[0]).timestamp() if found else None
    except ValueError:
        return None


@lru_cache(maxsize=1)  # A new snapshot is read to sign it, and again to verify it.
def _sections(body: str) -> tuple[Section, ...]:
    titles: list[str] = []
    sections: list[list[Block]] = []
    for block in _blocks(iter(_markdown().parse(body)), 0):
        if (block.kind, block.tag) == ("heading", "1"):
            titles.append(block.text)
            sections.append([])
        elif not sections:
            raise Malformed(f"line {block.line}: text before the first section")
        else:
            sections[-1].append(block)
    if tuple(titles) != SECTIONS:
        found = clip(", ".join(titles), 200) or "none"
        raise Malformed(f"its sections should be {', '.join(SECTIONS)}, once each and in that order; it has {found}")
    return tuple(map(tuple, sections))


@cache
def _markdown() -> "MarkdownIt":
    """With link definitions on, `- [Source]: Sanitized` would vanish. Indentation makes no code, and HTML is text."""
    from markdown_it import MarkdownIt

    left_out = ["reference", "code", "html_block", "inline", "text_join"]
    return MarkdownIt("commonmark", {"maxNesting": 2 * MAX_DEPTH + 4}).disable(left_out)


def _blocks(tokens: Iterator["Token"], depth: int) -> Section:
    """The blocks up to the token that closes their parent."""
    blocks: list[Block] = []
    while (token := next(tokens, None)) and token.nesting >= 0:
        blocks.append(_block(token, tokens, depth))
    return tuple(_joined(blocks))


def _block(token: "Token", tokens: Iterator["Token"], depth: int) -> Block:
    start, end = token.map or (0, 0)
    line = start + 1
    if kind := _CONTAINERS.get(token.type):
        if (depth := depth + (kind != "item")) > MAX_DEPTH:
            raise Malformed(f"line {line}: nested deeper than the limit of {MAX_DEPTH}")
        return Block(kind, children=_blocks(tokens, depth), line=line)
    if token.type == "fence":
        if token.content.count("\n") != end - start - 2:
            raise Malformed(f"line {line}: this fence is never closed")
        return Block("code", _prose(token.info, line).strip(" "), token.content.removesuffix("\n"), line=line)
    if token.type == "hr":
        return Block("rule", line=line)
    text, _closing = _inline(next(tokens).content, line), next(tokens)
    if token.type == "heading_open":
        return Block("heading", token.tag[1:], _HEADING_NUMBERS.sub("", text), line=line)
    return Block("text", text=text[:4].lower() + text[4:] if CHECKBOX.match(text) else text, line=line)


def _joined(blocks: Sequence[Block]) -> Iterator[Block]:
    """Markdown starts a new list where the bullet character changes, which means nothing here."""
    items: list[Block] = []
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        items += block.children
        if not (following and following.kind == block.kind and block.kind in ("bullets", "steps")):
            yield replace(block, children=tuple(items))
            items = []


def _inline(text: str, line: int) -> str:
    parts = split_code(text)
    parts[::2] = (LINK.sub(lambda link: f"[[{link[1].strip(' ').lower()}]]", _prose(p, line)) for p in parts[::2])
    parts[1::2] = (code.replace("\n", " ") for code in parts[1::2])
    return "".join(parts)


def _prose(text: str, line: int) -> str:
    if (spelled := printable(text)) != text:
        raise Malformed(f"line {line}: a control or direction character outside code: {clip(spelled, 60)}")
    return unicodedata.normalize("NFC", re.sub(r"[ \t\n]+", " ", text))
