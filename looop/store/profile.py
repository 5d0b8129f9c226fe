"""A profile is one data dir. This is its layout, with the environment and the clock that go with it."""

import os
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from looop.host import files
from looop.model.errors import BadInput
from looop.model.secrets import Secrets
from looop.model.text import digest
from looop.model.waiting import Clock
from looop.model.world import PLAYBOOK, RULES, SETTINGS

FORMAT = 1


class _Entry:
    """A path inside the profile."""

    def __init__(self, relative: str) -> None:
        self._relative = relative

    def __get__(self, profile: "Profile", owner: type) -> Path:
        return profile.root / self._relative


@dataclass(frozen=True)
class Profile:
    root: Path
    environ: Mapping[str, str]
    clock: Clock = time.time

    playbook = _Entry(PLAYBOOK)
    goals = _Entry("goals")
    sensors = _Entry("sensors")
    rules = _Entry(RULES)

    journal = _Entry("journal.md")
    ledger = _Entry("cost.jsonl")
    events = _Entry("events.jsonl")
    asks = _Entry("asks")
    claims = _Entry("claims")
    damaged = _Entry("damaged")
    readings = _Entry("readings")
    replaced = _Entry("replaced")
    reports = _Entry("reports")
    requests = _Entry("requests")
    runs = _Entry("runs")

    format = _Entry(".format")
    lock = _Entry(".lock")
    decision = _Entry(".decision.json")
    last_hash = _Entry(".last-tick-hash")
    backoff = _Entry(".tick-backoff")

    allowances = _Entry(".state/allowances")
    commit = _Entry(".state/commit.json")
    cost_cache = _Entry(".state/cost-cache")
    intent = _Entry(".state/intent.json")
    kernel_lock = _Entry(".state/lock")
    paused = _Entry(".state/paused")
    pulse_log = _Entry(".state/pulse.log")
    scratch = _Entry(".state/scratch")
    state = _Entry(".state/state.json")
    vitals = _Entry(".state/vitals.json")

    @classmethod
    def locate(cls, data_dir: str | None, environ: Mapping[str, str]) -> Self:
        state_home = environ.get("XDG_STATE_HOME") or "~/.local/state"
        root = data_dir or environ.get("LOOOP_DATA_DIR") or f"{state_home}/looop"
        return cls(Path(os.path.realpath(os.path.expanduser(root))), environ)

    @cached_property
    def settings(self) -> Path:
        return Path(self.environ.get("LOOOP_CONFIG") or self.root / SETTINGS).expanduser().absolute()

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
