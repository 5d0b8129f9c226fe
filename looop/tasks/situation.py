"""What `admit` is asked with. The writer uses this to start work, and `status` to say what work waits for."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from looop.model import guards
from looop.model.admission import Later, Need, Situation
from looop.model.errors import BadInput
from looop.model.money import PRECISION, Budget
from looop.model.settings import AGENT_KINDS, Settings
from looop.model.state import State
from looop.model.tasks import Task
from looop.model.waiting import local_time
from looop.store import allowances, tasks
from looop.store.ledger import Ledger
from looop.store.profile import Profile


def situation_of(
    profile: Profile, settings: Settings, state: State, ledger: Ledger, active: Sequence[Task]
) -> Situation:
    now, reserved = profile.clock(), list(allowances.still_open(profile))
    runners = [*AGENT_KINDS, *settings.runners]
    free_runners = {name for name in runners if allowances.is_free(profile, ledger, settings, name)}
    busy_runners = {each.runner for each in reserved if each.worker and each.usd}
    unstarted = (task for task in reversed(active) if task.retry and task.retry.problem and not task.retry.outcome)
    return Situation(
        now,
        free_seats=settings.max_workers - sum(bool(each.worker) for each in reserved),
        budget=Budget(settings.max_daily_usd, ledger.totals().today_usd(now), sum(each.usd for each in reserved)),
        decider_usd=settings.max_tick_usd if settings.decider and settings.runner not in free_runners else 0,
        free_runners=free_runners,
        held_runners=dict(_held_runners(state, busy_runners, now)),
        broken_repos={task.repo: task.id for task in unstarted if task.repo and not task.after},
    )


def _held_runners(state: State, busy: set[str], now: float) -> Iterator[tuple[str, Later]]:
    """After a fault, one task at a time finds out whether it is over."""
    for name, failure in state.runner_faults.items():
        if (wait := failure.backoff.wait).holds(now):
            why = f"runner {name}: {failure.fault}; it is tried again at {local_time(wait.until)}, or on `looop resume`"
            yield name, Later("runner", why, wait.until, is_trouble=True)
        elif name in busy:
            yield name, Later("runner", f"runner {name}: {failure.fault}; one task is trying it", is_trouble=True)
    for name in state.usage_limits:
        if held := guards.usage_limit(state, name, now):
            yield name, Later("runner", held.detail, held.until, is_trouble=True)


def need_of(profile: Profile, settings: Settings, task: Task, *, calls_its_agent: bool) -> Need:
    """For one turn."""
    return Need(
        task.id,
        task.repo,
        runner=task.runner if calls_its_agent else None,
        limit_usd=settings.max_worker_usd,
        left_usd=left_usd(task, settings),
        blocked=_blocked(profile, settings, task, calls_its_agent),
    )


def left_usd(task: Task, settings: Settings) -> float:
    return round((settings.max_task_usd if task.budget_usd is None else task.budget_usd) - task.cost_usd, PRECISION)


def _blocked(profile: Profile, settings: Settings, task: Task, calls_its_agent: bool) -> Later | None:
    if task.ask:
        return Later("approval", f"`looop asks` shows it as {task.ask}")
    if task.repo and task.repo not in settings.repos:
        return Later("repo", f"there is no repo {task.repo!r} in the settings any more", is_trouble=True)
    if calls_its_agent and not settings.can_work(task.runner):
        return Later("runner", f"runner {task.runner} is gone from the settings, or cannot work", is_trouble=True)
    for earlier_id in [] if task.base else task.after:
        earlier = None
        with suppress(BadInput):
            earlier = tasks.find(profile, earlier_id)
        if earlier is None or earlier.state not in ("ready", "landing", "landed", "done"):
            is_stuck = earlier is None or not earlier.is_open
            why = f"it comes after {earlier_id}, which is {earlier.state if earlier else 'gone'}"
            return Later("task", why, is_trouble=is_stuck)
    return None
