"""The actions. Each class is the whole definition: validation, JSON Schema and the line in the prompt come from it.

A class's docstring is shown to the decider.
"""

from typing import Annotated, ClassVar, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from looop.model.errors import BadInput
from looop.model.names import check_branch_name
from looop.model.schedules import Schedule
from looop.model.schema import Body, Line, Name, Strict, validate
from looop.model.text import canonical, clip, did_you_mean, digest, one_line, plain_newlines
from looop.model.world import PLAYBOOK, goal_key, schedule_key, script_key

Permission = Literal["allow", "ask", "deny"]
Reason = Annotated[str, Field(max_length=4_000)] | None


def _without(suffix: str) -> BeforeValidator:
    return BeforeValidator(lambda name: name.removesuffix(suffix) if isinstance(name, str) else name)


GoalId = Annotated[Name, _without(".md")]
WorkerId = Annotated[str, AfterValidator(check_branch_name)]
SensorName = Annotated[Name, _without(".sh")]


class BaseAction(Strict):
    default_permission: ClassVar[Permission] = "allow"
    needs_sandbox: ClassVar[bool] = False
    """Where no sandbox works, such an action asks by default."""

    action: str

    @property
    def subject(self) -> str:
        """What the action is about, in a few words."""
        return ""

    @property
    def headline(self) -> str:
        return one_line(f"{self.action} {self.subject}", 1_000)

    @property
    def fingerprint(self) -> str:
        """Equal for two actions that do the same thing, whatever reason each gives."""
        return digest(canonical(self.model_dump(exclude={"reason"}, exclude_none=True)))


class FileAction(BaseAction):
    """An action that replaces or removes one policy file."""

    @property
    def target(self) -> str:
        """The file's key in the world."""
        return PLAYBOOK

    @property
    def content(self) -> str | None:
        """The file's new text; None when the file goes."""
        return None


def _as_file(text: str) -> str:
    """Text as it reads back from a file."""
    return plain_newlines(text.lstrip("\ufeff"))


class Noop(BaseAction):
    """Do nothing. The right move whenever nothing needs doing."""

    action: Literal["noop"] = "noop"
    reason: Reason = None


class SendNotification(BaseAction):
    """Tell the person something that needs no reply."""

    action: Literal["send_notification"] = "send_notification"
    message: Line

    @property
    def subject(self) -> str:
        return f'"{self.message}"'


class AskHuman(BaseAction):
    """Ask the person a question. Their answer wakes you."""

    action: Literal["ask_human"] = "ask_human"
    question: Line
    options: Annotated[list[Line], Field(max_length=20)] | None = None

    @property
    def subject(self) -> str:
        return f'"{self.question}"'


class GoalAction(FileAction):
    id: GoalId

    @property
    def subject(self) -> str:
        return self.id

    @property
    def target(self) -> str:
        return goal_key(self.id)


class WriteGoal(GoalAction):
    """Create or replace a goal, or a note to yourself. id is a plain file name; body is the whole new text."""

    action: Literal["write_goal"] = "write_goal"
    body: Body

    @property
    def content(self) -> str:
        return _as_file(self.body)


class ArchiveGoal(GoalAction):
    """Put away a goal that is met or dropped."""

    action: Literal["archive_goal"] = "archive_goal"


class RunShell(BaseAction):
    """Run one short shell command in the profile folder. Its output wakes you."""

    default_permission = "ask"

    action: Literal["run_shell"] = "run_shell"
    cmd: Body
    reason: Reason = None

    @property
    def subject(self) -> str:
        return f"`{self.cmd}`"


class WriteSensor(FileAction):
    """Create or replace a script that prints text or one JSON value, such as {"signal": …, "detail": …}, within 8 KiB.
    A new signal wakes you, so keep times and counters in detail."""

    default_permission = "ask"

    action: Literal["write_sensor"] = "write_sensor"
    name: SensorName
    script: Body

    @property
    def subject(self) -> str:
        return self.name

    @property
    def target(self) -> str:
        return script_key(self.name)

    @property
    def content(self) -> str:
        return _as_file(self.script)


class WritePlaybook(FileAction):
    """Replace the PLAYBOOK with body."""

    default_permission = "ask"

    action: Literal["write_playbook"] = "write_playbook"
    body: Body

    @property
    def content(self) -> str:
        return _as_file(self.body)


class ScheduleAction(FileAction):
    name: Name

    @property
    def subject(self) -> str:
        return self.name

    @property
    def target(self) -> str:
        return schedule_key(self.name)


class WriteSchedule(Schedule, ScheduleAction):
    """Be woken with note: once after in_s seconds, every every_s seconds, or by cron in local time. Give one."""

    action: Literal["write_schedule"] = "write_schedule"

    @property
    def subject(self) -> str:
        return f"{self.name}, {self.when}"

    @property
    def content(self) -> str:
        return self.model_dump_json(include=set(Schedule.model_fields), exclude_none=True) + "\n"


class DropSchedule(ScheduleAction):
    """Remove a schedule."""

    action: Literal["drop_schedule"] = "drop_schedule"


class WorkerAction(BaseAction):
    id: WorkerId

    @property
    def subject(self) -> str:
        return self.id


class StartWorker(WorkerAction):
    """Queue a task for an agent with tools. It starts when there is room and money, gets up to three rounds to pass its
    checks, and its end wakes you. prompt is all that it is told. With repo it works on a private checkout and its
    result becomes the branch looop/ID. verify is a shell command that fails now and passes once the work is done. It
    cannot push or post."""

    needs_sandbox = True

    action: Literal["start_worker"] = "start_worker"
    prompt: Body
    repo: Name | None = None
    verify: Body | None = None


class TellWorker(WorkerAction):
    """Send a message to the worker of a task that is not over."""

    action: Literal["tell_worker"] = "tell_worker"
    message: Line

    @property
    def subject(self) -> str:
        return f'{self.id} "{self.message}"'


class KillWorker(WorkerAction):
    """Drop a task, and stop its worker. What it has made is kept."""

    action: Literal["kill_worker"] = "kill_worker"
    reason: Reason = None


class StartLoop(BaseAction):
    """Start a run of one of the person's loops. looop makes, checks and reviews the change; its ruling wakes you."""

    needs_sandbox = True

    action: Literal["start_loop"] = "start_loop"
    name: Name

    @property
    def subject(self) -> str:
        return self.name


AnyAction = (
    Noop
    | SendNotification
    | AskHuman
    | WriteGoal
    | ArchiveGoal
    | WriteSchedule
    | DropSchedule
    | RunShell
    | WriteSensor
    | WritePlaybook
    | StartWorker
    | TellWorker
    | KillWorker
    | StartLoop
)
Action = Annotated[AnyAction, Field(discriminator="action")]

ACTIONS: dict[str, type[AnyAction]] = {kind.model_fields["action"].default: kind for kind in get_args(AnyAction)}


def check_action_name(name: object) -> str:
    if not isinstance(name, str) or name not in ACTIONS:
        hint = did_you_mean(str(name), ACTIONS) or f"; choose from {', '.join(ACTIONS)}"
        raise ValueError(f"{clip(repr(name), 60)} is not an action{hint}")
    return name


def parse_action(fields: dict[str, object], source: str) -> AnyAction:
    try:
        kind = ACTIONS[check_action_name(fields.get("action"))]
    except ValueError as error:
        raise BadInput(f"{source}: action: {error if 'action' in fields else 'is required'}") from None
    return validate(kind, fields, source)
