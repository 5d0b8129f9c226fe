"""Starting a run: by a person, an action or a trigger."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

from looop.loops.arbiter import PlanPackage
from looop.loops.asking import commands_of
from looop.loops.context import external_text
from looop.loops.evidence import Proofs, checks_of
from looop.loops.packages import FILES, read_package
from looop.loops.repos import Tree
from looop.loops.triggers import Item, items_for, schedule_of
from looop.loops.wording import adding_again
from looop.model.errors import BadInput, Refused
from looop.model.loop_runs import Run
from looop.model.loopspec import Loop
from looop.model.outcomes import Outcome
from looop.model.schedules import Schedule
from looop.model.settings import Settings
from looop.model.state import Timer
from looop.model.tasks import Task
from looop.model.text import canonical, digest, one_line
from looop.model.workers import Check
from looop.model.world import Reading
from looop.repos.globs import HUMAN_OWNED
from looop.repos.owned_paths import owned_in
from looop.repos.repo import in_repo
from looop.store import call_files, commits, journal, loop_runs, tasks
from looop.store.profile import Profile
from looop.store.writer import Writer
from looop.tasks import adding


def runners_of(loop: Loop, settings: Settings) -> tuple[str, str]:
    maker, checker = loop.binding.maker or settings.worker_runner_name, loop.binding.checker or settings.runner
    if not settings.can_work(maker):
        raise Refused(
            f"runner {maker} cannot be a maker, as it cannot edit files; give `loop add` an agent CLI as --maker"
        )
    if not settings.can_answer(checker):
        raise Refused(
            f"runner {checker} cannot be a checker, as it cannot review; give `loop add` a model as --checker"
        )
    return maker, checker


def package_state(loop: Loop) -> PlanPackage:
    if not (loop.binding.package and loop.binding.production):
        return "absent"
    try:
        is_pinned = read_package(Path(loop.binding.package)).digest == loop.binding.production.package_hash
    except BadInput:
        return "absent"
    return "consistent" if is_pinned else "reviewer_mismatch"


def plan_run(
    profile: Profile,
    settings: Settings,
    loop: Loop,
    trigger: str,
    readings: Mapping[str, Reading],
    item: Item | None = None,
) -> Run:
    """Raises Refused if it cannot start now."""
    if active := loop_runs.active_id(profile, loop.name):
        raise Refused(f"run {active} is still under way; wait for it, or stop it with `looop loop reject {active}`")
    maker, checker = runners_of(loop, settings)
    tree = Tree.of(profile, settings, loop.binding.repo)
    if loop.binding.production:
        _require_proof(profile, loop)
    repo = settings.repo_named(loop.binding.repo)
    checks, verify = checks_of(loop), repo.verify
    owned = [*HUMAN_OWNED, *in_repo(loop.binding.human_owned, "")]
    owned += in_repo([*repo.human_owned, *owned_in(tree)], tree.source.package)
    if verify and all((check.cmd, check.expect_exit) != (verify, 0) for check in checks):
        checks.append(Check(verify, by_person=True, strict=True))
    taken = set(loop_runs.ids(profile, loop.name))
    names = (f"{loop.name}-{number}" for number in count(len(taken) + 1))
    run_id = next(name for name in names if name not in taken and not tasks.exists(profile, name))
    return Run(
        id=run_id,
        loop=loop,
        trigger=trigger,
        started=profile.clock(),
        repo=str(tree.source.path),
        base=tree.commit,
        maker=maker,
        checker=checker,
        checks=checks,
        human_owned=[*owned, *_governing(profile, loop, tree.source.top)],
        item=one_line(f"{item.name}, labelled {', '.join(item.labels) or 'nothing'}") if item else "",
        external=external_text(profile, loop, item, readings),
    )


def begin(writer: Writer, settings: Settings, run: Run, *, is_allowed: bool) -> tuple[str, Task]:
    """Stages the run and its task. Unless it `is_allowed`, it first asks wherever `start_loop` would."""
    profile, binding = writer.profile, run.loop.binding
    blank = adding.new_task(writer, settings, call_files.new_id(profile), "loop", repo=binding.repo, runner=run.maker)
    task = replace(blank, id=run.id, prompt=run.loop.spec.goal.description, loop=run.loop.name, base=run.base)
    task = replace(task, budget_usd=binding.max_run_usd, wakes_decider=run.for_decider)
    if not is_allowed and settings.permission("start_loop", confined=task.confined) == "ask":
        question = (
            f"{'' if task.confined else 'No sandbox works here. '}May run {run.id} start {run.maker} as its maker?"
        )
        task = adding.asking_to_start(writer, task, question, f"It was triggered by {run.trigger}.\n{commands_of(run)}")
    adding.add(writer, [task])
    writer.stage(*loop_runs.saving(profile, run), commits.put(_marker(profile, run.loop, _inputs(run)), run.id))
    return f"started run {run.id} on {run.base[:12]} of {binding.repo}", task


def fire_trigger(writer: Writer, settings: Settings, loop: Loop, readings: Mapping[str, Reading]) -> Outcome | None:
    """Stages a run if the trigger calls for one. Raises Refused if that cannot be."""
    profile = writer.profile
    if schedule := schedule_of(loop.spec.trigger):
        return _fire_schedule(writer, settings, loop, schedule, readings)
    for item in items_for(profile, loop.spec.trigger, readings):
        if not (seen := _marker(profile, loop, [item.sensor, item.kind, item.id])).exists():
            run = _triggered(profile, settings, loop, item.name, readings, item)
            writer.stage(commits.put(seen, run.id))
            return _begin_triggered(writer, settings, run)
    return None


def _fire_schedule(
    writer: Writer, settings: Settings, loop: Loop, schedule: Schedule, readings: Mapping[str, Reading]
) -> Outcome | None:
    profile, now = writer.profile, writer.profile.clock()
    timer = schedule.timer(writer.state.loop_timers.get(loop.name), profile.zone, now)
    if timer.due > now:
        _set_timer(writer, loop, timer)
        return None
    run = _triggered(profile, settings, loop, "its schedule", readings)
    _set_timer(writer, loop, schedule.rearmed(timer, now))
    if _marker(profile, loop, _inputs(run)).exists():
        why = f"it has already run on {run.base[:12]}, and nothing that it reads has changed"
        writer.stage(journal.entry(profile, f"loop {loop.name}: its schedule starts no run, as {why}"))
        return None
    return _begin_triggered(writer, settings, run)


def _set_timer(writer: Writer, loop: Loop, timer: Timer) -> None:
    if timer != writer.state.loop_timers.get(loop.name):
        writer.stage(state=replace(writer.state, loop_timers=writer.state.loop_timers | {loop.name: timer}))


def _triggered(
    profile: Profile,
    settings: Settings,
    loop: Loop,
    trigger: str,
    readings: Mapping[str, Reading],
    item: Item | None = None,
) -> Run:
    if settings.permission("start_loop") == "deny":
        raise Refused("permissions.start_loop is deny; `looop config set permissions.start_loop ask` lets it ask you")
    return plan_run(profile, settings, loop, trigger, readings, item)


def _begin_triggered(writer: Writer, settings: Settings, run: Run) -> Outcome:
    said, task = begin(writer, settings, run, is_allowed=False)
    if task.ask:
        said += f", waiting as ask {task.ask}"
    line = f"loop {run.loop.name}: {said} — triggered by {run.trigger}"
    writer.stage(journal.entry(writer.profile, line))
    return Outcome("parked" if task.ask else "acted", line, action="start_loop", ask=task.ask)


def _inputs(run: Run) -> object:
    return [run.base, run.loop.version, run.item, [each.digest for each in run.external]]


def _marker(profile: Profile, loop: Loop, key: object) -> Path:
    """It exists once a run has been started for `key`."""
    return loop_runs.folder_of(profile, loop.name) / "started" / digest(canonical(key))[:32]


def _require_proof(profile: Profile, loop: Loop) -> None:
    if package_state(loop) != "consistent":
        again = adding_again(loop.binding.package, loop.binding.repo)
        raise Refused(f"its plan has changed since it was added; once that is reviewed, run {again}")
    proofs = Proofs(profile, loop)
    if blind := [f"`{check.cmd}`" for check in checks_of(loop) if not proofs.seen(check, passing=False)]:
        how = f"`looop loop check {loop.name} --bad REF`"
        raise Refused(
            f"a production loop starts only when each check has been seen to fail ({how}): {', '.join(blind)}"
        )


def _governing(profile: Profile, loop: Loop, repo: Path) -> Iterator[str]:
    """What governs the loop is human-owned too, if it lies in the repo."""
    package = [Path(loop.binding.package, name) for name in FILES] if loop.binding.package else []
    for path in (profile.root / "**", profile.keys.resolve() / "**", profile.settings.resolve(), *package):
        if path.is_relative_to(repo):
            yield str(path.relative_to(repo))
