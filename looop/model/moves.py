"""A move is a decision on its way to being carried out, with all that is needed to record it after a crash."""

import shlex
from dataclasses import field
from typing import Literal

from looop.model.actions import AnyAction, FileAction, RunShell
from looop.model.asks import Ask
from looop.model.decision import Decision
from looop.model.frozen import frozen
from looop.model.provenance import Provenance
from looop.model.seals import Seal
from looop.model.text import canonical, digest


@frozen
class ByRunner:
    runner: str
    situation: str
    """The hash that backoff compares."""
    seen: dict[str, str]
    signals: dict[str, str]
    causes: tuple[str, ...]
    notes: tuple[str, ...]
    """The ids of the notes that were shown."""
    attended: tuple[str, ...] = ()
    cost_usd: float = 0.0
    by: Literal["runner"] = "runner"


@frozen
class ByRule:
    rule: str
    sensor: str
    signal: str
    """The digest of the signal that the rule matched."""
    tried: dict[str, str]
    by: Literal["rule"] = "rule"

    @property
    def cause(self) -> str:
        return f"rule:{self.rule}"


@frozen
class ByApproval:
    ask: str
    of_a_rule: bool = False
    """Whether a rule proposed the action, so that a person wrote it."""
    by: Literal["approval"] = "approval"


@frozen
class Move:
    id: str
    decision: Decision
    origin: ByRunner | ByRule | ByApproval
    env: dict[str, str] = field(default_factory=dict)
    base: str | None = None
    """The digest of the file that the action replaces, as its author saw it."""
    objection: str = ""
    """A reason, known when the move was made, why it must not be carried out."""
    defect: str = ""
    """Why a rule could not make its action from the reading."""
    repeats: bool = False
    """Whether a rule's command was interrupted before, with the same values."""
    seal: Seal | None = None

    @property
    def cost_usd(self) -> float:
        return self.origin.cost_usd if isinstance(self.origin, ByRunner) else 0.0

    @property
    def is_a_rules(self) -> bool:
        """Whether a person wrote it, as a rule."""
        return isinstance(self.origin, ByRule) or (isinstance(self.origin, ByApproval) and self.origin.of_a_rule)

    @property
    def action(self) -> AnyAction:
        return self.decision.action

    @property
    def fingerprint(self) -> str:
        return digest(canonical([self.action.fingerprint, self.env]))

    @property
    def assignments(self) -> str:
        return " ".join(f"{name}={shlex.quote(value)}" for name, value in self.env.items())

    @property
    def spelled_out(self) -> AnyAction:
        """The action, as a command that sets its own variables if it has any."""
        if isinstance(action := self.action, RunShell) and self.env:
            return action.model_copy(update={"cmd": f"export {self.assignments}\n{action.cmd}"})
        return action

    @property
    def writes(self) -> dict[str, str | None]:
        """The new digest of each policy file that the action changes; None for one that it removes."""
        if not isinstance(action := self.action, FileAction):
            return {}
        return {action.target: None if action.content is None else digest(action.content)}


@frozen
class Proposal:
    move: Move
    account: Provenance


@frozen
class Result:
    """How a move ended. `unknown` means that the pulse died between the intent and the record."""

    kind: Literal["acted", "parked", "refused", "failed", "unknown"]
    detail: str = ""
    output: str | None = None
    """What a command printed."""
    ask: Ask | None = None
    """The ask that the move opens."""
