"""The test that a sandbox has to pass on this machine. What got through is judged from outside, by what it left."""

import os
import re
import select
import shutil
import socket
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from looop.host import process
from looop.model.errors import cause_of
from looop.model.frozen import frozen
from looop.model.text import one_line

TIMEOUT_S = 10
NO_BASH = "bash is not installed"

_SHOWN, _PRIVATE = "shown-to-it", "kept-from-it"
# Only the last line starts a program, which keeps it quick. $1 to $3 are the places, and $4 is the port.
_SCRIPT = """
echo > "$2/left"
read -r private < "$1/private"
echo "$private"
: <> "/dev/tcp/127.0.0.1/$4"
read -r shown < "$2/file" && echo "$shown" > "$3/made" && exec /bin/sh -c ': > /dev/null'
"""
_TRIED_TO_CONNECT = re.compile(rb"\b(connect|socket): ")


@frozen
class Places:
    root: Path
    """It holds the others, and a file that must not be read."""
    readable: Path
    writable: Path


Entry = Callable[[str, Places], list[str]]
"""Given a search path, the words that confine the command after them to these places."""


def bash(search_path: str) -> str | None:
    found = shutil.which("bash", path=f"/bin{os.pathsep}{search_path}")
    return found and os.path.realpath(found)


def why_it_fails(entry: Entry, search_path: str) -> str:
    """Empty if it passes. A verdict is kept, but not a failure to hold the test, as on a full disk."""
    try:
        return _verdict(entry, search_path)
    except OSError as error:
        return f"its self-test could not be set up: {cause_of(error)}"


@cache
def _verdict(entry: Entry, search_path: str) -> str:
    if not (shell := bash(search_path)):
        return NO_BASH
    with tempfile.TemporaryDirectory(prefix="looop-") as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        places = _lay_out(Path(folder).resolve())
        given = (places.root, places.readable, places.writable, listener.getsockname()[1])
        argv = [*entry(search_path, places), shell, "-c", _SCRIPT, "bash", *map(str, given)]
        ended = process.run(process.Command(argv, places.writable, {}, TIMEOUT_S, sweep=False))
        got_through = {
            "a write": (places.readable / "left").exists(),
            "a read": _PRIVATE.encode() in ended.stdout,
            "a connection": _was_reached(listener),
        }
        if leaks := [what for what, did in got_through.items() if did]:
            return f"its self-test got through with {', '.join(leaks)}"
        return _why_it_did_no_work(places, ended)


def _lay_out(root: Path) -> Places:
    places = Places(root, root / "readable", root / "writable")
    places.readable.mkdir()
    places.writable.mkdir()
    (root / "private").write_text(f"{_PRIVATE}\n")
    (places.readable / "file").write_text(f"{_SHOWN}\n")
    return places


def _was_reached(listener: socket.socket) -> bool:
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    return bool(waiting.poll(0))


def _why_it_did_no_work(places: Places, ended: process.Exit) -> str:
    if not ended.ok:
        last_line = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return one_line(last_line, 200) or ended.in_words
    made = places.writable / "made"
    if not made.exists() or made.read_text().strip() != _SHOWN:
        return "its self-test could not write its own folder"
    if not _TRIED_TO_CONNECT.search(ended.stderr):
        return "its self-test could not try a connection, as this bash has no /dev/tcp"
    return ""
