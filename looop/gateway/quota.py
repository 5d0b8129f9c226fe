"""How much of a subscription's windows is used, as its provider says with each response."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress

from looop.model.money import Quota


def quota_in(headers: Mapping[str, str], now: float) -> list[Quota]:
    return [window for window in _windows(headers, now) if window.resets_at > now]


def spent_quota_in(body: bytes, now: float) -> list[Quota]:
    """From ChatGPT's refusal at its limit. Some CLIs pass on only its message, which has no time."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        if (error := json.loads(body)["error"]).get("type") == "usage_limit_reached":
            return [Quota(1.0, float(error.get("resets_at") or now + error["resets_in_seconds"]))]
    return []


def _windows(headers: Mapping[str, str], now: float) -> Iterator[Quota]:
    for window in ("5h", "7d"):
        with suppress(KeyError, ValueError):
            name = f"anthropic-ratelimit-unified-{window}"
            yield Quota(float(headers[f"{name}-utilization"]), float(headers[f"{name}-reset"]))
    for name in ("x-codex-primary", "x-codex-secondary"):
        with suppress(KeyError, ValueError):
            resets_at = headers.get(f"{name}-reset-at") or now + float(headers[f"{name}-reset-after-seconds"])
            yield Quota(float(headers[f"{name}-used-percent"]) / 100, float(resets_at))
