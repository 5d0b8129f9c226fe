"""The gate: whether a move runs, waits for a person, or is refused."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from looop.model.actions import AskHuman, RunShell
from looop.model.asks import Ask
from looop.model.moves import ByApproval, ByRunner, Move
from looop.model.settings import Settings
from looop.model.state import State
from looop.model.text import printable

MAX_OPEN_ASKS = 100

_SHELL_SYNTAX = re.compile(r"[\n;&|<>()$`\\*?\[\]{}~!#]")


@dataclass(frozen=True)
class Clearance:
    kind: Literal["run", "park", "refuse", "drop"]
    """A decision that arrives while looop is paused is dropped."""
    why: str = ""

    @property
    def in_words(self) -> str:
        words = {"run": "let it run", "park": "parked it for approval", "refuse": "refused it", "drop": "dropped it"}
        return f"the gate {words[self.kind]}" + (f": {self.why}" if self.why else "")


_INTERRUPTED = Clearance("park", "this command was interrupted before, and may already have run")


def gate(move: Move, settings: Settings, state: State, asks: Sequence[Ask], *, confined: bool) -> Clearance:
    action = move.action
    if settings.permission(action.action) == "deny":
        return Clearance("refuse", f"permissions.{action.action} is deny")
    if move.objection:
        return Clearance("refuse", move.objection)
    unconfined = action.needs_sandbox and not confined and settings.permission(action.action, confined=False) == "ask"
    clearance = _for_decider(move, settings, state) if isinstance(move.origin, ByRunner) else Clearance("run")
    if move.repeats:
        clearance = _INTERRUPTED
    if unconfined and clearance.kind != "refuse" and not isinstance(move.origin, ByApproval):
        clearance = Clearance("park", "no sandbox works here, so the worker would not be confined by looop")
    if isinstance(action, AskHuman) and clearance.kind != "refuse":
        clearance = Clearance("run")  # Parking a question would only ask twice.
    if clearance.kind == "park" or isinstance(action, AskHuman):
        if twin := next((ask for ask in asks if (ask.action.fingerprint, ask.base) == _request(move)), None):
            return Clearance("refuse", f"the same request is already waiting as ask {twin.id}")
        if len(asks) >= MAX_OPEN_ASKS:
            return Clearance("refuse", f"{MAX_OPEN_ASKS} asks are already waiting")
    return clearance


def _request(move: Move) -> tuple[str, str | None]:
    return move.action.fingerprint, move.base


def _for_decider(move: Move, settings: Settings, state: State) -> Clearance:
    action = move.action
    if action.fingerprint in state.denied:
        return Clearance("refuse", "a person denied this, and the policy has not changed since")
    if action.fingerprint in state.in_doubt:
        return _INTERRUPTED
    listed = isinstance(action, RunShell) and is_listed(action.cmd, settings.allow_commands)
    return Clearance("run" if listed or settings.permission(action.action) == "allow" else "park")


def is_listed(cmd: str, allow_commands: Iterable[str]) -> bool:
    """Whether `cmd` is plain words that equal an entry's, or begin with those of an entry ending in " *"."""
    if _SHELL_SYNTAX.search(cmd.strip(" \n")) or printable(cmd) != cmd:
        return False
    try:
        words = shlex.split(cmd)
    except ValueError:
        return False
    for entry in allow_commands:
        wanted = shlex.split(entry.removesuffix(" *"))
        if words == wanted or (entry.endswith(" *") and words[: len(wanted)] == wanted):
            return True
    return False
