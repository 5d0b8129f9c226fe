"""What other commands may ask of the one process that writes the state."""

from dataclasses import dataclass
from typing import Literal

from looop.model.actions import Action
from looop.model.schema import Name
from looop.model.workers import CheckResult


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


@dataclass(frozen=True)
class Replay:
    """A recorded world put before a runner again, with `playbook` in place of the one that it had."""

    snapshot: int
    runner: str | None
    playbook: str | None
    kind: Literal["replay"] = "replay"


@dataclass(frozen=True)
class RecordEdits:
    """A person's edits are to go into the history now."""

    kind: Literal["record"] = "record"


@dataclass(frozen=True)
class Rollback:
    version: str
    only: bool
    kind: Literal["rollback"] = "rollback"


@dataclass(frozen=True)
class WorkerRequest:
    """A person's own start, message or kill of a worker."""

    action: Action
    runner: str | None = None
    kind: Literal["direct"] = "direct"


@dataclass(frozen=True)
class Fleet:
    kind: Literal["restart", "stop-all"]
    worker: str = ""


@dataclass(frozen=True)
class AddLoop:
    name: Name
    spec: str
    binding: str
    replace: bool
    kind: Literal["add-loop"] = "add-loop"


@dataclass(frozen=True)
class LoopRequest:
    kind: Literal["start", "remove", "reset", "accept", "reject"]
    name: str
    """Of a loop; to accept or reject, of a run."""


@dataclass(frozen=True)
class Tried:
    """How a loop's checks ended on a commit that a person named as `good`, or as bad."""

    name: str
    version: str
    commit: str
    good: bool
    results: list[CheckResult]
    kind: Literal["tried"] = "tried"


Request = (
    Steer
    | Respond
    | Edit
    | Probe
    | Replay
    | RecordEdits
    | Rollback
    | WorkerRequest
    | Fleet
    | AddLoop
    | LoopRequest
    | Tried
)


@dataclass(frozen=True)
class Reply:
    ok: bool
    message: str
