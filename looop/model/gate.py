"""The gate: whether a move runs, waits for a person, or is refused."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Literal

from looop.model import fixes
from looop.model.actions import AskHuman, RunShell
from looop.model.asks import Ask
from looop.model.frozen import frozen
from looop.model.moves import ByApproval, ByRunner, Move
from looop.model.settings import Settings
from looop.model.state import State
from looop.model.text import printable

MAX_OPEN_ASKS = 100

_SHELL_SYNTAX = re.compile(r"[\n;&|<>()$`\\*?\[\]{}~!#]")


@frozen
class Clearance:
    kind: Literal["run", "park", "refuse", "drop"]
    """A decision that arrives while looop is paused is dropped."""
    why: str = ""

    @property
    def in_words(self) -> str:
        words = {"run": "let it run", "park": "parked it for approval", "refuse": "refused it", "drop": "dropped it"}
        return f"the gate {words[self.kind]}" + (f": {self.why}" if self.why else "")


def gate(move: Move, settings: Settings, state: State, asks: Sequence[Ask], *, confined: bool) -> Clearance:
    action = move.action
    if settings.permission(action.action) == "deny":
        key = f"permissions.{action.action}"
        return Clearance("refuse", f"{key} is deny; {fixes.to_set(key, 'ask')} asks you instead")
    if move.objection:
        return Clearance("refuse", move.objection)
    clearance = _run_or_park(move, settings, state, confined=confined)
    if action.fingerprint in state.denied and (clearance.kind == "park" or isinstance(move.origin, ByRunner)):
        return Clearance("refuse", "a person denied this, and the policy has not changed since")
    if clearance.kind == "park" or isinstance(action, AskHuman):
        if twin := next((ask for ask in asks if ask.request == _request(move)), None):
            return Clearance("refuse", f"the same request is already waiting as ask {twin.id}")
        if len(asks) >= MAX_OPEN_ASKS:
            return Clearance("refuse", f"{MAX_OPEN_ASKS} asks are already waiting")
    return clearance


def _request(move: Move) -> tuple[str, str | None]:
    return move.action.fingerprint, move.base


def _run_or_park(move: Move, settings: Settings, state: State, *, confined: bool) -> Clearance:
    action, by_decider = move.action, isinstance(move.origin, ByRunner)
    if isinstance(move.origin, ByApproval) or isinstance(action, AskHuman):  # Parking a question would ask twice.
        return Clearance("run")
    if action.needs_sandbox and not confined and settings.permission(action.action, confined=False) == "ask":
        return Clearance("park", "no sandbox works here, so the worker would not be confined by looop")
    if move.repeats or (by_decider and action.fingerprint in state.in_doubt):
        return Clearance("park", "this command was interrupted before, and may already have run")
    listed = isinstance(action, RunShell) and is_listed(action.cmd, settings.allow_commands)
    return Clearance("run" if not by_decider or listed or settings.permission(action.action) == "allow" else "park")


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
