"""The decider's runner, the workers and their repos."""

from collections.abc import Iterator

from looop.model import fixes
from looop.model.errors import LooopError
from looop.model.requests import Probe
from looop.model.settings import AGENT_KINDS, Settings
from looop.model.tasks import TRIAL_ID
from looop.pulse.requests import submit
from looop.repos.folder import RepoFolder
from looop.runners.environment import find_program
from looop.sandbox.grants import grants, sandbox_works, why_no_sandbox
from looop.setup.checkup import trial
from looop.setup.checkup.finding import Finding
from looop.setup.programs import missing_program
from looop.store import seed
from looop.store.profile import Profile
from looop.tasks.adding import require_usable
from looop.tasks.fitness import require_a_way_to_its_model


def check_runner(profile: Profile, settings: Settings) -> Iterator[Finding]:
    name, runner = settings.runner, settings.decider
    if runner is None:
        found = seed.installed_agents(profile)
        hint = f"no agent CLI ({', '.join(AGENT_KINDS)}) is on PATH"
        if found:
            hint = f"{fixes.to_set('runner', found[0])} uses it"
        yield Finding("runner", "note", f"none, so only rules decide; {hint}")
        return
    for variable in runner.env:
        if variable not in profile.environ:
            yield Finding("runner", "note", f"{variable} is named in runners.{name}.env, but is not set here")
    if missing := missing_program(profile, runner):
        naming = fixes.EDIT if runner.kind == "command" else fixes.to_set(f"runners.{name}.program", "PATH")
        fix = f"install it, or add its folder to PATH, or give its full path with {naming}"
        yield Finding("runner", "fail", f"{name}: {missing}", fix)
    else:
        where = runner.base_url or runner.tick or find_program(profile, runner)
        yield Finding("runner", "ok", f"{name}: {where} (`looop doctor --live` tries a call)")


def check_workers(profile: Profile, settings: Settings) -> Iterator[Finding]:
    if settings.cluster:
        yield Finding("sandbox", "ok", "workers run on nodes, which have one")
    elif why_not := why_no_sandbox(profile):
        yield Finding("sandbox", "note", f"none, so each worker's start needs approval: {why_not[0]}", why_not[1])
    else:
        yield Finding("sandbox", "ok", "it denied a write, a read and a connection")
    grants(profile, settings)
    runner = settings.runner_named(settings.worker_runner_name)
    is_its_own = runner and settings.worker_runner and runner.kind in AGENT_KINDS and not settings.cluster
    if runner and is_its_own and (missing := missing_program(profile, runner)):
        yield Finding("workers", "fail", missing, f"install it, or {fixes.to_unset('worker_runner')}")
    elif runner and not settings.cluster:
        name, hosts = settings.worker_runner_name, settings.sandbox.hosts
        require_a_way_to_its_model(profile, name, runner, hosts, confined=sandbox_works(profile))
    for name in settings.repos:
        yield _of_a_repo(profile, settings, name)


def _of_a_repo(profile: Profile, settings: Settings, name: str) -> Finding:
    repo = settings.repos[name]
    try:
        require_usable(profile, settings, name)
    except LooopError as error:
        return Finding("repo", "fail", str(error), f"mend repos.{name} with {fixes.EDIT}, or install git")
    if not repo.verify:
        return Finding("repo", "ok", f"{name}: {repo.path} (it has no verify)")
    if RepoFolder.of(profile, name).has_run(repo.verify):
        return Finding("repo", "ok", f"{name}: {repo.path}")
    return Finding("repo", "note", f"{name}: its verify has not been seen to run; `looop repo check {name}` tries")


def check_live(profile: Profile, settings: Settings) -> Iterator[Finding]:
    """A running pulse makes the call, as only the writer may book it."""
    try:
        yield Finding("live", "ok", submit(profile, Probe(), settings.longest_wait_s))
    except LooopError as error:
        naming = fixes.to_add(f"runners.{settings.runner}.env", "VARIABLE")
        fix = f"try the runner by hand; a key reaches it only if named, with {naming}"
        yield Finding("live", "fail", str(error), fix)


def check_live_worker(profile: Profile, settings: Settings) -> Iterator[Finding]:
    if not settings.can_work(settings.worker_runner_name):
        return
    try:
        was_tried, message = trial.try_a_worker(profile)
        yield Finding("worker", "ok" if was_tried else "note", message)
    except LooopError as error:
        yield Finding("worker", "fail", str(error), f"`looop worker log {TRIAL_ID}` shows what it said")
