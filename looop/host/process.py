"""The one way to run a child process: with a deadline, a cap on its output, and its whole tree ended afterwards.

Deadlines use the monotonic clock, which neither steps nor runs while the machine sleeps.
"""

import itertools
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from looop.host import trees
from looop.model.errors import cause_of
from looop.model.frozen import frozen

Stop = Literal["timeout", "overflow", "allowance", "limit", "stopped", "finished"]

CANNOT_START = 127
AT_A_LIMIT = "stopped at a limit"
POLL_S = 0.05
GRACE_S = 1.5
LINGER_S = 1.0
MAX_LINE_BYTES = 1024 * 1024
MAX_LINES = 100_000
"""For output that has a cap and is read line by line."""

_serial = itertools.count(1)


@frozen
class Command:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    timeout_s: float
    stdin: str | bytes = ""
    keep_bytes: int = 64 * 1024
    """Of longer output, the start and the end are kept."""
    max_stdout_bytes: int | None = None
    max_stderr_bytes: int | None = None
    merge_stderr: bool = False
    stop_signal: signal.Signals = signal.SIGTERM
    pass_fds: tuple[int, ...] = ()
    sweep: bool = True
    """Whether to search for escaped descendants even after a clean exit, which costs a look at every process."""
    on_start: Callable[[int], None] = lambda _: None
    """Is told the child's pid."""


@frozen
class Exit:
    code: int
    stopped: Stop | None
    stdout: bytes
    stderr: bytes
    excess: str = ""
    """If it was stopped at a limit: which, and how that is raised."""

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.stopped

    @property
    def in_words(self) -> str:
        if self.excess:
            return f"{AT_A_LIMIT}: {self.excess}"
        if self.stopped:
            return {"timeout": "timed out", "overflow": "printed too much"}.get(self.stopped, "stopped")
        return f"exit {self.code}" if self.code >= 0 else f"killed by signal {-self.code}"


@dataclass
class _Output:
    keep_bytes: int
    max_bytes: int | None
    on_line: Callable[[bytes], None] | None = None
    total: int = 0
    lines: int = 0
    kept: bytearray = field(default_factory=bytearray)
    line: bytearray = field(default_factory=bytearray)

    def add(self, chunk: bytes) -> None:
        """Takes the next chunk; an empty one marks the end."""
        self.total += len(chunk)
        self.kept += chunk
        if len(self.kept) > self.keep_bytes:
            del self.kept[self.keep_bytes // 4 : len(self.kept) - self.keep_bytes * 3 // 4]
        if self.on_line is None:
            return
        *ends, rest = chunk.split(b"\n") if chunk else (b"", b"")
        self.lines += len(ends)
        for end in ends:
            line, self.line = self.line + end, bytearray()
            if line:
                self.on_line(bytes(line))
        if len(self.line) < MAX_LINE_BYTES:
            self.line += rest

    @property
    def overflowed(self) -> bool:
        return self.max_bytes is not None and (self.total > self.max_bytes or self.lines > MAX_LINES)

    def value(self) -> bytes:
        if self.total <= self.keep_bytes:
            return bytes(self.kept)
        return bytes(self.kept[: self.keep_bytes // 4] + b"\n[... cut ...]\n" + self.kept[self.keep_bytes // 4 :])


class _Pipes:
    """A child's pipes that have yet to end."""

    def __init__(self) -> None:
        self._poll = select.poll()
        self.open: dict[int, _Output] = {}

    def add(self, descriptor: int, output: _Output) -> None:
        self._poll.register(descriptor, select.POLLIN)
        self.open[descriptor] = output

    def read(self, timeout_s: float) -> bool:
        """Returns whether any had news in time."""
        ready = self._poll.poll(1_000 * timeout_s)
        for descriptor, _ in ready:
            chunk = os.read(descriptor, 65_536)
            self.open[descriptor].add(chunk)
            if not chunk:
                self._poll.unregister(descriptor)
                del self.open[descriptor]
        return bool(ready)


def run(
    command: Command,
    should_stop: Callable[[], Stop | None] = lambda: None,
    on_line: Callable[[bytes], None] | None = None,
    on_error_line: Callable[[bytes], None] | None = None,
) -> Exit:
    """Runs `command` to its end. `should_stop` is asked after each read, and at least twenty times a second."""
    mark = f"{command.env.get(trees.MARK, '')}/{os.getpid()}/{next(_serial)}"
    stdout = _Output(command.keep_bytes, command.max_stdout_bytes, on_line)
    stderr = _Output(command.keep_bytes, command.max_stderr_bytes, on_error_line)
    stopped: Stop | None = "stopped"
    try:
        child = _start(command, mark)
    except (OSError, ValueError) as error:
        return Exit(CANNOT_START, None, b"", f"cannot start: {cause_of(error)}".encode(errors="replace"))
    pipes = _Pipes()
    with child:
        try:
            command.on_start(child.pid)
            for pipe, output in ((child.stdout, stdout), (child.stderr, stderr)):
                if pipe:
                    pipes.add(pipe.fileno(), output)
            stopped = _follow(command, child, pipes, lambda: _overflow(stdout, stderr) or should_stop())
        finally:
            _end_tree(command, child, pipes, mark, stopped)
    return Exit(child.returncode, stopped or _overflow(stdout, stderr), stdout.value(), stderr.value())


def detach(argv: Sequence[str], env: Mapping[str, str], log: Path, keep: Sequence[int] = ()) -> subprocess.Popen[bytes]:
    """Starts a process that is meant to outlive this one, and so belongs to no tree. It inherits the files `keep`."""
    with open(log, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as output:
        child = subprocess.Popen(
            argv,
            cwd="/",
            env={name: value for name, value in env.items() if name != trees.MARK},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            pass_fds=keep,
        )
    threading.Thread(target=child.wait, daemon=True).start()  # Leaves no zombie.
    return child


def python(module: str, *args: str) -> list[str]:
    """The command that runs one of looop's own modules, whatever is in the working folder."""
    return [sys.executable, "-P", "-X", "utf8", "-m", module, *args]


def _start(command: Command, mark: str) -> subprocess.Popen[bytes]:
    with _file_of(command.stdin) if command.stdin else nullcontext(subprocess.DEVNULL) as stdin:
        return subprocess.Popen(
            command.argv,
            bufsize=0,
            cwd=command.cwd,
            env={**command.env, trees.MARK: mark},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if command.merge_stderr else subprocess.PIPE,
            start_new_session=True,
            pass_fds=command.pass_fds,
        )


@contextmanager
def _file_of(text: str | bytes) -> Iterator[int]:
    with tempfile.TemporaryFile() as file:
        file.write(text if isinstance(text, bytes) else text.encode(errors="surrogateescape"))
        file.seek(0)
        yield file.fileno()


def _overflow(stdout: _Output, stderr: _Output) -> Stop | None:
    return "overflow" if stdout.overflowed or stderr.overflowed else None


def _follow(
    command: Command,
    child: subprocess.Popen[bytes],
    pipes: _Pipes,
    should_stop: Callable[[], Stop | None],
) -> Stop | None:
    """Reads until the child is done or must be stopped. What it leaves holding its pipes gets only a moment more."""
    deadline, pause_s = time.monotonic() + command.timeout_s, 0.0001
    while pipes.open or child.poll() is None:
        if pipes.open:
            pipes.read(POLL_S)
        else:
            time.sleep(pause_s)
            pause_s = min(pause_s * 2, POLL_S)
        if reason := should_stop():
            return reason
        if child.poll() is not None:
            deadline = min(deadline, time.monotonic() + LINGER_S)
        if time.monotonic() > deadline:
            return "timeout" if child.returncode is None else None
    return None


def _end_tree(command: Command, child: subprocess.Popen[bytes], pipes: _Pipes, mark: str, stopped: Stop | None) -> None:
    """A child that is over its money or any limit but time is killed at once; any other may first clean up."""
    unclean = bool(stopped or pipes.open)
    family = []
    try:
        if child.poll() is None:
            trees.send_to_group(child.pid, signal.SIGSTOP)
            family = trees.descendants(child.pid)
            if stopped not in ("allowance", "overflow", "limit"):
                trees.send_to_group(child.pid, command.stop_signal)
                trees.send_to_group(child.pid, signal.SIGCONT)
                deadline = time.monotonic() + GRACE_S
                while child.poll() is None and time.monotonic() < deadline:
                    pipes.read(0.01)
    finally:
        trees.send_to_group(child.pid, signal.SIGKILL)
        trees.send(family, signal.SIGKILL)
        child.wait()
        if command.sweep or unclean:
            trees.end_marked(mark, trees.Identity.of(os.getpid()))
    deadline = time.monotonic() + LINGER_S
    while pipes.open and time.monotonic() < deadline and pipes.read(POLL_S):
        pass
