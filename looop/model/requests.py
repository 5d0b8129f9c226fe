"""What other commands may ask of the one process that writes the state."""

import math
from dataclasses import field
from typing import Literal, Self

from looop.model.actions import Action, StartWorker
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.schedules import Schedule
from looop.model.schema import Name, validate
from looop.model.workers import CheckResult

A_PERSON = "a person"
"""Who a request is from, unless its envelope says more: who that is, or where they were."""
YOUR_AGENT = "your agent, through MCP"


@frozen
class Steer:
    kind: Literal["pause", "resume", "wake"]


@frozen
class Respond:
    kind: Literal["approve", "deny", "answer"]
    ask: str
    text: str = ""


@frozen
class Edit:
    """A person's write to a policy file whose digest was `base` when they made the request."""

    action: Action
    base: str | None
    kind: Literal["edit"] = "edit"


@frozen
class Probe:
    """One small real call to the runner, booked like any other."""

    kind: Literal["probe"] = "probe"


@frozen
class Replay:
    """A recorded world put before a runner again, with `playbook` in place of the one that it had."""

    snapshot: int
    runner: str | None
    playbook: str | None
    kind: Literal["replay"] = "replay"


@frozen
class RecordEdits:
    """A person's edits are to go into the history now."""

    kind: Literal["record"] = "record"


@frozen
class Rollback:
    version: str
    only: bool
    kind: Literal["rollback"] = "rollback"


@frozen
class WorkerRequest:
    """A person's own start, message or kill of a worker."""

    action: Action
    runner: str | None = None
    kind: Literal["direct"] = "direct"


@frozen
class Fleet:
    kind: Literal["restart", "stop-all", "settle", "go-on-landing", "try-a-worker"]
    worker: str = ""


@frozen
class NewTask:
    prompt: str
    id: str | None = None
    """By default it is made from the prompt."""


@frozen
class AddTasks:
    """All of them are added, or none."""

    tasks: list[NewTask]
    repo: str | None = None
    after: list[str] = field(default_factory=list)
    verify: str | None = None
    runner: str | None = None
    budget_usd: float | None = None
    cron: str | None = None
    backlog: str | None = None
    """The file that they were read from."""
    by_agent: bool = False
    """Whether the person's own agent asks, through MCP. Its tasks count as the decider's."""
    kind: Literal["add-tasks"] = "add-tasks"

    def checked(self) -> Self:
        """Raises BadInput for what is wrong with it in any profile."""
        check_budget(self.budget_usd)
        for each in self.tasks[:1]:
            fields = {"id": "task" if each.id is None else each.id, "prompt": each.prompt, "verify": self.verify}
            validate(StartWorker, fields, "task")
        if self.cron is not None:
            validate(Schedule, {"cron": self.cron}, "task")
        return self


def check_budget(budget_usd: float | None) -> float | None:
    if budget_usd is not None and not 0 < budget_usd < math.inf:
        raise BadInput("--budget should be an amount above 0")
    return budget_usd


@frozen
class ChangeTask:
    kind: Literal["revise", "drop", "revert"]
    task: str
    text: str = ""
    budget_usd: float | None = None
    shown: str | None = None
    """The commit that the person had before them, or empty if it had none. Other work is not touched."""


@frozen
class LandTasks:
    """All of them are queued for landing, or none."""

    tasks: list[str]
    shown: dict[str, str] = field(default_factory=dict)
    """By task, the commit that the person had before them. No other lands."""
    kind: Literal["land"] = "land"


@frozen
class AddLoop:
    name: Name
    spec: str
    binding: str
    replace: bool
    kind: Literal["add-loop"] = "add-loop"


@frozen
class LoopRequest:
    kind: Literal["start", "remove", "reset", "accept", "reject"]
    name: str
    """Of a loop; to accept or reject, of a run."""


@frozen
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
    | AddTasks
    | ChangeTask
    | LandTasks
    | AddLoop
    | LoopRequest
    | Tried
)


@frozen
class Reply:
    ok: bool
    message: str
