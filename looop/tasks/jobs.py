"""Working out a turn's job: how its runner is started, what is checked, and what it is granted."""

import os
import re
import shlex

from looop.model.errors import Refused
from looop.model.hosts import base_urls_in
from looop.model.settings import AGENT_KINDS, Runner, Settings
from looop.model.text import one_line
from looop.model.workers import Agent, Check, Grants, Job, RepoSettings, Retry, Worker
from looop.runners.base import Launch, Workplace
from looop.runners.environment import find_program, runner_env, search_path
from looop.runners.kinds import KINDS, model_hosts
from looop.sandbox.grants import grants, sandbox_works
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.tasks.brief import brief

_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|ruby|perl")


def job_for(
    profile: Profile, settings: Settings, worker: Worker, retry: Retry, granted_usd: float, *, for_node: bool = False
) -> Job:
    repo = settings.repo_named(worker.repo) if worker.repo else None
    inspection, confined = worker.inspection, for_node or sandbox_works(profile)
    checks = [Check(repo.verify, by_person=True)] if repo and repo.verify and not worker.of_a_loop else []
    if worker.verify_cmd and not (repo and repo.verify == worker.verify_cmd):
        checks.append(Check(worker.verify_cmd, worker.by_person))
    runner = None if inspection or retry.outcome or for_node else settings.runner_named(worker.runner)
    return Job(
        worker.id,
        worker.turn,
        agent_for(profile, runner, WorkerFolder.of(profile, worker.id), granted_usd, confined) if runner else None,
        brief(worker, repo, checks),
        retry.reply,
        title=one_line(worker.prompt.strip().partition("\n")[0], 72),
        repo=os.path.realpath(profile.expand(repo.path)) if repo else None,
        branch=f"looop/{worker.id}" if repo and not worker.of_a_loop else None,
        checks=inspection.checks if inspection else checks,
        confined=confined,
        grants=Grants(hosts=settings.sandbox.hosts) if for_node else grants(profile, settings),
        timeout_s=settings.worker_timeout,
        stuck_after_s=settings.worker_stuck_after,
        base=worker.base,
        commit=inspection.commit if inspection else None,
        repo_settings=settings.repo_settings(worker.repo) if worker.repo else RepoSettings(),
        outcome=retry.outcome,
        approved=retry.approved,
    )


def agent_for(profile: Profile, runner: Runner, folder: WorkerFolder, granted_usd: float, confined: bool) -> Agent:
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
    on_path = profile.which(program)
    return [path for path in (*named, on_path) if path and os.path.isabs(path) and os.path.isfile(path)]
