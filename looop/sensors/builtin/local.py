"""The `folder`, `git` and `command` sensors."""

import fnmatch
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from looop.host import process
from looop.host.git import Git
from looop.model.errors import LooopError
from looop.model.names import is_litter
from looop.model.text import clip, plain_output
from looop.model.waiting import local_time
from looop.sensors.builtin.fitting import Json, fitted, most_that_fit, version_of

MAX_FILES = 50_000
TAIL_CHARS = 4_000

_UNFINISHED = (".part", ".crdownload", ".download")


def folder(path: Path, glob: str) -> Json:
    if not path.is_dir():
        raise LooopError(f"there is no folder {path}")
    found = sorted(islice(_files_below(path, "", glob), MAX_FILES + 1))
    if len(found) > MAX_FILES:
        raise LooopError(f"{path} holds more than {MAX_FILES:,} such files; give a glob, or a smaller folder")

    def signal(count: int) -> Json:
        return {"files": [name for name, _, _ in found[:count]], "count": len(found), "version": version_of(found)}

    newest = sorted(found, key=lambda file: -file[2])[:10]
    latest = [{"name": name, "bytes": size, "changed": local_time(ns / 1e9)} for name, size, ns in newest]
    shown = signal(most_that_fit(min(len(found), 1_000), signal, spare_bytes=2_000))
    return fitted(len(latest), lambda count: {"signal": shown, "detail": {"path": str(path), "newest": latest[:count]}})


def _files_below(folder: Path, prefix: str, glob: str) -> Iterator[tuple[str, int, int]]:
    for entry in os.scandir(folder):
        with suppress(FileNotFoundError, PermissionError):
            if is_litter(entry.name) or entry.name.endswith(_UNFINISHED) or entry.name == "node_modules":
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _files_below(Path(entry.path), f"{prefix}{entry.name}/", glob)
            elif fnmatch.fnmatch(name := prefix + entry.name, glob):
                yield name, entry.stat().st_size, entry.stat().st_mtime_ns


def git(path: Path, ref: str, environ: Mapping[str, str]) -> Json:
    """Uncommitted work is only detail: it changes with every save."""
    repo = Git(path, environ)
    head, branch = repo.commit(ref), repo("rev-parse", "--abbrev-ref", "--end-of-options", ref).split("\n")[-1]
    log = repo("log", "-n30", "--no-show-signature", "--date=iso", "--format=%h %cd %an: %s", head, "--").splitlines()
    changed = repo.run("--no-optional-locks", "status", "--porcelain").stdout.decode(errors="replace").splitlines()
    work = {"uncommitted": len(changed), "files": [clip(line, 100) for line in changed[:10]]}
    commits = [clip(line, 160) for line in log]
    return fitted(
        len(log), lambda n: {"signal": {"branch": branch, "head": head}, "detail": {"commits": commits[:n], **work}}
    )


def command(cmd: str, cwd: Path, environ: Mapping[str, str]) -> Json:
    """A command that fails is news, not a broken sensor. The pulse holds its deadline."""
    if not cwd.is_dir():
        raise LooopError(f"there is no folder {cwd}")
    job = process.Command(["/bin/sh", "-c", cmd], cwd, {**environ, "NO_COLOR": "1"}, math.inf, merge_stderr=True)
    ended = process.run(job)
    return outcome_of({"ok": ended.ok, "exit": ended.code}, plain_output(ended.stdout))


def outcome_of(signal: Json, output: str, **detail: object) -> Json:
    output = output.rstrip()

    def reading(length: int) -> Json:
        return {"signal": signal, "detail": {"tail": output[len(output) - length :], **detail}}

    return fitted(min(len(output), TAIL_CHARS), reading)
