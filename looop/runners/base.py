"""What every kind of runner provides: a way to start it, and a reader of its output."""

import json
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from looop.model.faults import FaultKind
from looop.model.frozen import frozen
from looop.model.money import Tokens
from looop.model.money import amount as amount
from looop.model.money import tokens_in as tokens_in

if TYPE_CHECKING:
    from looop.model.settings import Runner

Event = dict[str, Any]
Usage = tuple[str | None, Tokens]
"""A model, and the tokens that it used."""

WORKING_FOLDER = "empty"


@frozen
class Question:
    """One question to a model that has no tools. The answer is a JSON object that fits `schema`."""

    system: str
    prompt: str
    schema: dict[str, Any]
    role: str = "decide"

    @property
    def text(self) -> str:
        return f"{self.system}\n\n{self.prompt}"


@frozen
class Launch:
    """What a kind is told in order to start a runner."""

    runner: "Runner"
    allowance_usd: float
    folder: Path
    """Where the invocation's files will be. A decider starts in `WORKING_FOLDER` below it."""

    def command(self, *args: str) -> list[str]:
        return [self.runner.program or self.runner.kind, *args, *self.runner.args]

    def model(self, flag: str, default: str | None = None) -> list[str]:
        model = self.runner.model or default
        return [flag, model] if model else []


@frozen
class Workplace:
    confined: bool
    """Whether looop's sandbox is around it. If not, the CLI's own is switched on, where it has one."""
    writable: list[str]
    """Folders that it must be able to write besides its working folder."""


@frozen
class Invocation:
    argv: list[str]
    stdin: str = ""
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)


@frozen
class Error:
    """An error as the runner itself reports it. Nothing that the model says ever becomes one."""

    message: str
    status: int | None = None
    kind: FaultKind | None = None
    resets_at: float | None = None


CUT_OFF = Error("the answer was cut off at the output limit", kind="bad_answer")


class Stream:
    """Reads one run's output line by line, and holds what is known so far."""

    def __init__(self, model: str | None = None) -> None:
        self.model = model
        self.session: str | None = None
        self.answer: str | None = None
        self.error: Error | None = None
        self.finished = False

        self.reported_usd: float | None = None
        self.price_is_a_guess = False
        self.unpriced: dict[str, Usage] = {}
        """Usage that the runner has put no price on, with its model, for each response or total."""
        self.unmetered = 0
        """Responses that were seen, but whose usage was not."""
        self.last_response: tuple[float, Usage] = (0.0, (model, Tokens()))
        """The reported price, or else 0, and the usage of the last finished response."""
        self.say: Callable[[str], None] = lambda _line: None
        """Takes what the agent says and does, as a person would read it."""

    def feed(self, line: bytes) -> None:
        """Lines that are not events of the expected shape are passed over; a missing result shows at the end."""
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
            self.on_event(json.loads(line))

    def on_event(self, event: Event) -> None:
        """Takes one event of this kind's format."""

    def say_tool(self, name: str, given: object) -> None:
        if isinstance(given, dict):
            given = next((given[key] for key in ("command", "file_path", "filePath", "path") if key in given), given)
        self.say(f"$ {given}" if name.lower() in ("bash", "run_shell_command") else f"> {name} {given}")

    def say_result(self, output: object) -> None:
        if isinstance(output, list):
            output = "\n".join(block.get("text", "") for block in output)
        lines = str(output or "").splitlines()
        shown = lines if len(lines) <= 9 else [*lines[:3], f"… {len(lines) - 8} lines …", *lines[-5:]]
        for line in shown:
            self.say(f"    {line[:200]}")

    def add_response(self, usd: object, model: str | None, tokens: Tokens) -> None:
        """Counts one finished response. A price of zero beside real tokens means that the runner has no price."""
        self.last_response = (amount(usd), (model, tokens))
        if amount(usd):
            self.reported_usd = (self.reported_usd or 0) + amount(usd)
        elif tokens:
            self.unpriced[f"response {len(self.unpriced)}"] = (model, tokens)


@frozen
class KeyCommand:
    """A command of the person's that prints an API key. It runs outside the sandbox."""

    command: str


@frozen
class Home:
    """Where a CLI keeps its login and conversations. A confined worker gets a folder of its own in that place."""

    folder: str
    """Below the user's home."""
    login: str
    variable: str | None = None
    """Names another place for `folder`."""
    settings: dict[str, tuple[str, ...] | None] = field(default_factory=dict)
    """The user's JSON files that a worker gets a copy of, relative to `folder`, with the keys to copy; None for all.

    Those whose names differ only in their ending are merged into one copy, and a later one wins.
    """
    variables_of: Callable[[Path, Path], dict[str, "str | KeyCommand"]] = lambda _folder, _home: {}
    """What the CLI would take from its own settings, and a confined worker has to be given."""


@frozen
class Kind:
    stream: type[Stream]
    ask: Callable[[Launch, Question], Invocation]
    work: Callable[[Launch, Workplace], Invocation] | None = None
    resume: Callable[[str], list[str]] | None = None
    """The arguments that go on with a conversation."""
    escape: Callable[[str], str] = str
    """Makes a prompt mere text."""
    home: Home | None = None
    providers: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    """Variables that only say where the CLI keeps its login, and so are passed on unasked."""
    stop_signal: signal.Signals = signal.SIGTERM


def each(flag: str, *values: str) -> list[str]:
    return [word for value in values for word in (flag, value)]
