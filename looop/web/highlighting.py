"""Colouring a block of a diff. The text stays as it is, whatever a lexer makes of it."""

from html import escape

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.token import Token
from pygments.util import ClassNotFound

from looop.web.diffs import Row

MAX_LINE_CHARS = 1_000
"""Some lexers take very long over one long line."""

_CLASSES = {
    Token.Comment: "remark",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.String: "string",
    Token.Number: "number",
    Token.Name.Function: "name",
    Token.Name.Class: "name",
    Token.Name.Decorator: "name",
    Token.Name.Tag: "name",
    Token.Generic.Heading: "name",
    Token.Generic.Subheading: "name",
}


def highlighted(path: str, rows: list[Row]) -> dict[int, str]:
    """Markup, by the row's place in the block. The old and the new text are read apart."""
    try:
        lexer = get_lexer_for_filename(path)
    except ClassNotFound:
        return {}
    found: dict[int, str] = {}
    for hunk in _hunks(rows):
        for other_side in ("added", "removed"):
            side = {place: row.text for place, row in hunk.items() if row.kind != other_side}
            found |= zip(side, _marked_up(lexer, list(side.values())), strict=False)
    return found


def _hunks(rows: list[Row]) -> list[dict[int, Row]]:
    """Apart, so that a string which one of them leaves open does not colour the next."""
    hunks: list[dict[int, Row]] = [{}]
    for place, row in enumerate(rows):
        if row.kind == "note":
            hunks.append({})
        elif len(row.text) <= MAX_LINE_CHARS:
            hunks[-1][place] = row
    return hunks


def _marked_up(lexer: Lexer, lines: list[str]) -> list[str]:
    text = "".join(f"{line}\n" for line in lines)
    tokens = [(kind, piece) for _, kind, piece in lexer.get_tokens_unprocessed(text)]
    if "".join(piece for _, piece in tokens) != text:
        return []
    markup = []
    for kind, piece in tokens:
        name = next(filter(None, map(_CLASSES.get, kind.split())), None)
        parts = escape(piece).split("\n")
        markup.append("\n".join(f'<span class="{name}">{part}</span>' if name and part else part for part in parts))
    return "".join(markup).split("\n")
