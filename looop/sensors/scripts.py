"""Sensor scripts: which files in `sensors/` are sensors, how each is started, and what its headers say."""

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from looop.host import files
from looop.host.listing import Listing
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.names import check_name, is_set_aside
from looop.model.text import did_you_mean, digest, printable
from looop.model.waiting import parse_duration
from looop.store import policy
from looop.store.profile import Profile

HEADER_LINES = 20
MAX_SCRIPT_BYTES = 120 * 1024

_HEADER = re.compile(
    r"\s*(?:#|//)\s*(?:looop\s*:|lo{2,4}p\s*:(?=\s*\w+\s*=)|looop\s(?=\w+=))\s*(.*?)\s*$", re.IGNORECASE
)
_SHELLS = {"sh", "bash", "dash", "ksh", "zsh"}
_KEYS = ("interval", "timeout", "watch")


@frozen
class Script:
    name: str
    path: Path
    digest: str
    argv: tuple[str, ...] = ()
    interval_s: float | None = None
    timeout_s: float | None = None
    watch: tuple[Path, ...] = ()
    error: str = ""
    """Why it cannot be run."""


class Scripts:
    def __init__(self, profile: Profile) -> None:
        self.listing = Listing(profile.sensors, lambda file_name: _load(profile, file_name))

    def refresh(self) -> dict[str, Script]:
        found: dict[str, Script] = {}
        for script in self.listing.refresh().values():
            if twin := found.get(script.name):
                script = replace(twin, error=f"{twin.path.name} and {script.path.name} have the same name; rename one")
            found[script.name] = script
        return found


def _load(profile: Profile, file_name: str) -> Script | None:
    path = profile.sensors / file_name
    script = Script(printable(policy.sensor_name(file_name)), path, digest(file_name))
    try:
        if not policy.is_sensor(path):
            lacks_only_the_bit = path.is_file() and not is_set_aside(file_name) and policy.has_shebang(path)
            fix = f"chmod +x {shlex.quote(str(path))}"
            return replace(script, error=printable(f"it has no run bit; {fix}")) if lacks_only_the_bit else None
        head = files.read_from(path, 0, MAX_SCRIPT_BYTES + 1)
        check_name(policy.sensor_name(file_name))
        if len(head) > MAX_SCRIPT_BYTES or (b"\0" in head and not head.startswith((b"\xff\xfe", b"\xfe\xff"))):
            return replace(script, digest=digest(head), argv=(str(path),))
        text = files.decode(head, f"sensors/{file_name}")
        script = replace(script, digest=digest(text), argv=_argv(path, text, as_saved=text.encode() == head))
        return _with_headers(script, text, profile.root)
    except (BadInput, ValueError, OSError) as error:
        return replace(script, error=printable(str(error)))


def _argv(path: Path, text: str, *, as_saved: bool) -> tuple[str, ...]:
    """The interpreter is started by name, so a missing run bit, a BOM or CRLF makes no difference."""
    interpreter = (text.partition("\n")[0][2:].split() if text.startswith("#!") else []) or ["/bin/sh"]
    if not as_saved and _SHELLS.intersection(map(os.path.basename, interpreter)):
        return (*interpreter, "-c", text, str(path))
    return (*interpreter, str(path))


def _with_headers(script: Script, text: str, root: Path) -> Script:
    for number, line in enumerate(text.split("\n")[:HEADER_LINES], 1):
        if header := _HEADER.match(line[:4_096]):
            key, equals, value = (part.strip() for part in header[1].partition("="))
            try:
                if key not in _KEYS or not (equals and value):
                    hint = did_you_mean(key, _KEYS) if equals and key not in _KEYS else ""
                    raise ValueError(f"is no header{hint or '; write interval=300, timeout=10 or watch=PATH'}")
                script = _with_header(script, key, value, root)
            except ValueError as error:
                return replace(script, error=printable(f"line {number}: {header[1][:60]!r} {error}"))
    return script


def _with_header(script: Script, key: str, value: str, root: Path) -> Script:
    if key == "watch":
        path = Path(os.path.realpath(root / os.path.expanduser(value.strip("'\""))))
        return replace(script, watch=(*script.watch, path))
    seconds = parse_duration(value)
    return replace(script, interval_s=seconds) if key == "interval" else replace(script, timeout_s=seconds)
