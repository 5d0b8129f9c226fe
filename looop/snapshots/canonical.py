"""The canonical form and the semantic hash. `docs/snapshot-format.md` defines both, with test vectors."""

from dataclasses import replace
from itertools import groupby

from looop.model.text import canonical, sha256
from looop.snapshots.document import DIGEST_KEY, SIGNATURE_KEY, Block, Section, Snapshot, links_in

FORM = "looop-snapshot/1"


def in_order(snapshot: Snapshot) -> Snapshot:
    """The snapshot with those bullets sorted whose order means nothing."""
    return replace(snapshot, material=_sorted(snapshot.material), thought=_sorted(snapshot.thought))


def canonical_form(snapshot: Snapshot) -> str:
    sections = in_order(snapshot).sections
    return canonical(
        {
            "form": FORM,
            "metadata": {k: v for k, v in snapshot.metadata.items() if k not in (DIGEST_KEY, SIGNATURE_KEY)},
            "sections": [_plain(section) for section in sections],
            "links": sorted({link for section in sections for link, _ in links_in(section)}),
        }
    )


def semantic_hash(snapshot: Snapshot) -> str:
    return sha256(canonical_form(snapshot))


def section_hashes(snapshot: Snapshot) -> dict[str, str]:
    sections = {"MaterialHash": _sorted(snapshot.material), "ExpressionHash": snapshot.expression}
    return {key: sha256(canonical(_plain(section))) for key, section in sections.items()}


def _sorted(blocks: Section) -> Section:
    return tuple(replace(block, children=_sorted_children(block)) if block.children else block for block in blocks)


def _sorted_children(block: Block) -> Section:
    children = _sorted(block.children)
    if block.kind != "bullets":
        return children
    runs = groupby(children, lambda item: item.is_rom)
    return tuple(item for is_rom, run in runs for item in (sorted(run, key=_spelling) if is_rom else run))


def _spelling(item: Block) -> str:
    return canonical(_plain((item,)))


def _plain(blocks: Section) -> list[object]:
    return [[block.kind, block.tag, block.text, _plain(block.children)] for block in blocks]
