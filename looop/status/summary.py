"""The profile's health, in words and as JSON."""

from typing import Any

from looop.model.text import usd
from looop.model.waiting import span, utc_time
from looop.status.cost import quotas_as_json, today_in_words
from looop.status.health import Health


def pulse_in_words(health: Health, now: float) -> str:
    vitals, runner = health.vitals, health.settings.runner if health.settings and health.settings.decider else None
    ticked = f"last tick {span(now - vitals.last_tick)} ago" if vitals.last_tick else ""
    parts = [
        "paused" if health.paused else "",
        f"{runner} decides" if runner else "only rules decide",
        vitals.doing or ticked,
    ]
    return " · ".join(filter(None, parts)) if health.pulse else "the pulse is not running"


def money_in_words(health: Health) -> str:
    if health.knows_the_cap:
        return today_in_words(health.budget)
    return f"{usd(health.budget.spent_usd)} spent; the cap cannot be read, so nothing starts"


def status_as_json(health: Health) -> dict[str, Any]:
    vitals = health.vitals
    return {
        "healthy": health.healthy,
        "pulse": {"running": bool(health.pulse), "pid": health.pulse.pid if health.pulse else None},
        "paused": health.paused,
        "runner": health.settings.runner if health.settings else None,
        "today_usd": health.budget.spent_usd,
        "max_daily_usd": health.budget.cap_usd,
        "quotas": quotas_as_json(health.quotas),
        "last_tick": vitals.last_tick and utc_time(vitals.last_tick),
        "last_good_tick": vitals.last_good_tick and utc_time(vitals.last_good_tick),
        "outcome": vitals.outcome.kind if vitals.outcome else None,
        "asks": health.waiting_asks,
        "workers": [each.as_json() for each in health.workers],
        "tasks": health.task_counts,
        "runs": health.runs,
        "troubles": [{"key": each.key, "message": each.message, "fix": each.fix} for each in health.troubles],
    }


def tasks_in_words(health: Health) -> str:
    """Empty if none is open."""
    labels = {"active": "under way", "queued": "queued", "landing": "landing", "inbox": "for you in `looop inbox`"}
    return ", ".join(f"{count:,} {labels[shelf]}" for shelf in labels if (count := health.task_counts[shelf]))
