"""What other commands may ask of the one process that writes the state."""

from dataclasses import dataclass
from typing import Literal

from looop.model.actions import Action


@dataclass(frozen=True)
class Steer:
    kind: Literal["pause", "resume", "wake"]


@dataclass(frozen=True)
class Respond:
    kind: Literal["approve", "deny", "answer"]
    ask: str
    text: str = ""


@dataclass(frozen=True)
class Edit:
    """A person's write to a policy file whose digest was `base` when they made the request."""

    action: Action
    base: str | None
    kind: Literal["edit"] = "edit"


@dataclass(frozen=True)
class Probe:
    """One small real call to the runner, booked like any other."""

    kind: Literal["probe"] = "probe"


Request = Steer | Respond | Edit | Probe


@dataclass(frozen=True)
class Reply:
    ok: bool
    message: str
