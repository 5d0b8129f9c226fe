"""Reading a check's command without running it: whether it parses, where it splits, and if it may pass blindly."""

import os
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path

from looop.host import process
from looop.model.frozen import frozen
from looop.model.text import one_line

PARSE_TIMEOUT_S = 10

_TOKEN = re.compile(r"\\.|\$\(|&&|\|\||\|&|[<>]&|&>|.", re.DOTALL)
_CLOSERS = {"$(": ")", "(": ")", "`": "`", '"': '"', "'": "'", "{": "}"}
_FAILS_AT_ZERO = re.compile(r"^[^;&!]*(?:-(?:eq|ge) [1-9]\d*|-gt \d+|\| grep -qx? [1-9]\d*)[ \]]*$")
_COUNTS = re.compile(r"wc\b|[ef]?grep\s+(?:-\S+\s+)*(?:-[A-Za-z]*c|--count)")
_SETS_STATE = re.compile(
    r"(?:cd|pushd|popd|export|source|\.|set|shopt|unset|alias|umask|ulimit|eval|exec|trap|declare|read)(?:\s|$)|\w+\+?="
)


@frozen
class Part:
    after: str
    """The operator before it."""
    text: str

    @property
    def program(self) -> str:
        return self.text.partition(" ")[0]


def syntax_error(cmd: str, environ: Mapping[str, str]) -> str:
    env = {"PATH": environ.get("PATH", os.defpath), "LC_ALL": "C"}
    ended = process.run(process.Command(["bash", "-n"], Path("/"), env, PARSE_TIMEOUT_S, f"{cmd}\n", sweep=False))
    said = one_line(ended.stderr.decode(errors="replace").partition("\n")[0].removeprefix("bash: "), 200)
    return "" if ended.ok else f"bash cannot parse it: {said or ended.in_words}"


def lists_in(cmd: str) -> list[list[Part]]:
    """The command split at its operators, and then each of its substitutions and groups split likewise."""
    found: list[list[Part]] = []
    opened: list[tuple[str, list[Part], str, int]] = []
    closer, parts, after, start = "", list[Part](), "", 0
    for token in _TOKEN.finditer(cmd):
        word = token[0]
        if word == closer or (closer == "'" and word == "\\'"):
            found += [] if closer in "\"'" else [[*parts, Part(after, cmd[start : token.start()].strip())]]
            closer, parts, after, start = opened.pop()
        elif word in _CLOSERS and closer != "'" and (closer != '"' or word in ("$(", "`")):
            opened.append((closer, parts, after, start))
            closer, parts, after, start = _CLOSERS[word], [], "", token.end()
        elif word in ("&&", "||", "|", "|&", ";", "&", "\n") and closer not in ('"', "'"):
            parts.append(Part(after, cmd[start : token.start()].strip()))
            after, start = word, token.end()
    _, parts, after, start = opened[0] if opened else (closer, parts, after, start)
    return [[*parts, Part(after, cmd[start:].strip())], *found]


def split_checks(cmd: str) -> list[str]:
    """Splits at `&&`, but only where each piece means the same on its own."""
    parts = [part for part in lists_in(cmd)[0] if part.text]
    pieces: list[str] = []
    for part in parts:
        pieces += [f"{pieces.pop()} {part.after} {part.text}" if "|" in part.after and pieces else part.text]
    is_plain = all(part.after in ("", "&&", "|", "|&") and not _SETS_STATE.match(part.text) for part in parts)
    return pieces if is_plain and not any(any(_unguarded_counts(piece)) for piece in pieces) else [cmd.strip()]


def silent_passes(cmd: str) -> Iterator[str]:
    lists = lists_in(cmd.strip())
    last = lists[0][-1]
    if "grep" in last.program and _COUNTS.match(last.text):
        yield 'a bare `grep -c` exits 0 on any match, whatever the count; compare it, as in test "$(grep -c …)" -eq 2'
    for producer in () if _FAILS_AT_ZERO.search(cmd) else _unguarded_counts(cmd):
        yield f"if `{producer}` fails, the count is 0 and nothing shows it; run `{producer} … &&` first"
    if any(
        part.after == "|" and "<<<" in re.sub(r"""'[^']*'|"[^"]*\"""", "", part.text) for each in lists for part in each
    ):
        yield "a here-string after a pipe replaces what is piped, which is then never looked at"
    if re.search("[\u00a0\u2018\u2019\u201c\u201d]", re.sub(r"""'[^']*'|"[^"]*\"""", "", cmd)):
        yield "it holds a curly quote or a no-break space, which bash takes for a letter; type it again"
    if last.after in ("||", ";", "\n") and last.text in ("true", ":", "exit 0"):
        yield f"it ends with `{last.text}`, so it cannot fail"


def _unguarded_counts(cmd: str) -> Iterator[str]:
    lists = lists_in(cmd)
    piped = ("|", "|&")
    guards = {
        word
        for parts in lists
        for part, following in pairwise(parts)
        if following.after == "&&" and part.after not in piped
        for word in re.findall(r"[\w./-]+", part.text)
    }
    for parts in lists:
        producer = ""
        for part in parts:
            producer = producer if part.after in piped else part.program
            if part.after in piped and _COUNTS.match(part.text) and producer not in {*guards, "echo", "printf"}:
                yield producer
