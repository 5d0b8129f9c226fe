"""The journal, back to its first line, and why each move was made."""

from contextlib import suppress
from functools import lru_cache
from itertools import islice

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from looop.host import files
from looop.model.errors import LooopError
from looop.model.frozen import frozen
from looop.snapshots.chain import Chain
from looop.snapshots.versions import Versions
from looop.status.idle import why_idle
from looop.status.why import explain
from looop.store import journal
from looop.store.profile import Profile
from looop.web.site import Screen, Site, Visit

PAGE = 100


@frozen
class Move:
    offset: int
    time: str | None
    text: str | None
    snapshot: str | None


def view(visit: Visit) -> Screen:
    profile, words = visit.profile, visit.params.get("words", "")
    end = min(visit.number("before", files.size(profile.journal)), files.size(profile.journal))
    found = _search(visit.site, end, words)
    is_the_latest = not (words or visit.params.get("before"))
    values = {
        "words": words,
        "moves": found[:PAGE],
        "older": found[PAGE - 1].offset if len(found) > PAGE else None,
        "is_the_latest": is_the_latest,
        "just_now": why_idle(Chain.to_read(profile), visit.health, with_the_last_move=False) if is_the_latest else [],
    }
    return Screen("history.html", "History", values)


def moves(profile: Profile, count: int, end: int | None = None, words: str = "") -> list[Move]:
    lines = journal.backwards(profile, files.size(profile.journal) if end is None else end, words.split())
    return [Move(offset, **journal.fields_of(line)) for offset, line in islice(lines, count)]


@lru_cache(16)
def _search(site: Site, end: int, words: str) -> list[Move]:
    """The journal only grows, so an open tab does not search it again at each look."""
    return moves(site.profile, PAGE + 1, end, words)


def why(site: Site, request: Request) -> Response:
    chain = Chain.to_read(site.profile)
    told, policy_diff = explain(chain, chain.find(request.path_params["snapshot"])), ""
    with suppress(LooopError):  # Without git there is no history of the policy.
        versions = Versions(site.profile)
        policy_diff = versions.diff(versions.find(told.id))
    return HTMLResponse(site.render("why.html", told=told, policy_diff=policy_diff))
