"""Running one shell command in the profile's folder."""

import math
import time
from collections.abc import Callable, Mapping

from looop.host import process
from looop.model.moves import Result
from looop.model.text import clip_lines, one_line
from looop.model.waiting import span
from looop.store.profile import Profile

KEPT_OUTPUT_BYTES = 8 * 1024
KEPT_OUTPUT_LINES = 400
FINISH_WITHIN_S = 1.0


def run_shell(
    profile: Profile,
    cmd: str,
    env: Mapping[str, str],
    timeout_s: float,
    should_stop: Callable[[], bool],
    *,
    must_succeed: bool,
) -> Result:
    """A command that ran is a result however it exits, unless it `must_succeed`. One cut short is in doubt."""
    stop_at = math.inf

    def stop_soon() -> process.Stop | None:
        nonlocal stop_at
        if should_stop():
            stop_at = min(stop_at, time.monotonic() + FINISH_WITHIN_S)
        return "stopped" if time.monotonic() > stop_at else None

    variables = {**profile.user_env, **env}
    job = process.Command(
        ["/bin/sh", "-c", cmd], profile.root, variables, timeout_s, keep_bytes=KEPT_OUTPUT_BYTES, merge_stderr=True
    )
    ended = process.run(job, stop_soon)
    output = profile.secrets.mask((ended.stdout + ended.stderr).decode(errors="replace"))
    kept = clip_lines(output, KEPT_OUTPUT_LINES)
    if ended.stopped == "stopped":
        return Result("unknown", "ended when looop was stopped", kept)
    detail = f"timed out after {span(timeout_s)}" if ended.stopped else ended.in_words
    if must_succeed and not ended.ok:
        return Result("failed", f"{detail}: {one_line(output[-300:])}" if output.strip() else detail, kept)
    return Result("acted", detail, kept)
