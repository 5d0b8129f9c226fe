"""One call to a runner, from its allowance to its ledger row. However the call ends, it is booked exactly once."""

import math
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from looop.gateway.dialing import can_dial
from looop.gateway.models import Models
from looop.gateway.network import Network
from looop.gateway.proxy import Gateway
from looop.host import files, process
from looop.model.errors import BadInput
from looop.model.faults import Fault
from looop.model.frozen import frozen
from looop.model.money import Allowance, Cost
from looop.model.settings import AGENT_KINDS, Runner, Settings
from looop.runners.base import WORKING_FOLDER, Launch, Question
from looop.runners.environment import find_program, runner_env
from looop.runners.failures import fault_of
from looop.runners.kinds import KINDS
from looop.runners.logins import Login
from looop.runners.meter import Meter
from looop.runners.wire import Tally, models_for
from looop.store import allowances, call_files
from looop.store.profile import Profile
from looop.store.writer import Writer

MAX_OUTPUT_BYTES = 64 * 1024 * 1024
KEPT_OUTPUT_BYTES = 128 * 1024
WAIT_AFTER_RESULT_S = 2.0


@frozen
class Call:
    id: str
    kind: str
    """What the ledger calls it."""
    runner_name: str
    question: Question
    limit_usd: float | None = None
    """By default, `max_tick_usd`."""


@frozen
class Answer:
    text: str | None
    fault: Fault | None
    cost: Cost
    model: str | None = None

    @property
    def usable(self) -> bool:
        """A runner that was stopped for time or money may already have answered in full."""
        return self.fault is None or self.fault.kind in ("allowance", "timeout")


def call(writer: Writer, settings: Settings, asked: Call, should_stop: Callable[[], bool]) -> Answer:
    """The caller has checked that the day has money left."""
    profile, runner = writer.profile, settings.runner_named(asked.runner_name)
    assert runner is not None
    if runner.kind in AGENT_KINDS and not find_program(profile, runner):
        return Answer(None, Fault("crashed", f"{runner.program or runner.kind} was not found on PATH"), Cost())
    limit_usd = settings.max_tick_usd if asked.limit_usd is None else asked.limit_usd
    allowance_usd = allowances.budget(profile, writer.ledger, settings).allowance_usd(limit_usd)
    stream = KINDS[runner.stream or runner.kind].stream(runner.model)
    is_plain_command = runner.kind == "command" and not runner.stream
    meter = Meter(stream, runner.flat_usd, None if is_plain_command else len(asked.question.text))
    job = _prepare(profile, Launch(runner, allowance_usd, profile.scratch), asked, settings.tick_timeout)
    tally = Tally(meter, _models_of(profile, settings, runner, job))
    tally.allow(allowance_usd)
    watch = _Watch(profile, Allowance(asked.id, asked.kind, asked.runner_name, allowance_usd, meter.if_lost_usd), tally)
    fault = None
    try:
        with _through_the_gateway(profile, tally.models) as variables:
            job = replace(job, env={**job.env, **variables})
            ended = process.run(job, lambda: watch.verdict() or ("stopped" if should_stop() else None), stream.feed)
        fault = tally.fault(fault_of(stream, ended, profile.clock()), time.time())
    finally:
        cost = tally.in_the_end(fault)
        writer.stage(
            state=writer.state.seeing_quota(asked.runner_name, tally.quota, settings.keep_quota, profile.clock())
        )
        writer.commit(*allowances.booking(profile, watch.allowance, cost, model=tally.model))
    call_files.file_away(profile, asked.id, "output.txt", ended.stdout.decode(errors="replace"))
    call_files.file_away(profile, asked.id, "stderr.txt", ended.stderr.decode(errors="replace"))
    call_files.prune(profile, asked.id)
    fault = fault and replace(fault, detail=profile.secrets.mask(fault.detail))
    return Answer(stream.answer, fault, cost, tally.model)


def _models_of(profile: Profile, settings: Settings, runner: Runner, job: process.Command) -> Models | None:
    """A call has no tools, so it keeps its real key. The gateway counts it, and refreshes its login."""
    if runner.kind not in AGENT_KINDS or not can_dial(profile.environ):
        return None
    try:
        login = Login(profile, runner.kind, runner.model, runner.args, job.env)
    except BadInput:  # The CLI will say what is wrong with its own files.
        return None
    rates, keep = runner.usd_per_million, settings.keep_quota
    models = models_for(login, runner.flat_usd, rates, keep, is_confined=False, log=lambda _: None)
    return replace(models, offers_tools=False)


@contextmanager
def _through_the_gateway(profile: Profile, models: Models | None) -> Iterator[dict[str, str]]:
    if not models:
        yield {}
        return
    with Gateway(Network(models=models), profile.environ, on_this_loopback=True) as gateway:
        yield gateway.variables


def _prepare(profile: Profile, launch: Launch, asked: Call, timeout_s: float) -> process.Command:
    """A built-in kind runs in an empty folder, so that it finds no project files."""
    runner: Runner = launch.runner
    kind = KINDS[runner.kind]
    invocation = kind.ask(launch, asked.question)
    call_files.file_away(profile, asked.id, "prompt.md", asked.question.text)
    cwd = profile.root
    if runner.kind != "command":
        shutil.rmtree(launch.folder, ignore_errors=True)
        cwd = launch.folder / WORKING_FOLDER
        cwd.mkdir(mode=0o700, parents=True)
        for name, text in invocation.files.items():
            files.write(launch.folder / name, text, sync=False)
    program = find_program(profile, runner) if runner.kind in AGENT_KINDS else None
    return process.Command(
        [program or invocation.argv[0], *invocation.argv[1:]],
        cwd,
        invocation.env | runner_env(profile, runner, asked.question.role),
        timeout_s,
        kind.escape(invocation.stdin),
        keep_bytes=KEPT_OUTPUT_BYTES,
        max_stdout_bytes=MAX_OUTPUT_BYTES,
        max_stderr_bytes=MAX_OUTPUT_BYTES,
        stop_signal=kind.stop_signal,
    )


class _Watch:
    """Holds a running call to its allowance, and keeps its spend on disk in case this process dies."""

    def __init__(self, profile: Profile, allowance: Allowance, tally: Tally) -> None:
        self._profile, self._tally, self.allowance = profile, tally, allowance
        self._spent_usd, self._finished_at = 0.0, math.inf
        allowances.keep(profile, allowance)

    def verdict(self) -> process.Stop | None:
        if self._tally.meter.stream.finished:
            self._finished_at = min(self._finished_at, time.monotonic())
        if self._tally.is_past(self.allowance.usd):
            return "allowance"
        if (spent_usd := self._tally.so_far().usd) != self._spent_usd:
            self._spent_usd = spent_usd
            self.allowance = replace(self.allowance, if_lost_usd=self._tally.if_lost_usd)
            allowances.keep(self._profile, self.allowance)
        return "finished" if time.monotonic() > self._finished_at + WAIT_AFTER_RESULT_S else None
