"""Converting a profile of the original looop. Its PLAYBOOK, goals, sensors, journal and ledger stay as they are."""

import fcntl
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from looop.host import files, trees
from looop.model.errors import BadInput, Refused
from looop.model.schema import validate
from looop.model.settings import AGENT_KINDS, NO_RUNNER, Settings
from looop.model.text import usd
from looop.store.holder import Holder
from looop.store.profile import Profile
from looop.store.settings_edits import SettingsFile

KEPT_IN = "original"

# Its scratch, in places that mean something else here.
_ITS_SCRATCH = ("snapshots", "claims", "asks", "answers", "schedules", ".lock", ".last-tick-hash", ".tick-backoff")
_CARRIED = {"interval": "interval", "session_ttl": "worker_retention"}
_HANDLED = {"default", "runners", "tick_command", "worker_command", "max_daily_usd", *_CARRIED}


def refuse_while_it_runs(profile: Profile) -> None:
    """It names its pid in `.lock/`, with no start time; later versions hold a kernel lock there too."""
    pid_file, is_running = profile.lock / "pid", False
    with suppress(OSError, ValueError, OverflowError, psutil.Error):
        process = psutil.Process(int(pid_file.read_text()))
        is_running = trees.is_running(process) and process.create_time() <= pid_file.stat().st_mtime + 5
    with suppress(FileNotFoundError, NotADirectoryError), (profile.lock / "lock").open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            is_running = True
    if is_running and not Holder.recorded(profile):
        raise Refused(f"the original looop's pulse is running on {profile.root} (see {pid_file}); stop it first")


def convert(profile: Profile, source: Path, old: Mapping[str, Any]) -> list[str]:
    """Returns what a person should know. The settings are written last, so what is cut off is done again."""
    remarks: list[str] = []
    new = _runners(old, remarks) | _limits(old, remarks)
    validate(Settings, new, f"{source}, as converted")
    remarks += [f"not carried over: {key}" for key in old if key not in _HANDLED]
    kept = files.free_name(profile.root / KEPT_IN / source.name)
    files.write(kept, source.read_bytes())
    moved = [name for name in _ITS_SCRATCH if os.path.lexists(profile.root / name) and not profile.format.exists()]
    for name in moved:
        files.move_aside(profile.root / name, profile.root / KEPT_IN / name)
    SettingsFile.of(profile).change_to(new)
    remarks += [f"not carried over, and moved to {KEPT_IN}/: {', '.join(moved)}"] if moved else []
    return [f"converted the original looop's settings; a copy is {kept}", *remarks, *_outdated_texts(profile)]


def _limits(old: Mapping[str, Any], remarks: list[str]) -> dict[str, Any]:
    new = {ours: old[theirs] for theirs, ours in _CARRIED.items() if old.get(theirs)}
    cap = old.get("max_daily_usd")
    if cap is None:
        cap = Settings().max_daily_usd or 0
        remarks.append(f"there was no daily cap; it is now {usd(cap)}")
    elif cap == 0:
        cap = None
        remarks.append("max_daily_usd was 0, which meant no cap; that is now null. Nothing limits a day's spend")
    return new | {"max_daily_usd": cap}


def _runners(old: Mapping[str, Any], remarks: list[str]) -> dict[str, Any]:
    given = old.get("runners") or {"original": {"tick": old.get("tick_command"), "worker": old.get("worker_command")}}
    if not (isinstance(given, dict) and all(isinstance(each, dict) for each in given.values())):
        raise BadInput("runners: should map each name to its commands")
    runners: dict[str, Any] = {}
    for name, commands in given.items():
        decides = _runner(commands.get("tick"), "tick")
        works = _runner(commands.get("worker") or commands.get("interactive"), "worker")
        if works.get("kind") == "command" and "interactive" in commands:
            works = {}
            remarks.append(f"not carried over: runners.{name}.interactive, as workers here have no terminal")
        if decides.get("kind") == works.get("kind") == "command":
            decides |= works
        runners |= {name: decides} if decides else {}
        runners |= {f"{name}-worker": works} if works and not works.items() <= decides.items() else {}
        remarks += [
            f"not carried over: runners.{name}.{key}"
            for key in commands
            if key not in ("tick", "worker", "interactive")
        ]
    remarks += (f"runner {name}: {_remark_on(runner)}" for name, runner in runners.items())
    default = old.get("default") or next(iter(given))
    chosen = {"runner": default if default in (*runners, *AGENT_KINDS) else NO_RUNNER, "runners": runners}
    return chosen | ({"worker_runner": f"{default}-worker"} if f"{default}-worker" in runners else {})


def _runner(command: object, role: str) -> dict[str, str]:
    if not (isinstance(command, str) and command.strip()):
        return {}
    with suppress(ValueError):
        program, *args = shlex.split(command)
        if (kind := os.path.basename(program)) in AGENT_KINDS:
            model = re.search(r"(?:^|\0)(?:--model[=\0]|-m\0)([^\0]+)", "\0".join(args))
            return (
                {"kind": kind}
                | ({"model": model[1]} if model else {})
                | ({"program": program} if "/" in program else {})
            )
    plain = re.sub(r"\s*\|\s*\S*(looop|LOOOP_BIN)\S*\s+_ ?fmt\s*$", "", command)
    return {"kind": "command", role: plain.replace("{{prompt_file}}", "/dev/stdin")}


def _remark_on(runner: Mapping[str, str]) -> str:
    keys = "It sees no API key unless you name that in its env"
    if runner["kind"] == "command":
        return f"its command is kept, and is charged $0.05 a call unless it reports its cost. {keys}"
    return f"now of the kind {runner['kind']}; of its command, only the model carried over. {keys}"


def _outdated_texts(profile: Profile) -> Iterator[str]:
    for path in (profile.playbook, *profile.goals.glob("*.md"), *profile.sensors.glob("*")):
        if path.is_file() and re.search(rb'snapshots/|(looop|LOOOP_BIN"?) _ ', files.read_from(path, 0, 2**20)):
            yield f"{path.relative_to(profile.root)} speaks of snapshots/ (now readings/) or of a `looop _` command"
