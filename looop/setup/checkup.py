"""The checks of `looop doctor`. Each tries the real thing, and each failure comes with its fix."""

import concurrent.futures
import importlib.util
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from looop.alerts.targets import targets
from looop.host.git import Git
from looop.loops.catalog import Catalog
from looop.model import fixes
from looop.model.errors import BadInput, LooopError, cause_of
from looop.model.requests import Probe
from looop.model.rules import Matches
from looop.model.settings import AGENT_KINDS, Settings
from looop.model.tasks import TRIAL_ID
from looop.model.text import plural, usd
from looop.model.world import PLAYBOOK, World
from looop.policy.documents import Documents
from looop.policy.schedules import Schedules
from looop.policy.strays import strays
from looop.pulse.report import problems_of_rules, problems_of_sensors
from looop.pulse.requests import submit
from looop.repos.folder import RepoFolder
from looop.runners.environment import find_program
from looop.sandbox.grants import grants, sandbox_works, why_no_sandbox
from looop.sensors.scripts import Scripts
from looop.sensors.sensors import Sensors
from looop.setup import live_checkup, mac_checkup
from looop.setup.github_checkup import problems_of
from looop.setup.programs import missing_program
from looop.setup.service import Service
from looop.snapshots.chain import Chain
from looop.snapshots.signed_policy import SignedPolicy
from looop.status.health import Health
from looop.store import asks, chat, outbox, seed, syncs
from looop.store.holder import Holder
from looop.store.ledger import Ledger
from looop.store.profile import Profile
from looop.store.rules import watch_rules
from looop.store.settings import read_settings
from looop.store.vitals import Vitals
from looop.tasks.adding import require_usable
from looop.tasks.fitness import require_a_way_to_its_model


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Literal["ok", "note", "fail"]
    message: str
    fix: str = ""


def check_up(profile: Profile, *, live: bool) -> Iterator[Finding]:
    settings = Settings()
    try:
        settings = read_settings(profile)
        cap = "no daily cap" if settings.max_daily_usd is None else f"at most {usd(settings.max_daily_usd)} a day"
        yield Finding("settings", "ok", f"{profile.settings if profile.settings.exists() else 'the defaults'}: {cap}")
        yield from _runner(profile, settings)
    except BadInput as error:
        yield Finding("settings", "fail", str(error), f"mend it with {fixes.EDIT}")
    checks: dict[str, Callable[[Profile, Settings], Iterator[Finding]]] = {
        "data dir": _data_dir,
        "lock": _lock,
        "policy": _policy,
        "sensors": _sensors_and_rules,
        "workers": _workers,
        "service": _service,
        "macos": _macos,
        "github": _github,
        "cluster": _cluster,
        "alerts": _alerts,
        "telegram": _telegram,
        "ledger": _ledger,
        "state": _state,
        "records": _records,
    }
    for name, check in (checks | ({"live": _live, "worker": _live_worker} if live else {})).items():
        try:
            yield from check(profile, settings)
        except (LooopError, OSError) as error:
            yield Finding(name, "fail", cause_of(error), "mend what the message names, and run `looop doctor` again")


def _runner(profile: Profile, settings: Settings) -> Iterator[Finding]:
    name, runner = settings.runner, settings.decider
    if runner is None:
        found = seed.installed_agents(profile)
        hint = (
            f"{fixes.to_set('runner', found[0])} uses it"
            if found
            else f"no agent CLI ({', '.join(AGENT_KINDS)}) is on PATH"
        )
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


def _data_dir(profile: Profile, _settings: Settings) -> Iterator[Finding]:
    root = profile.root
    existing = next(folder for folder in (root, *root.parents) if folder.exists())
    try:
        with tempfile.TemporaryFile(dir=existing) as file:
            file.write(b"x" * 4096)
    except OSError as error:
        yield Finding(
            "data dir",
            "fail",
            f"cannot write in {existing}: {error.strerror}",
            "make room there, or choose another --data-dir",
        )
        return
    profile.check_format()
    if existing != root:
        yield Finding("data dir", "note", f"{root} is not set up yet; `looop init` does that")
    elif root.stat().st_mode & 0o077:
        yield Finding("data dir", "note", f"{root} can be opened by other users; `chmod 700` closes it")
    else:
        yield Finding("data dir", "ok", str(root))


def _lock(profile: Profile, _settings: Settings) -> Iterator[Finding]:
    if holder := Holder.live(profile):
        ailing = [trouble for trouble in Health.of(profile).troubles if trouble.key in ("pulse", "tick")]
        if holder.role == "pulse" and ailing:
            yield Finding("lock", "fail", ailing[0].message, ailing[0].fix)
        else:
            yield Finding("lock", "ok", f"held by a {holder.role} (pid {holder.identity.pid})")
    elif profile.lock.exists():
        yield Finding("lock", "note", "its holder has died; the next pulse or tick takes it over")
    else:
        yield Finding("lock", "ok", "free")


def _policy(profile: Profile, _settings: Settings) -> Iterator[Finding]:
    documents, schedules, scripts = Documents(profile), Schedules(profile), Scripts(profile)
    found = documents.refresh()
    for key, document in found.items():
        if document.problem:
            yield Finding("policy", "fail", document.problem, "mend or remove the file")
        elif not document.whole:
            yield Finding("policy", "note", f"{key} is so long that the decider sees only its start")
    problems = [file.problem for file in schedules.refresh().values() if file.problem]
    problems += Catalog(profile).refresh().problems.values()
    yield from (Finding("policy", "fail", problem, "mend or remove the file") for problem in problems)
    scripts.refresh()
    unread = list(
        strays(
            profile, goals=documents.goals.unread, schedules=schedules.listing.unread, sensors=scripts.listing.unread
        )
    )
    yield from (Finding("policy", "fail", each.message, each.fix) for each in unread)
    if not (documents.problems or problems or unread):
        goals = plural(len(found.keys() - {PLAYBOOK}), "goal")
        yield Finding("policy", "ok", f"{'a' if PLAYBOOK in found else 'no'} PLAYBOOK and {goals}")


def _sensors_and_rules(profile: Profile, settings: Settings) -> Iterator[Finding]:
    with closing(Sensors(profile, stores=False)) as sensors:
        concurrent.futures.wait(sensors.start_due(settings, everything=True))
        world = World({}, sensors.latest())
    failed = [Finding("sensors", "fail", t.message, t.fix) for t in problems_of_sensors(sensors.scripts, world)]
    yield from failed or [Finding("sensors", "ok", f"{plural(len(world.readings), 'sensor')} gave a reading")]
    try:
        rules = watch_rules(profile).value
    except BadInput as error:
        yield Finding("rules", "fail", str(error), f"edit {profile.rules}")
        return
    failed = [
        Finding("rules", "fail", t.message, t.fix) for t in problems_of_rules(sensors.scripts, Matches.of(rules, world))
    ]
    yield from failed or [Finding("rules", "ok", plural(len(rules), "rule"))]


def _workers(profile: Profile, settings: Settings) -> Iterator[Finding]:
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
    for name, repo in settings.repos.items():
        try:
            require_usable(profile, settings, name)
        except LooopError as error:
            yield Finding("repo", "fail", str(error), f"mend repos.{name} with {fixes.EDIT}, or install git")
            continue
        if not repo.verify:
            yield Finding("repo", "ok", f"{name}: {repo.path} (it has no verify)")
        elif RepoFolder.of(profile, name).has_run(repo.verify):
            yield Finding("repo", "ok", f"{name}: {repo.path}")
        else:
            yield Finding(
                "repo", "note", f"{name}: its verify has not been seen to run; `looop repo check {name}` tries"
            )


def _service(profile: Profile, _settings: Settings) -> Iterator[Finding]:
    problems = Service(profile).private_variables()[1]
    return (
        Finding("service", "fail", problem, "until then the service starts without that line") for problem in problems
    )


def _macos(profile: Profile, settings: Settings) -> Iterator[Finding]:
    return (Finding("macos", "note", message, fix) for message, fix in mac_checkup.findings(profile, settings))


def _github(profile: Profile, settings: Settings) -> Iterator[Finding]:
    for name in syncs.repos(settings):
        failed = [Finding("github", "fail", f"{name}: {why}", fix) for why, fix in problems_of(profile, settings, name)]
        yield from failed or [
            Finding("github", "ok", f"{name}: gh reads its issues, pull requests and CI, and git may push")
        ]


def _cluster(profile: Profile, settings: Settings) -> Iterator[Finding]:
    if not (cluster := settings.cluster):
        return
    if not importlib.util.find_spec("temporalio"):
        yield Finding("cluster", "fail", "temporalio is not installed", "install looop's temporal extra")
        return
    from looop.cluster.temporal import count_nodes

    Git(profile.root, profile.user_env, as_user=True)("ls-remote", "--", profile.expand_url(cluster.remote), "HEAD")
    nodes = count_nodes(profile, cluster)
    yield Finding("cluster", "ok" if nodes else "note", f"{plural(nodes, 'node')} lately at {cluster.address}")


def _alerts(profile: Profile, settings: Settings) -> Iterator[Finding]:
    found = targets(profile, settings.notify)
    if settings.notify.urls and not importlib.util.find_spec("apprise"):
        yield Finding("alerts", "fail", "notify has URLs, but apprise is not installed", "install looop's notify extra")
    elif error := outbox.delivery_error(profile):
        yield Finding(
            "alerts",
            "fail",
            f"they cannot be delivered: {error}",
            f"mend notify with {fixes.EDIT}; they are tried again",
        )
    elif found:
        yield Finding("alerts", "ok", f"by {', '.join(target.kind for target in found)}")
    else:
        yield Finding(
            "alerts",
            "note",
            f"they go nowhere, and show only in `looop status`; {fixes.to_set('notify', 'URL')} sends them",
        )


def _telegram(profile: Profile, settings: Settings) -> Iterator[Finding]:
    pairing = chat.read_pairing(profile)
    if not pairing:
        return
    troubles = chat.troubles(profile)
    for trouble in troubles:
        yield Finding("telegram", "fail", trouble.message, trouble.fix)
    if not troubles:
        yield Finding("telegram", "ok", pairing.in_words)


def _ledger(profile: Profile, _settings: Settings) -> Iterator[Finding]:
    totals = Ledger(profile).totals()
    if totals.bad_lines:
        fix = 'mend or delete it; a row needs "ts" and "cost_usd". The other rows count'
        yield Finding("ledger", "fail", f"{profile.ledger}: {totals.damage}", fix)
    else:
        yield Finding("ledger", "ok", f"{usd(totals.today_usd(profile.clock()))} today, {usd(totals.total_usd)} in all")


def _state(profile: Profile, _settings: Settings) -> Iterator[Finding]:
    troubles = [t for t in Health.of(profile).troubles if t.key in ("state", "damaged", "ledger", "runner")]
    failed = [Finding(t.key if t.key == "runner" else "state", "fail", t.message, t.fix) for t in troubles]
    failed += [Finding("state", "fail", message, "delete the file") for message in asks.read_all(profile)[1]]
    yield from failed or [Finding("state", "ok", "readable")]


def _records(profile: Profile, settings: Settings) -> Iterator[Finding]:
    chain = Chain.to_read(profile)
    keys, last = chain.keyring, next(chain.latest(), None)
    if last and last.judgement.problems:
        yield Finding("snapshots", "fail", f"snapshot {last.id} is {last.judgement}", "see `looop snapshot verify`")
    elif last and keys.is_new_machine and keys.own_id != last.judgement.key:
        yield Finding(
            "snapshots",
            "fail",
            f"they are signed by key {last.judgement.key}",
            f"which {keys.how_to_trust(last.judgement.key)}",
        )
    else:
        signer = f"key {own} signs" if (own := keys.own_id) else f"the first move makes a key in {profile.keys}"
        yield Finding("snapshots", "ok", f"{last.number if last else 'none'} so far; {signer}")
    if settings.require_signed_policy:
        SignedPolicy(profile).require()
    if not profile.which("git"):
        yield Finding(
            "history", "note", "git is not on PATH, so there is no history, `diff` or `rollback`, and no repo"
        )
    elif failing := [trouble for trouble in Vitals.read(profile).problems if trouble.key == "history"]:
        yield Finding("history", "fail", failing[0].message, failing[0].fix)
    else:
        yield Finding("history", "ok", "kept in git")


def _live(profile: Profile, settings: Settings) -> Iterator[Finding]:
    """A running pulse makes the call, as only the writer may book it."""
    try:
        yield Finding("live", "ok", submit(profile, Probe(), settings.longest_wait_s))
    except LooopError as error:
        naming = fixes.to_add(f"runners.{settings.runner}.env", "VARIABLE")
        fix = f"try the runner by hand; a key reaches it only if named, with {naming}"
        yield Finding("live", "fail", str(error), fix)


def _live_worker(profile: Profile, settings: Settings) -> Iterator[Finding]:
    if not settings.can_work(settings.worker_runner_name):
        return
    try:
        was_tried, message = live_checkup.try_a_worker(profile)
        yield Finding("worker", "ok" if was_tried else "note", message)
    except LooopError as error:
        yield Finding("worker", "fail", str(error), f"`looop worker log {TRIAL_ID}` shows what it said")
