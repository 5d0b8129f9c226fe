"""Taking one reading. Whatever goes wrong gives a steady error reading, never an empty one."""

import re
from collections.abc import Callable
from pathlib import Path

from looop.host import files, process
from looop.model.errors import BadInput
from looop.model.text import parse_json, plain_output
from looop.model.world import MAX_READING_BYTES, Reading
from looop.sensors.scripts import Script
from looop.store.profile import Profile

MAX_STDERR_BYTES = 1024 * 1024
MAX_STORED_BYTES = 256 * 1024
DETAIL_CHARS = 1_000

_MEANT_AS_JSON = re.compile(r'(?m)^[ \t]*(\{|\[[ \t]*([\[{"]|$))|"signal"\s*:')


def take_reading(
    profile: Profile,
    script: Script,
    default_timeout_s: float,
    should_stop: Callable[[], bool] = lambda: False,
    last: Reading | None = None,
) -> Reading:
    """Gives back the `last` reading if the script prints the very same again."""
    if script.error:
        return Reading.failure(script.error)
    timeout_s = script.timeout_s or default_timeout_s
    job = process.Command(
        script.argv,
        profile.root,
        profile.user_env,
        timeout_s,
        keep_bytes=2 * MAX_READING_BYTES,
        max_stdout_bytes=MAX_READING_BYTES,
        max_stderr_bytes=MAX_STDERR_BYTES,
        sweep=False,
    )
    ended = process.run(job, lambda: "stopped" if should_stop() else None)
    if ended.stopped == "overflow":
        return Reading.failure("printed too much; the limits are 8 KiB on stdout and 1 MiB on stderr")
    if not ended.ok:
        cause = f"timed out after {timeout_s:g} s" if ended.stopped == "timeout" else ended.in_words
        return _failure(profile, cause, ended.stderr or ended.stdout)
    if last and last.printed == ended.stdout:
        return last
    if not ended.stdout.strip():
        return _failure(profile, "printed nothing; a sensor prints text, or one JSON value", ended.stderr)
    try:
        value = _value_in(files.decode(ended.stdout, "its output"))
        return Reading(profile.secrets.mask_json(value), ended.stdout)
    except BadInput:
        return _failure(profile, "printed something that is not UTF-8 text", ended.stdout[:200])
    except ValueError as error:
        return _failure(profile, "did not print one JSON value", ended.stdout[:200] + f" ({error})".encode())


def _value_in(output: str) -> object:
    """JSON that is cut short, or that has other lines around it, is an error and not text."""
    try:
        return parse_json(output)
    except ValueError:
        if _MEANT_AS_JSON.search(output):
            raise
    return {"signal": plain_output(output.encode()).strip()}


def stored_path(profile: Profile, name: str) -> Path:
    return profile.readings / f"{name}.json"


def stored_reading(profile: Profile, name: str) -> Reading | None:
    """It is only a copy, so a damaged one is as good as none."""
    try:
        return Reading(parse_json(files.read_text(stored_path(profile, name), MAX_STORED_BYTES) or ""))
    except (BadInput, ValueError):
        return None


def _failure(profile: Profile, cause: str, said: bytes) -> Reading:
    return Reading.failure(cause, profile.secrets.mask(said.decode(errors="replace")).strip()[-DETAIL_CHARS:])
