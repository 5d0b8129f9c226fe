"""A profile is one data dir. This is its layout, with the environment and the clock that go with it."""

import os
import shutil
import sys
import time
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Protocol, Self

from looop.host import files
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.secrets import Secrets
from looop.model.text import digest
from looop.model.waiting import Clock
from looop.model.world import PLAYBOOK, RULES, SETTINGS

FORMAT = 2


class _Rooted(Protocol):
    @property
    def root(self) -> Path: ...


class Below:
    """A path below its owner's `root`, made when it is first asked for."""

    def __init__(self, relative: str) -> None:
        self._relative = relative

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: _Rooted, owner: type) -> Path:
        path = vars(instance)[self._name] = instance.root / self._relative
        return path


@frozen
class Profile:
    root: Path
    environ: Mapping[str, str]
    clock: Clock = time.time
    tree: str = ""
    """The mark of the processes that this one starts, if that is not the profile's."""

    playbook = Below(PLAYBOOK)
    goals = Below("goals")
    sensors = Below("sensors")
    rules = Below(RULES)
    schedules = Below("schedules")

    loops = Below("loops")
    loop_runs = Below("loop-runs")
    rulings = Below("loop-runs/rulings.jsonl")
    journal = Below("journal.md")
    ledger = Below("cost.jsonl")
    events = Below("events.jsonl")
    asks = Below("asks")
    claims = Below("claims")
    damaged = Below("damaged")
    readings = Below("readings")
    replaced = Below("replaced")
    reports = Below("reports")
    repos = Below("repos")
    requests = Below("requests")
    runs = Below("runs")
    signers = Below("signers")
    snapshots = Below("snapshots")
    tasks = Below("tasks")
    policy_signature = Below("policy.sig")
    workers = Below("workers")

    format = Below(".format")
    git = Below(".git")
    lock = Below(".lock")
    decision = Below(".decision.json")
    last_hash = Below(".last-tick-hash")
    backoff = Below(".tick-backoff")

    active_runs = Below(".state/loop-runs")
    allowances = Below(".state/allowances")
    chat = Below(".state/chat")
    chat_lock = Below(".state/chat.lock")
    chat_log = Below(".state/chat.log")
    chat_troubles = Below(".state/chat/troubles.json")
    commit = Below(".state/commit.json")
    cost_cache = Below(".state/cost-cache")
    drafts = Below(".state/drafts")
    history_mark = Below(".state/history-mark")
    intent = Below(".state/intent.json")
    kernel_lock = Below(".state/lock")
    landings = Below(".state/landings")
    launch_log = Below(".state/launch.log")
    mirror = Below(".state/mirror.git")
    orders = Below(".state/orders")
    outbox = Below(".state/outbox")
    outputs = Below(".state/outputs")
    paused = Below(".state/paused")
    pulse_log = Below(".state/pulse.log")
    scratch = Below(".state/scratch")
    sensor_memory = Below(".state/sensors")
    spent = Below(".state/spent.json")
    state = Below(".state/state.json")
    vitals = Below(".state/vitals.json")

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

    @cached_property
    def pairing(self) -> Path:
        """It holds the bot's token, so it is with the keys. A copy of the profile is not paired."""
        return self.keys / f"telegram-{self.mark}.json"

    @property
    def real_folders(self) -> set[Path]:
        """Where the profile's files really are: its large folders may be symlinks to another disk."""
        return {self.root, self.workers.resolve(), self.repos.resolve()}

    @property
    def search_path(self) -> str:
        return self.environ.get("PATH", os.defpath)

    def which(self, program: str) -> str | None:
        return shutil.which(program, path=self.search_path)

    def items_of(self, sensor: str) -> Path:
        """Where a sensor may list all its issues and pull requests, which its reading may have no room for."""
        return self.readings / f"{sensor}.items"

    def expand(self, path: str) -> Path:
        """A path from the settings."""
        return self.home / path[2:] if path == "~" or path.startswith("~/") else Path(path).expanduser()

    def expand_url(self, url_or_path: str) -> str:
        return str(self.expand(url_or_path)) if url_or_path.startswith("~") else url_or_path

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
            "LOOOP_TREE": self.tree or self.mark,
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

    @property
    def is_of_an_older_format(self) -> bool:
        """One that was made by hand, and has yet to run, has nothing to bring up to date."""
        return files.read_from(self.format, 0, 16).strip() == b"1" or (self.state.exists() and not self.format.exists())

    def check_format(self) -> int:
        """Returns its version. A profile with no mark has the first."""
        found = (files.read_text(self.format, 1024) if self.format.exists() else "1") or ""
        if found.strip().isdecimal() and 1 <= int(found) <= FORMAT:
            return int(found)
        if found.strip().isdecimal() and int(found) > FORMAT:
            raise BadInput(f"{self.format}: a newer looop wrote this profile (format {int(found)}); upgrade looop")
        raise BadInput(f"{self.format}: should hold the profile's format version, which is {FORMAT} for this looop")
