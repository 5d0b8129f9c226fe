"""The writer's side of starting a turn: room, money, the job, and then a detached supervisor."""

import math
import os
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

from looop.host import bubblewrap, files, process
from looop.model import guards
from looop.model.actions import StartWorker
from looop.model.errors import BadInput, NoRoom, OverBudget, Refused
from looop.model.hosts import base_urls_in
from looop.model.money import Allowance
from looop.model.schema import did_you_mean
from looop.model.settings import AGENT_KINDS, Runner, Settings
from looop.model.text import one_line, usd
from looop.model.workers import Agent, Check, Grants, Job, Worker
from looop.runners.base import Launch, Workplace
from looop.runners.environment import find_program, runner_env, search_path
from looop.runners.kinds import KINDS, model_hosts
from looop.store import allowances, asks, commits, fleet
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.store.writer import Writer
from looop.workers import claims
from looop.workers.brief import brief

PAST = ".past"

_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|ruby|perl")


def start(
    writer: Writer, settings: Settings, action: StartWorker, run: str, *, by_person: bool, runner: str | None = None
) -> str:
    """Raises Refused if it cannot start now. Starting the same `run` again does nothing."""
    profile = writer.profile
    folder = WorkerFolder.of(profile, action.id)
    earlier = writer.load(Worker, folder.record)
    if earlier and earlier.run == run:
        return f"{action.id} was already started"
    if earlier and earlier.of_a_loop:
        raise Refused(f"worker {action.id} belongs to a loop")
    if (earlier and not earlier.is_over) or action.id in fleet.running_ids(profile):
        raise Refused(f"worker {action.id} is still {earlier.state if earlier else 'running'}")
    name, prompt = runner or settings.worker_runner_name, profile.secrets.mask(action.prompt)
    worker = Worker(action.id, run, prompt, name, action.repo, action.verify, by_person, profile.clock(), turns=1)
    if not by_person and (seen := [note.promotion.generation for note in writer.state.notes if note.promotion]):
        worker = replace(worker, generation=max(seen) + 1)
    allowance, job = _plan(writer, settings, worker, "")
    if folder.root.exists():
        _retire(writer, folder)
    _launch(writer, worker, allowance, job)
    return f"started on {name} with {usd(allowance.usd)}" + ("" if job.confined else ", outside looop's sandbox")


def next_turn(writer: Writer, settings: Settings, worker: Worker, reply: str, *changes: commits.Change) -> None:
    """With a `reply`, its conversation goes on. `changes` are committed with the turn."""
    allowance, job = _plan(writer, settings, worker, reply)
    folder = WorkerFolder.of(writer.profile, worker.id)
    if not job.confined and folder.job.exists() and folder.read_job().confined:
        raise Refused(f"worker {worker.id} began in the sandbox, which no longer works; see `looop doctor`")
    _launch(writer, worker, allowance, job, *changes)


def _plan(writer: Writer, settings: Settings, worker: Worker, reply: str) -> tuple[Allowance, Job]:
    if len(fleet.running_ids(writer.profile)) >= settings.max_workers:
        raise NoRoom(f"the fleet is full: max_workers is {settings.max_workers}")
    granted = 0.0 if worker.inspection else _allowance_usd(writer, settings, worker)
    job = job_for(writer.profile, settings, worker, reply, granted)
    return Allowance(worker.turn, "worker", worker.runner, granted, granted, worker.id), job


def _allowance_usd(writer: Writer, settings: Settings, worker: Worker) -> float:
    profile, name = writer.profile, worker.runner
    if not settings.can_work(name):
        raise Refused(f"runner {name} cannot be a worker; set worker_runner to an agent CLI or a 'worker' command")
    if held := guards.usage_limit(writer.state, name, profile.clock()):
        raise Refused(held.detail)
    decider_is_paid = allowances.budget_for(profile, writer.ledger, settings, settings.runner)
    for_decider = settings.max_tick_usd if decider_is_paid else 0
    spare = max(allowances.budget(profile, writer.ledger, settings).left_usd - for_decider, 0)
    limit = min(settings.max_worker_usd, math.inf if worker.limit_usd is None else worker.limit_usd - worker.booked_usd)
    granted = round(max(min(limit, spare), 0), 8)
    if allowances.budget_for(profile, writer.ledger, settings, name) and not 0 < granted >= limit / 4:
        kept = f", after {usd(for_decider)} for the decider," if for_decider else ""
        needed = f"a quarter of max_worker_usd ({usd(limit)})"
        raise OverBudget(f"today's budget has{kept} {usd(spare)} left, and a worker needs {needed}")
    return granted


def job_for(profile: Profile, settings: Settings, worker: Worker, reply: str, granted_usd: float) -> Job:
    repo, inspection = settings.repos.get(worker.repo or ""), worker.inspection
    if worker.repo and not repo:
        raise Refused(f"there is no repo {worker.repo!r} in the settings{did_you_mean(worker.repo, settings.repos)}")
    if repo and not profile.expand(repo.path).is_dir():
        raise Refused(f"repos.{worker.repo}: there is no folder {repo.path}")
    checks = [Check(repo.verify, by_person=True)] if repo and repo.verify and not worker.of_a_loop else []
    if worker.verify_cmd and not (repo and repo.verify == worker.verify_cmd):
        checks.append(Check(worker.verify_cmd, worker.by_person))
    runner, confined = None if inspection else settings.runner_named(worker.runner), bubblewrap.works(profile.environ)
    return Job(
        worker.id,
        worker.run,
        worker.turn,
        _agent(profile, runner, WorkerFolder.of(profile, worker.id), granted_usd, confined) if runner else None,
        brief(worker, checks),
        reply,
        title=one_line(worker.prompt.strip().partition("\n")[0], 72),
        repo=os.path.realpath(profile.expand(repo.path)) if repo else None,
        branch=f"looop/{worker.id}" if repo and not worker.of_a_loop else None,
        checks=inspection.checks if inspection else checks,
        confined=confined,
        grants=grants(profile, settings),
        timeout_s=settings.worker_timeout,
        stuck_after_s=settings.worker_stuck_after,
        base=worker.base,
        commit=inspection.commit if inspection else None,
    )


def _agent(profile: Profile, runner: Runner, folder: WorkerFolder, granted_usd: float, confined: bool) -> Agent:
    work = KINDS[runner.kind].work
    assert work is not None
    place = Workplace(confined, [str(folder.reports), str(folder.mail)])
    invocation = work(Launch(runner, granted_usd, folder.launch), place)
    env, argv = runner_env(profile, runner, "work"), invocation.argv
    if runner.kind in AGENT_KINDS:
        if not (program := find_program(profile, runner)):
            raise Refused(f"{runner.program or runner.kind} was not found on PATH")
        argv, programs = [program, *argv[1:]], [program]
    else:
        programs = _files_named_in(profile, str(runner.worker))
    given = "\n".join([*runner.args, *(f"{name}={env[name]}" for name in runner.env if name in env)])
    return Agent(
        runner.kind,
        runner.stream or runner.kind,
        runner.model,
        runner.flat_usd,
        argv,
        invocation.env | {"PATH": search_path(profile, runner)},
        [*runner.env, *(() if confined else env)],
        invocation.files,
        programs,
        [*model_hosts(runner.stream or runner.kind, runner.model), *base_urls_in(given)],
    )


def _files_named_in(profile: Profile, command: str) -> list[str]:
    """A person's `worker` command must be able to read its own program and script."""
    try:
        program, *rest = (word for word in shlex.split(command) if not word.startswith("-"))
    except ValueError:
        return []
    script = rest[:1] if _INTERPRETER.fullmatch(os.path.basename(program)) else []
    named = [str(profile.expand(word)) for word in (program, *script) if word.startswith(("/", "~/"))]
    on_path = shutil.which(program, path=profile.environ.get("PATH", ""))
    return [path for path in (*named, on_path) if path and os.path.isabs(path) and os.path.isfile(path)]


def grants(profile: Profile, settings: Settings) -> Grants:
    """Raises BadInput for a grant that would let a worker write what governs it."""
    read, write = (
        [os.path.realpath(profile.expand(p)) for p in ps] for ps in (settings.sandbox.read, settings.sandbox.write)
    )
    for path in map(Path, write):
        for guarded in (profile.root, profile.keys.resolve(), profile.settings.resolve()):
            if guarded.is_relative_to(path) or path.is_relative_to(guarded):
                raise BadInput(
                    f"{profile.settings}: sandbox.write: {path} overlaps {guarded}, which no worker may write"
                )
        if not path.exists():
            raise BadInput(f"{profile.settings}: sandbox.write: there is no {path}")
    return Grants(read, write, settings.sandbox.hosts)


def _retire(writer: Writer, folder: WorkerFolder) -> None:
    """Frees an id. The old folder is kept as any other is, and nothing of it reaches the new worker."""
    profile, worker_id = writer.profile, folder.root.name
    stale = [ask for ask in asks.read_all(profile)[0] if ask.worker == worker_id]
    writer.commit(*(change for ask in stale for change in asks.closing(profile, ask, "withdrawn")))
    claims.free_all(profile, worker_id)
    files.remove(profile.answers / worker_id)
    files.move_aside(folder.root, profile.workers / PAST / worker_id)


def _launch(writer: Writer, worker: Worker, allowance: Allowance, job: Job, *changes: commits.Change) -> None:
    """The supervisor is started first, and waits on a pipe. So once the turn is recorded, it does not depend on us."""
    profile = writer.profile
    folder = WorkerFolder.of(profile, worker.id)
    files.make_folder(folder.root)
    files.remove(folder.stop)
    held, waits_on, lets_go = folder.hold(), *os.pipe()
    try:
        argv = process.python(
            "looop.workers.supervisor", str(profile.root), worker.id, job.turn, str(held), str(waits_on)
        )
        process.detach(argv, profile.user_env, folder.crash_log, [held, waits_on])
        grant = commits.put(allowances.path_of(profile, allowance.id), allowance)
        writer.commit(commits.put(folder.job, job), commits.put(folder.record, worker), grant, *changes)
    finally:
        for descriptor in (held, waits_on, lets_go):
            os.close(descriptor)
