"""Writing an account as a signed snapshot, and reading it back. Whatever text it holds stays text."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from looop.model.provenance import Provenance, Step
from looop.model.quarantine import Material
from looop.model.text import digest, fenced, one_line, parse_json, printable_json
from looop.snapshots.canonical import section_hashes, semantic_hash
from looop.snapshots.document import (
    CHECKBOX,
    DIGEST_KEY,
    METADATA_TITLE,
    PROPERTY,
    SECTIONS,
    SIGNATURE_KEY,
    Block,
    Snapshot,
    items_of,
    split_code,
)
from looop.snapshots.parser import parse
from looop.snapshots.verifying import signed_message

MAX_STEP_CHARS = 1_000

_STEP_LINK = re.compile(r" -> \[\[[^\[\]]+\]\]$")


def write(account: Provenance, metadata: dict[str, str], sign: Callable[[str], str]) -> str:
    """`metadata` says when it is made, and what it follows."""
    sections = (_orchestration(account), _materials(account), _phases(account), _expression(account))
    body = "\n".join(
        f"# {number}. {title}\n\n" + "".join(f"{line}\n" for line in lines)
        for number, (title, lines) in enumerate(zip(SECTIONS, sections, strict=True), 1)
    )

    def with_metadata(*parts: dict[str, str]) -> str:
        values = {key: re.sub(r'["\\]', "'", one_line(value)) for part in parts for key, value in part.items()}
        return "\n".join(
            ["---", METADATA_TITLE, *(f'{key}: "{value}"' for key, value in values.items()), "---", "", body]
        )

    metadata = metadata | {"Kind": account.kind, "Router": account.router} | account.metadata
    # Every key has its line from the start, so the body stays where it is and is parsed only once.
    unknown = dict.fromkeys(("MaterialHash", "ExpressionHash", DIGEST_KEY, SIGNATURE_KEY), "")
    known = unknown | section_hashes(parse(with_metadata(metadata, unknown)))
    content = semantic_hash(parse(with_metadata(metadata, known)))
    return with_metadata(metadata, known, {DIGEST_KEY: content, SIGNATURE_KEY: sign(signed_message(content))})


def _orchestration(account: Provenance) -> Iterator[str]:
    yield from (f"> - [{name}]: {_text(value)}" for name, value in account.policy.items())


def _materials(account: Provenance) -> Iterator[str]:
    for material in account.materials:
        yield f"- [{_link_id(material.source)}]: {material.status}"
        facts = {"source": material.source, "digest": material.digest, "origin": material.origin}
        yield from (f"  - [{name}]: {_text(value)}" for name, value in facts.items() if value)
        if material.text:
            yield from (f"  {line}" for line in fenced(material.text, "untrusted").split("\n"))


def _phases(account: Provenance) -> Iterator[str]:
    sources = {material.source for material in account.materials}
    for index, (name, steps) in enumerate(each for each in account.phases.items() if each[1]):
        yield "\n" * bool(index) + f"## Phase: {name}\n"
        for number, step in enumerate(steps, 1):
            link = f" -> [[{_link_id(step.about)}]]" if step.about in sources else ""
            yield f"{number}. [{'x' if step.done else ' '}] {_text(step.text)}{link}"


def _expression(account: Provenance) -> Iterator[str]:
    yield "\n\n".join(fenced(printable_json(value), "json") for value in account.expression)


def _link_id(source: str) -> str:
    """Ids are lower-case ASCII, and sources need not be."""
    kind, _, name = source.partition(":")
    return f"{kind}.{name if re.fullmatch('[a-z0-9_.-]+', name) else '_' + digest(name)[:12]}"


def _text(text: str) -> str:
    """One line, as inline code if any of it could be taken for markup."""
    text = one_line(text, MAX_STEP_CHARS) or "none"
    if not re.search(r"[`<]|\[\[|\]\(", text):
        return text
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{ticks} {text} {ticks}"


def _plain(text: str) -> str:
    match split_code(text):
        case ["", code, ""]:
            return code.strip("`").strip(" ")
    return text


def steps_in(snapshot: Snapshot) -> dict[str, list[Step]]:
    def step(item: Block) -> Step:
        box = CHECKBOX.match(item.lead)
        return Step(_plain(_STEP_LINK.sub("", item.lead[box.end() if box else 0 :])), done=not box or box[1] == "x")

    return {name: [step(item) for item in items] for name, items in snapshot.phases.items()}


def materials_in(snapshot: Snapshot) -> Iterator[Material]:
    for item in items_of(snapshot.material):
        if head := PROPERTY.fullmatch(item.lead):
            facts = {f[1]: _plain(f[2]) for fact in items_of(item.children) if (f := PROPERTY.fullmatch(fact.lead))}
            text = "\n".join(block.text for block in item.children if block.kind == "code")
            yield Material(
                facts.get("source", head[1]), head[2], text, facts.get("digest", ""), facts.get("origin", "")
            )


def expression_in(snapshot: Snapshot) -> list[Any]:
    """Raises ValueError if another tool wrote something else there than JSON."""
    return [parse_json(block.text) for block in snapshot.expression]
