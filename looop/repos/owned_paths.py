"""A repo's own `ho-paths.md`: the paths that only a person may change."""

import posixpath
import re
from collections.abc import Iterator

from markdown_it.tree import SyntaxTreeNode as Node

from looop.host import files
from looop.model.errors import BadInput
from looop.model.names import check_path
from looop.repos.commit_files import CommitFiles
from looop.repos.markdown import LISTS, PATH_COLUMN, Headings, line_of, looks_like_path, rows_of, spans, tree_of, words

NAME = "ho-paths.md"
MAX_BYTES = 128 * 1024

_ASIDE = re.compile(r"(?i)(?:related(?: doc\w*)?|see also|references|further reading|関連(?:ドキュメント|資料)?|参考)")


def owned_in(tree: CommitFiles) -> list[str]:
    """From every such file of that commit. Raises BadInput for one that cannot be read."""
    found = []
    for path in (path for path in (*tree.paths, *tree.links) if posixpath.basename(path).lower() == NAME):
        source, target = f"{path} in commit {tree.commit[:12]}", path
        if path in tree.links:
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), tree.text(path)))
            if target not in tree.paths:
                raise BadInput(f"{source}: it links to no file of the repo; commit the list itself in its place")
        if len(data := tree.data(target)) > MAX_BYTES:
            raise BadInput(f"{source}: larger than the limit of {MAX_BYTES // 1024} KiB")
        found += [target, *listed_paths(files.decode(data, source), source)]
    return list(dict.fromkeys(found))


def listed_paths(text: str, source: str) -> list[str]:
    """A path too many costs a question, and one too few a wrong approval. So it errs towards too many."""
    headings, found = Headings(), []
    for block in tree_of(text).children:
        if block.type == "heading":
            headings.enter(block)
        elif not any(map(_ASIDE.fullmatch, headings.titles)):
            found += [_as_glob(path, f"{source}: line {line_of(place)}") for place, path in _named(block)]
    if not found:
        raise BadInput(f"{source}: it lists no path; put each in backticks, in a list or a table, and commit that")
    return list(dict.fromkeys(found))


def _named(block: Node) -> Iterator[tuple[Node, str]]:
    if block.type == "table":
        header, *rows = rows_of(block)
        titled = [n for n, cell in enumerate(header.children) if PATH_COLUMN.search(words(cell))]
        for row in rows:
            cell = row.children[titled[0] if titled else 0]
            bare = [word for word in re.split(r"[\s,]+", words(cell)) if word and (titled or looks_like_path(word))]
            others = (path for each in row.children for path in spans(each) if not titled and looks_like_path(path))
            yield from ((row, path) for path in spans(cell) or bare or others)
    elif block.type in LISTS:
        for item in (node for node in block.walk() if node.type == "inline"):
            first, *rest = item.content.split() or [""]
            is_bare = "`" not in first and not re.match(r"\*\*\w", first) and (looks_like_path(first) or not rest)
            named = [path for n, path in enumerate(spans(item)) if looks_like_path(path) or (not n and "`" in first)]
            bare = [first.rstrip(":,")] if is_bare and first else []
            yield from ((item, path) for path in named or bare)
    elif block.type in ("fence", "code_block", "paragraph"):
        text = re.sub(r"(?m)(^|\s)#.*", "", (block.children[0] if block.children else block).content)
        lines = [line.replace("`", " ").replace(", ", " ").split() for line in text.split("\n")]
        is_a_list = all(len(parts) <= 1 for parts in lines) and any(looks_like_path("".join(each)) for each in lines)
        for parts in (parts for parts in lines if is_a_list or all(map(looks_like_path, parts))):
            yield from ((block, path) for path in parts)


def _as_glob(path: str, where: str) -> str:
    glob = path.removeprefix("./").strip("/")
    if re.search(r"\{.*,.*\}", glob):
        raise BadInput(f"{where}: braces in `{path}` are not expanded; list each path by itself, and commit that")
    try:
        return check_path(glob)
    except ValueError as error:
        raise BadInput(f"{where}: {error}") from None
