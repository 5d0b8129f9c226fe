"""A profile is one data dir. This is its layout, with the environment and the clock that go with it."""

import os
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol, Self

from looop.host import files
from looop.model.errors import BadInput
from looop.model.secrets import Secrets
from looop.model.text import digest
from looop.model.waiting import Clock
from looop.model.world import PLAYBOOK, RULES, SETTINGS

FORMAT = 1


class _Rooted(Protocol):
    @property
    def root(self) -> Path: ...


class Entry:
    """A path below its owner's `root`, made when it is first asked for."""

    def __init__(self, relative: str) -> None:
        self._relative = relative

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: _Rooted, owner: type) -> Path:
        path = vars(instance)[self._name] = instance.root / self._relative
        return path


@dataclass(frozen=True)
class Profile:
    root: Path
    environ: Mapping[str, str]
    clock: Clock = time.time

    playbook = Entry(PLAYBOOK)
    goals = Entry("goals")
    sensors = Entry("sensors")
    rules = Entry(RULES)
    schedules = Entry("schedules")

    loops = Entry("loops")
    loop_runs = Entry("loop-runs")
    rulings = Entry("loop-runs/rulings.jsonl")
    journal = Entry("journal.md")
    ledger = Entry("cost.jsonl")
    events = Entry("events.jsonl")
    asks = Entry("asks")
    claims = Entry("claims")
    damaged = Entry("damaged")
    readings = Entry("readings")
    replaced = Entry("replaced")
    reports = Entry("reports")
    requests = Entry("requests")
    runs = Entry("runs")
    signers = Entry("signers")
    snapshots = Entry("snapshots")
    policy_signature = Entry("policy.sig")
    workers = Entry("workers")

    format = Entry(".format")
    git = Entry(".git")
    lock = Entry(".lock")
    decision = Entry(".decision.json")
    last_hash = Entry(".last-tick-hash")
    backoff = Entry(".tick-backoff")

    active_runs = Entry(".state/loop-runs")
    allowances = Entry(".state/allowances")
    answers = Entry(".state/answers")
    commit = Entry(".state/commit.json")
    cost_cache = Entry(".state/cost-cache")
    history_mark = Entry(".state/history-mark")
    intent = Entry(".state/intent.json")
    kernel_lock = Entry(".state/lock")
    mirror = Entry(".state/mirror.git")
    orders = Entry(".state/orders")
    outbox = Entry(".state/outbox")
    paused = Entry(".state/paused")
    pulse_log = Entry(".state/pulse.log")
    scratch = Entry(".state/scratch")
    sensor_memory = Entry(".state/sensors")
    state = Entry(".state/state.json")
    vitals = Entry(".state/vitals.json")

    @classmethod
    def locate(cls, data_dir: str | None, environ: Mapping[str, str]) -> Self:
        state_home = environ.get("XDG_STATE_HOME") or "~/.local/state"
        root = data_dir or environ.get("LOOOP_DATA_DIR") or f"{state_home}/looop"
        return cls(Path(os.path.realpath(os.path.expanduser(root))), environ)

    @cached_property
    def settings(self) -> Path:
        return Path(self.environ.get("LOOOP_CONFIG") or self.root / SETTINGS).expanduser().absolute()

    @property
    def zone(self) -> str:
        """Differs whenever local time means something else."""
        return repr((time.tzname, time.timezone, time.altzone))

    @cached_property
    def home(self) -> Path:
        return Path(self.environ.get("HOME") or Path.home())

    @cached_property
    def keys(self) -> Path:
        """Outside the profile, and shared by all of this user's."""
        return Path(self.environ.get("XDG_CONFIG_HOME") or self.home / ".config", "looop")

    def items_of(self, sensor: str) -> Path:
        """Where a sensor may list all its issues and pull requests, which its reading may have no room for."""
        return self.readings / f"{sensor}.items"

    def expand(self, path: str) -> Path:
        """A path from the settings."""
        return self.home / path[2:] if path == "~" or path.startswith("~/") else Path(path).expanduser()

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets(self.environ)

    @cached_property
    def mark(self) -> str:
        """Marks the processes started for this profile."""
        return digest(str(self.root))[:12]

    @cached_property
    def variables(self) -> dict[str, str]:
        """What every child is told."""
        installed = Path(sys.executable).with_name("looop")
        return {
            "LOOOP_BIN": str(installed) if installed.exists() else os.path.abspath(sys.argv[0]),
            "LOOOP_DATA_DIR": str(self.root),
            "LOOOP_CONFIG": str(self.settings),
            "LOOOP_CLAIMS_DIR": str(self.claims),
            "LOOOP_REPORTS_DIR": str(self.reports),
            "LOOOP_COST_LEDGER": str(self.ledger),
            "LOOOP_TREE": self.mark,
        }

    @cached_property
    def user_env(self) -> dict[str, str]:
        """The environment of what a person wrote or approved: sensors and shell commands."""
        return {**self.environ, **self.variables}

    def holds(self, path: Path) -> bool:
        """False if a symlink leads `path` out of the profile."""
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def require(self) -> Self:
        if not self.root.is_dir():
            raise BadInput(f"there is no profile at {self.root}; `looop init` makes one")
        self.check_format()
        return self

    def check_format(self) -> None:
        found = files.read_text(self.format, 1024)
        if found is None or found.strip() == str(FORMAT):
            return
        if found.strip().isdecimal() and int(found) > FORMAT:
            raise BadInput(f"{self.format}: a newer looop wrote this profile (format {int(found)}); upgrade looop")
        raise BadInput(f"{self.format}: should hold the profile's format version, which is {FORMAT} for this looop")
