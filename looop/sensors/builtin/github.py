"""The `github` sensor: open issues and pull requests, and CI on the default branch, through `gh api`.

No item is lost to the size limit. Loops read them all from the sensor's items file. The reading shows as many as fit,
those first that are new or relabelled, and moves on to the rest of those once the loop has dealt with it.
"""

from collections.abc import Callable, Collection, Sequence

from looop.github import ci
from looop.github.client import GitHub
from looop.host import files
from looop.model.frozen import frozen
from looop.model.github import Address
from looop.model.text import clip, plain_newlines
from looop.model.world import Reading
from looop.sensors.builtin.fitting import Json, as_text, fitted, most_that_fit, version_of
from looop.store.profile import Profile

BODY_CHARS = 8_000
TITLE_CHARS = 100
SHOWN_ITEMS = 40


@frozen
class Query:
    repo: str
    parts: Collection[str]
    """Of "issues", "prs" and "ci"."""
    labels: Sequence[str]
    unlabelled: bool


def read(profile: Profile, name: str, query: Query, memory: Json, is_dealt_with: Callable[[str], bool]) -> Json:
    github = GitHub(profile.environ, Address.parse(query.repo), memory)

    def take() -> Json:
        items, last = _items(github, query), memory.get("reading")
        checks = _ci(github, last["signal"].get("ci") if last else None) if "ci" in query.parts else None
        order = _in_order(items, memory, moves_on=last is not None and is_dealt_with(Reading(last).digest))

        def build(count: int, body_chars: int) -> Json:
            return _reading(query, items, [items[key] for key in order[:count]], checks, body_chars)

        count = most_that_fit(min(len(order), SHOWN_ITEMS), lambda count: build(count, 0), spare_bytes=1_500)
        memory["shown"] = order[:count]
        everything = {kind: [item for item in items.values() if item["kind"] == kind] for kind in ("issues", "prs")}
        files.write(profile.items_of(name), as_text(profile.secrets.mask_json(everything)), sync=False)
        return fitted(TITLE_CHARS + BODY_CHARS, lambda body_chars: build(count, body_chars))

    return github.api.reading(take)


def _items(github: GitHub, query: Query) -> dict[str, Json]:
    """GitHub lists pull requests among the issues. Oldest first, so that a new one shifts no page."""
    if not {"issues", "prs"} & set(query.parts):
        return {}
    labels = {"labels": ",".join(query.labels)} if query.labels else {}
    found = github.each("issues", _item, "", state="open", sort="created", direction="asc", **labels)
    wanted = (item for item in found if item["kind"] in query.parts and not (query.unlabelled and item["labels"]))
    return {version_of([item["id"], item["labels"]]): item for item in wanted}


def _item(given: Json) -> Json:
    return {
        "kind": "prs" if "pull_request" in given else "issues",
        "id": given["number"],
        "labels": sorted(label["name"] for label in given.get("labels") or []),
        "title": given.get("title") or "",
        "author": (given.get("user") or {}).get("login"),
        "body": clip(given.get("body") or "", BODY_CHARS),
    }


def _in_order(items: dict[str, Json], memory: Json, *, moves_on: bool) -> list[str]:
    """What was already open when the sensor was added is no news."""
    known, shown = set(memory.get("known", items)), memory.get("shown", [])
    waiting = [key for key in memory.get("waiting", []) if not (moves_on and key in shown)]
    waiting = [key for key in (*waiting, *(key for key in items if key not in known)) if key in items]
    memory.update(known=list(items), waiting=waiting)
    return [key for key in dict.fromkeys((*waiting, *shown, *reversed(items))) if key in items]


def _reading(query: Query, items: dict[str, Json], shown: list[Json], checks: Json | None, body_chars: int) -> Json:
    """Of an item, only its id and labels are signal, and each has the same room whatever its title."""
    signal: Json = {"ci": checks["state"]} if checks else {}
    detail: Json = {"repo": query.repo} | ({"ci": checks["detail"]} if checks else {})
    for kind in (kind for kind in ("issues", "prs") if kind in query.parts):
        own = sorted((item for item in shown if item["kind"] == kind), key=lambda item: item["id"])
        signal[kind] = [{"id": item["id"], "labels": item["labels"]} for item in own]
        signal[f"open_{kind}"] = sum(item["kind"] == kind for item in items.values())
        detail[kind] = [_described(item, body_chars) for item in own]
    return {
        "signal": signal | ({"version": version_of(sorted(items))} if items else {}),
        "detail": detail,
        "items": True,
    }


def _described(item: Json, chars: int) -> Json:
    """The first of its room goes to its title."""
    title = {"title": clip(item["title"], min(chars, 2 * TITLE_CHARS))} if chars else {}
    body = {"body": clip(plain_newlines(item["body"]), chars - TITLE_CHARS)} if chars > TITLE_CHARS else {}
    return {"id": item["id"]} | title | body


def _ci(github: GitHub, earlier: Json | None) -> Json:
    """While none has failed and some have no verdict, the earlier state stands."""
    branch = github.one("", lambda repo: repo["default_branch"])
    results = ci.results_of(github, branch)
    failed = sorted({clip(each.name, 60) for each in results if each.verdict == "fail"})[:10]
    state = {"state": ci.state_of(results), "failed": failed}
    is_settled = state["state"] in ("failing", "passing")
    pending = sum(each.verdict == "pending" for each in results)
    return {"state": state if is_settled or not earlier else earlier, "detail": {"branch": branch, "pending": pending}}
