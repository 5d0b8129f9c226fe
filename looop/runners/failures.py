"""Tells failures apart: login, usage limit, transient, bad answer. Only a runner's own errors are looked at."""

import re

from looop.host.process import Exit
from looop.model.faults import Fault, FaultKind
from looop.model.text import one_line
from looop.runners.base import Error, Stream
from looop.runners.resets import reset_time

STDERR_CHARS = 2_000

_STATUS = re.compile(r"(?:^|status:? |code\W{1,3}|HTTP |Error: )([45]\d\d)\b")
_WORDS: dict[FaultKind, str] = {
    "usage_limit": r"usage.limit|(hit|reached) your .{0,20}limit|(hour|daily|weekly|session) limit|exhausted your"
    r"|out of (extra usage|credits)|insufficient.quota|quota exceeded|exceeded your current quota|credit balance",
    "login": r"not logged in|run /login|log ?in again|sign in again|login (has )?expired|authentication.(error|failed)"
    r"|unauthori[sz]ed|unauthenticated|invalid.{1,3}api.key|api.key.{0,20}(not valid|missing|not found)|no api key"
    r"|token (has |was |is )?(expired|revoked)|be refreshed|set an auth method|specify the gemini_api_key"
    r"|missing environment variable",
    "transient": r"rate.?limit|overloaded|high demand|server.error|unavailable|disconnected|connection|network"
    r"|error: terminated|timed out|fetch failed|ECONN",
    "bad_answer": r"max_output_tokens|output token maximum",
    "rejected": r"bad request|invalid.request",
}


def fault_of(stream: Stream, ended: Exit, now: float) -> Fault | None:
    """Why the run failed; None if it did not. Exit code 0 is not enough, and a hang after the result is no harm."""
    if ended.stopped == "stopped":
        return Fault("stopped")
    if ended.stopped == "limit":
        return Fault("limit", ended.excess)
    if stream.finished and not stream.error and (ended.code == 0 or ended.stopped):
        return None
    if ended.stopped == "allowance":
        return Fault("allowance")
    if stream.error:
        fault = classify(stream.error, now)
        if fault.kind != "crashed" or not ended.stopped:
            return fault
    elif ended.ok:
        return None
    said = ended.stderr.decode(errors="replace").strip()[-STDERR_CHARS:]
    if (fault := classify(Error(said), now)).kind != "crashed":
        return fault
    if ended.stopped == "timeout":
        return Fault("timeout")
    return Fault("crashed", f"{ended.in_words}: {one_line(said[-300:])}" if said else ended.in_words)


def classify(error: Error, now: float) -> Fault:
    text = error.message[:STDERR_CHARS]
    status = error.status
    if not status and (found := _STATUS.search(text)):
        status = int(found[1])
    in_words = next((kind for kind, words in _WORDS.items() if re.search(words, text, re.IGNORECASE)), None)
    words_outrank_status = in_words in ("usage_limit", "login")
    by_status = None if words_outrank_status else _by_status(status)
    kind = error.kind or by_status or in_words
    resets_at = error.resets_at or reset_time(text, now) if kind == "usage_limit" else None
    return Fault(kind or "crashed", one_line(text, 300), resets_at)


def _by_status(status: object) -> FaultKind | None:
    match status:
        case 401 | 403:
            return "login"
        case 402:
            return "usage_limit"
        case int() if status in (408, 409, 429) or status >= 500:
            return "transient"
        case int():
            return "rejected"
    return None
