"""Working out a turn's job: how its runner is started, what is checked, and what it is granted."""

import os
import re
import shlex

from looop.model.errors import Refused
from looop.model.settings import AGENT_KINDS, Runner, Settings
from looop.model.tasks import Task
from looop.model.workers import Agent, Grants, Job, RepoSettings
from looop.runners.base import Launch, Workplace
from looop.runners.environment import find_program, runner_env, search_path
from looop.runners.kinds import KINDS
from looop.sandbox.grants import grants, sandbox_works
from looop.store import tasks
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.tasks.brief import brief
from looop.tasks.fitness import require_a_way_to_its_model
from looop.tasks.workflow import Assignment

_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|ruby|perl")


def job_for(
    profile: Profile, settings: Settings, task: Task, work: Assignment, granted_usd: float, *, for_node: bool
) -> Job:
    repo = settings.repo_named(task.repo) if task.repo else None
    confined, folder = for_node or sandbox_works(profile), WorkerFolder.of(profile, task.id)
    if task.confined and not confined:
        raise Refused("it was accepted for the sandbox, which no longer works; see `looop doctor`")
    runner = settings.runner_named(task.runner) if work.needs_an_agent and not for_node else None
    if runner:
        require_a_way_to_its_model(profile, task.runner, runner, settings.sandbox.hosts, confined=confined)
    return Job(
        task.id,
        task.turn_id,
        agent=agent_for(profile, runner, folder, granted_usd, confined) if runner else None,
        brief=brief(task, work, settings, granted_usd, confined=confined),
        reply=task.message if work.needs_an_agent else "",
        title=task.title,
        repo=os.path.realpath(profile.expand(repo.path)) if repo else None,
        branch=work.branch,
        checks=work.checks,
        confined=confined,
        grants=Grants(hosts=settings.sandbox.hosts) if for_node else grants(profile, settings),
        timeout_s=settings.worker_timeout,
        stuck_after_s=settings.worker_stuck_after,
        base=None if task.red_base else task.base,
        commit=work.commit,
        repo_settings=settings.repo_settings(task.repo) if task.repo else RepoSettings(),
        outcome=work.outcome,
        approved=task.round.approved,
        stacked_on={} if task.commit else _unlanded_before(profile, task),
        keep_quota=settings.keep_quota,
        rebases=bool(task.red_base),
    )


def _unlanded_before(profile: Profile, task: Task) -> dict[str, str]:
    """The commit and the start of each result that it builds on, and that the branch does not have yet."""
    results: list[Task] = []
    pending, seen = list(task.after), set()
    while pending:
        earlier = tasks.find(profile, pending.pop())
        if earlier and earlier.id not in seen and earlier.state in ("ready", "landing") and earlier.repo == task.repo:
            seen.add(earlier.id)
            results.append(earlier)
            pending += earlier.after
    changes = (each.change for each in sorted(results, key=lambda each: (each.created, each.order)))
    return {commit: start for start, commit in filter(None, changes)}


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
    return Agent(
        kind=runner.kind,
        stream=runner.stream or runner.kind,
        model=runner.model,
        flat_usd=runner.flat_usd,
        argv=argv,
        switches=invocation.env | {"PATH": search_path(profile, runner)},
        passed_on=[*runner.env, *(() if confined else env)],
        files=invocation.files,
        programs=programs,
        args=runner.args,
        rates=runner.usd_per_million,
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
