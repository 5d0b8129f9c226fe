"""Reads the reset time out of a usage-limit message, in each of the ways that the CLIs word it."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from looop.model.waiting import DAY_S, HOUR_S, MINUTE_S

LONGEST_S = 32 * DAY_S
JUST_PASSED_S = HOUR_S

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_UNITS = {"d": DAY_S, "h": HOUR_S, "m": MINUTE_S, "s": 1}
_EPOCH = re.compile(r"(?:resets_?at\W{1,4}|\|)(\d{10})\b", re.IGNORECASE)
_PART = r"(\d{1,9}(?:\.\d+)?) ?([dhms])[a-z]*"
_DELAY = re.compile(rf"(?:resets?|again|retry) (?:after|in) ~?((?:{_PART}[ ,]*(?:and )?)+)", re.IGNORECASE)
_CLOCK = re.compile(
    rf"(?:resets?|again)(?: at| on)? "
    rf"(?:(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d+)[a-z]*,?(?: \d{{4}},?)?(?: at)? )?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap]m)?(?: \((?P<zone>[\w/+-]+)\))?",
    re.IGNORECASE,
)


def reset_time(message: str, now: float) -> float | None:
    """None if no time is stated, or none that can be believed. It may have only just passed."""
    until = None
    if found := _EPOCH.search(message):
        until = float(found[1])
    elif found := _DELAY.search(message):
        until = now + sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, found[1].lower()))
    elif (found := _CLOCK.search(message)) and (found["half"] or found["minute"]):
        try:
            until = _next_occurrence(found, now)
        except (ValueError, LookupError, OSError):
            return None
    return until if until and now - JUST_PASSED_S <= until < now + LONGEST_S else None


def _next_occurrence(found: re.Match[str], now: float) -> float:
    current = datetime.fromtimestamp(now, ZoneInfo(found["zone"]) if found["zone"] else None)
    hour = int(found["hour"]) % 12 + 12 * (found["half"].lower() == "pm") if found["half"] else int(found["hour"])
    moment = current.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    if found["month"]:
        month = _MONTHS.index(found["month"].lower()) + 1
        moment = moment.replace(year=current.year + (month < current.month), month=month, day=int(found["day"]))
    elif moment.timestamp() < now - JUST_PASSED_S:
        # The time is shown to the minute or the hour, so one that has only just passed does not mean tomorrow.
        moment += timedelta(days=1)
    return moment.timestamp()
