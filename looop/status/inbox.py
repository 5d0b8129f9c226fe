"""All that needs the person, until they have dealt with it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime
from typing import Any, Literal, Self, get_args

from looop.model.asks import Ask, Question
from looop.model.frozen import frozen
from looop.model.settings import Settings
from looop.model.tasks import Task
from looop.model.text import one_line, usd
from looop.model.waiting import local_day, utc_time
from looop.status.health import Health
from looop.store import tasks
from looop.store.profile import Profile

COUNTED_ENDINGS = 1_000

ItemKind = Literal["ready", "review", "doubt", "asks", "approve", "no-money", "waits", "gave-up", "failed", "trouble"]
KINDS: tuple[ItemKind, ...] = get_args(ItemKind)


@frozen
class Item:
    kind: ItemKind
    id: str
    title: str
    detail: str = ""
    command: str = ""


@frozen
class Inbox:
    since: float
    """The start of the day on which its oldest item arose."""
    ended: dict[str, int]
    spent_usd: float
    items: list[Item]

    @classmethod
    def of(cls, profile: Profile) -> Self:
        return cls.given(Health.of(profile), tasks.read(profile, "inbox"))

    @classmethod
    def given(cls, health: Health, on_its_shelf: Iterable[Task]) -> Self:
        profile, settings = health.profile, health.settings or Settings()
        needy = sorted(on_its_shelf, key=lambda task: task.seniority)
        waiting = health.unanswered_asks
        asking = {ask.task for ask in waiting}
        items = [_of_a_task(task, settings) for task in needy if task.id not in asking]
        items += map(_of_an_ask, waiting)
        items += _of_the_landing(profile) if health.task_counts["landing"] else []
        has_work = any(health.task_counts[shelf] for shelf in ("active", "queued", "landing"))
        troubles = (each for each in health.troubles if each.alerts or (each.key == "pulse" and has_work))
        items += (Item("trouble", each.key, one_line(each.message), command=each.fix) for each in troubles)
        items.sort(key=lambda item: KINDS.index(item.kind))

        first_day = local_day(min([profile.clock(), *(task.created for task in needy), *(ask.ts for ask in waiting)]))
        since = datetime.combine(first_day, datetime.min.time()).timestamp()
        ended = Counter(state for ts, _, state in tasks.lately_ended(profile, COUNTED_ENDINGS) if ts >= since)
        days = health.ledger.totals().days
        return cls(since, dict(ended), sum(day["usd"] for name, day in days.items() if name >= str(first_day)), items)

    @property
    def headline(self) -> str:
        more = "+" if sum(self.ended.values()) >= COUNTED_ENDINGS else ""
        counts = [f"{self.ended[state]:,}{more} {state}" for state in ("landed", "done") if state in self.ended]
        parts = [*counts, f"{usd(self.spent_usd)} spent"]
        return f"Since {datetime.fromtimestamp(self.since):%a %d %b}: {', '.join(parts)}"

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"since": utc_time(self.since), "spent_usd": round(self.spent_usd, 8)}


def _of_a_task(task: Task, settings: Settings) -> Item:
    latest, again = task.round, f"looop task revise {task.id} TEXT"
    size = latest.diff.summary if latest.diff else ""
    if task.state == "ready" and task.misgivings:
        detail = f"{size}  {'; '.join(task.misgivings)}".strip()
        return Item("doubt", task.id, task.title, detail, f"looop task show {task.id}")
    if task.state == "ready":
        verdict = "checks pass" if task.verify == "pass" else "not proven by its check"
        detail = "; ".join(filter(None, [verdict, "" if task.loop else one_line(task.detail)]))
        return Item("ready", task.id, task.title, f"{size}  {detail}".strip(), f"looop task land {task.id}")
    if task.gave_up:
        return Item("gave-up", task.id, task.title, f'"{one_line(task.account)}"', again)
    if task.state == "failed":
        return Item("failed", task.id, task.title, one_line(task.detail), f"looop task show {task.id}")
    if task.ask:
        return Item("failed", task.id, task.title, f"its ask {task.ask} is lost", again)
    return Item(
        "no-money",
        task.id,
        task.title,
        task.detail,
        task.more_money_command(settings.max_task_usd, settings.max_worker_usd),
    )


def _of_the_landing(profile: Profile) -> list[Item]:
    from looop.status.tasks import TaskViews  # Loading it would slow every other inbox.

    items = []
    for found in map(TaskViews(profile).of, tasks.read(profile, "landing")):
        task, url = found.task, found.task.pull.url if found.task.pull else ""
        if found.wait:
            items.append(Item("waits", task.id, task.title, found.wait.why, url))
        elif task.pull and task.is_pushed:
            items.append(Item("review", task.id, task.title, f"{found.size}  {task.pull.ci}".strip(), url))
    return items


def _of_an_ask(ask: Ask) -> Item:
    kind: ItemKind = "asks" if isinstance(ask, Question) else "approve"
    command = ask.command if kind == "asks" else f"looop asks, then {ask.command}"
    return Item(kind, ask.task or ask.id, one_line(ask.summary), command=command)
