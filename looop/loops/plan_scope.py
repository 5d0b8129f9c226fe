"""Which paths a plan allows. Where it is unclear, a path is left out, and that is said."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from markdown_it.tree import SyntaxTreeNode as Node

from looop.model.frozen import frozen
from looop.model.loopspec import MAX_PATHS
from looop.repos.globs import out_of_scope
from looop.repos.markdown import LISTS, PATH_COLUMN, Headings, line_of, looks_like_path, rows_of, spans, words

MAX_SENTENCE_CHARS = 2_000

_CHANGE = r"(?:touch|modif|chang|edit|alter|updat|delet|remov|rewrit|go near)\w*"
_HANDS_OFF = re.compile(
    rf"(?i)(?:\bnot|n['\u2019]t|cannot|\bnever|\bavoid|\bno)(?: (?:to|be|ever))* {_CHANGE}"
    r"|out[- ]of[- ]scope|not in scope|\| (?:none|no|n/a|keep|read|reference|なし|参照) *(?:\||$)"
    r"|\bun(?:changed|touched|modified)|read[- ]?only|(?:off|hands)[- ](?:limits|off)|forbidden|prohibited|frozen"
    r"|reference only|for reference|\bas[- ]is\b|\bleave\b.*\balone|\bexcept\b|\bexcluding\b"
    r"|(?:stay|remain)s? (?:the same|as |intact)|(?:must|should|shall|may|do) not\W*$"
    r"|対象外|[触さわ][らわれ]ない|(?:変更|編集|修正|touch) ?(?:しない|なし|禁止|不可|不要)|参照のみ|不変|除く"
)
_NOT_FOR_CHANGE = re.compile(
    r"(?i)\b(?:not|no|never|avoid|keep|leave|preserve|references?|context|see|related|protected|locked|later|future"
    r"|non-goals?|exclu\w+|ignore\w*|deferred)\b|n['\u2019]t|ない|禁止|不可|参照|参考|関連|除外"
)
_OF_A_PART = re.compile(
    r"(?i) (?:(?:the|its|their|existing|other) (?!(?:\w+ )?(?:file|folder|director|content|code|module))\w|\w+ else)"
)
_FORBIDS_THEM = re.compile(
    rf"(?i)(?:`[,、/\s]*+(?:and|と)?\s*+)++(?:(?::|—|-|must|should|may|shall|is|are|do|は|を|AI|が)\s*)*"
    rf"(?:(?:not|never)(?: (?:to|be))* {_CHANGE}\W*$|(?:stays?|remains?) un(?:changed|touched)"
    r"|read[- ]?only|off[- ]limits|(?:変更|編集|修正) ?(?:しない|禁止|不可)|[触さわ]らない)"
)
_EDITS = (
    r"(?:create|add|new|modif|edit|change|update|delete|remove|rename|move|test|doc|file|pr-?\d)\w*+(?: files?)?"
    r"|新規(?:作成)?|作成|追加|変更|修正|更新|削除"
)
_LEAD = re.compile(rf"(?i)\s*+(?:\[[ x]\])?\s*+(?:[(\[]?(?:{_EDITS})[)\]]?\s*+[:\uff1a/]?\s*+)*")
_BETWEEN = re.compile(r"(?i)\s*+(?:[(\uff08]\w+[)\uff09])?\s*+(?:[,、/+&・;→]|->|<br ?/?>)?\s*+(?:and|と)?\s*")


@frozen
class Mention:
    path: str
    line: int
    standing: Literal["allowed", "forbidden", "unclear"]
    rival: str = ""
    """Another path in its row, which the words that forbid it may be about."""

    @property
    def why_left_out(self) -> str:
        if self.rival:
            return f"its line forbids a change, perhaps only of `{self.rival}`; if so, say that on a line of its own"
        if self.standing == "forbidden":
            return "the plan seems to say that it must not change; if it may, list it without those words"
        return "it is only mentioned; to allow it, begin a list item or a table's file cell with it, in backticks"


def scope_of(plan: Node, section: Sequence[Node]) -> tuple[list[str], list[str]]:
    """The paths that the section allows, and a line for each other one. Raises ValueError if they clash."""
    inside = list(_mentions(section))
    allowed = list(dict.fromkeys(each.path for each in inside if each.standing == "allowed"))
    if len(allowed) > MAX_PATHS:
        raise ValueError(
            f"it lists {len(allowed):,} paths, and a spec may have at most {MAX_PATHS}; name their folders"
        )
    own = set(section)
    elsewhere = _mentions([block for block in plan.children if block not in own], is_elsewhere=True)
    for each in (*inside, *elsewhere):
        if each.standing == "forbidden" and (clash := _clash(each.path, inside)):
            raise ValueError(f"line {each.line} says not to change `{each.path}`, but {clash}")
    outside = set(out_of_scope([each.path for each in inside], allowed))
    left_out = {each.path: each for each in inside if each.path in outside}
    left_out |= {each.path: each for each in inside if each.path in outside and each.standing == "forbidden"}
    return allowed, [f"{each.line}: `{path}` is left out: {each.why_left_out}" for path, each in left_out.items()]


def _clash(forbidden: str, mentions: Sequence[Mention]) -> str:
    """What allows all or a part of it, and how to settle that. Empty if nothing does."""
    for each in (each for each in mentions if each.standing == "allowed"):
        if each.path == forbidden:
            return f"line {each.line} allows it; take it out of one of them"
        if not out_of_scope([forbidden], [each.path]):
            return f"`{each.path}` in line {each.line} allows it; in its place, list the files that may change"
        if not out_of_scope([each.path], [forbidden]):
            return f"line {each.line} allows `{each.path}`, which lies in it; take that out, or forbid less"
    return ""


def _mentions(blocks: Sequence[Node], *, is_elsewhere: bool = False) -> Iterator[Mention]:
    """Outside the section of files, only plain words forbid a path."""
    headings, is_introduced_as_off = Headings(), False
    forbids = _HANDS_OFF.search if is_elsewhere else _forbids
    for block in blocks:
        if block.type == "heading":
            headings.enter(block)
            is_introduced_as_off = False
        elif block.type == "paragraph":
            said = _prose(block).rstrip("*_ ")
            if said.endswith((":", "\uff1a")) or re.fullmatch(r"\*\*[^*]+\*\*", words(block)):
                is_introduced_as_off = bool(forbids(said))
            elif not spans(block) and _says_hands_off(said):
                is_introduced_as_off = True
        is_off = is_introduced_as_off or any(map(forbids, headings.titles))
        yield from _forbidden_in(block, is_off) if is_elsewhere else _in_block(block, is_off)


def _forbidden_in(block: Node, is_off: bool) -> Iterator[Mention]:
    """Elsewhere in a plan, paths are named for many reasons. Those count that are listed, or directly forbidden."""
    for item in (node for node in block.walk() if node.type == "inline" and block.type in (*LISTS, "paragraph")):
        paths = _leading(item) or _bare_paths(item.content.partition(" ")[0])
        is_only_paths = re.fullmatch(
            r"(?:(?:`[^`]+`|[\w./*-]++)[,、/\s]*)+?(?:[-\u2013—:(\uff08].*)?", item.content, re.ASCII
        )
        said, named = _prose(item)[:MAX_SENTENCE_CHARS], spans(item)
        forbidden = paths if is_off and is_only_paths else []
        for found in _FORBIDS_THEM.finditer(said):
            forbidden += named[said.count("`", 0, found.start()) : said.count("`", 0, found.end())]
        yield from (Mention(_as_glob(path), line_of(item), "forbidden") for path in forbidden if " " not in path)


def _in_block(block: Node, is_off: bool, folder: str = "", *, is_nested: bool = False) -> Iterator[Mention]:
    if block.type == "table":
        header, *rows = rows_of(block)
        titles = [_prose(cell) for cell in header.children]
        column = next((n for n, title in enumerate(titles) if PATH_COLUMN.search(title)), 0)
        for row in rows:
            yield from _in_row(row, _leading(row.children[column]), is_off or _forbids(titles[column]))
            for cell in (cell for cell, title in zip(row.children, titles, strict=True) if _HANDS_OFF.search(title)):
                yield from _in_row(cell, [], is_off=True)
    elif block.type in LISTS:
        for first, *rest in (item.children for item in block.children if item.children):
            lead = [path for path in _leading(first) if not is_nested or looks_like_path(path)]
            label = re.sub(r"\S*[/.]\w\S*", "", re.split(r"[`:\uff1a]", words(first))[0])  # Not a path's own words.
            is_item_off = is_off or (not lead and _forbids(label) and not re.match(r"(?i)\W*see\b", label))
            notes = [node for each in rest for node in each.walk() if node.type == "inline" and not spans(node)]
            is_item_off |= any(_says_hands_off(_prose(note)) for note in notes if lead)
            yield from _in_row(first, [_below(folder, path) for path in lead], is_item_off)
            is_item_off |= _says_hands_off(_prose(first)) or (_forbids(_prose(first)) and _is_label(first))
            inner = _below(folder, lead[0]) if len(lead) == 1 and lead[0].endswith("/") else folder
            for each in rest:
                yield from _in_block(each, is_item_off, inner, is_nested=True)
    elif block.type == "paragraph":
        is_only_paths = _LEAD.fullmatch(re.sub(r"[*_,、/\s]", "", _prose(block).replace("`", "")))
        yield from _in_row(block, list(filter(looks_like_path, _leading(block))) if is_only_paths else [], is_off)
    elif block.type in ("fence", "code_block"):
        paths = filter(looks_like_path, block.content.split())
        yield from (Mention(_as_glob(path), line_of(block), "forbidden" if is_off else "unclear") for path in paths)
    else:
        yield from _in_row(block, [], is_off)


def _in_row(row: Node, lead: Sequence[str], is_off: bool) -> Iterator[Mention]:
    line, said = line_of(row), _prose(row)
    warning = _HANDS_OFF.search(said)
    first_warned = said.count("`", 0, warning.start()) if warning else len(said)
    others = {
        index: _as_glob(path)
        for index, path in enumerate(spans(row))
        if ("/" in path or looks_like_path(path)) and not any(each.endswith(path) for each in lead)
    }
    rival = others.get(first_warned - 1, "") if warning and not is_off else ""
    is_off = is_off or _says_hands_off(said)
    yield from (Mention(_as_glob(path), line, "forbidden" if is_off else "allowed", rival) for path in lead)
    for index, path in others.items():
        is_forbidden = (is_off and not lead) or index >= first_warned
        yield Mention(path, line, "forbidden" if is_forbidden else "unclear")
    if not spans(row) and row.type != "heading":
        for path in _bare_paths(words(row)):
            yield Mention(_as_glob(path), line, "forbidden" if is_off else "unclear")


def _bare_paths(text: str) -> list[str]:
    bare = (word.rstrip(".") for word in re.split(r"[\s(),;:、\uff08\uff09\uff1a]+", text))
    return [word for word in bare if re.fullmatch(r"[\w./*-]*(?:\w\.[a-z]{2,5}|\w\w\.[ch]|/\**)", word) and word != "/"]


def _leading(place: Node) -> list[str]:
    """The paths that it begins with, perhaps after a word such as `Create:`."""
    found, between = list[str](), ""
    for node in place.walk():
        if node.type in ("text", "html_inline"):
            between += node.content
        elif node.type == "code_inline":
            if not (_BETWEEN if found else _LEAD).fullmatch(between) or re.search(r"\s|\(\)", node.content):
                break
            found, between = [*found, node.content], ""
    return found


def _prose(node: Node) -> str:
    """Its words with no emphasis, and with one backtick for each code span."""
    marks = {"code_inline": "`", "softbreak": " ", "td": " | "}
    parts = (each.content if each.type == "text" else marks.get(each.type, "") for each in node.walk())
    return " ".join("".join(parts).split())


def _says_hands_off(said: str) -> bool:
    """Not if what must be left alone is something else: "do not touch the public API", or a path that follows."""
    return any(
        not (_OF_A_PART.match(said, found.end()) or re.match(r":? ?`", said[found.end() :]))
        for found in _HANDS_OFF.finditer(said)
    )


def _forbids(label: str) -> bool:
    return bool(_HANDS_OFF.search(label) or _NOT_FOR_CHANGE.search(label))


def _is_label(node: Node) -> bool:
    return _prose(node).rstrip().endswith((":", "\uff1a"))


def _below(folder: str, path: str) -> str:
    """A bare name under an item that is a folder lies in that folder."""
    return path if "/" in path.rstrip("/") else folder + path


def _as_glob(path: str) -> str:
    path = re.sub(r"(?::|#)L?\d[-\dL,]*$", "", path.removeprefix("./"))
    return f"{path}**" if path.endswith("/") else path
