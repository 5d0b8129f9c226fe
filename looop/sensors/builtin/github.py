"""The `github` sensor: open issues and pull requests, and CI on the default branch, through `gh api`.

No item is lost to the size limit. Loops read them all from the sensor's items file. The reading shows as many as fit,
those first that are new or relabelled, and moves on to the rest of those once the loop has dealt with it.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from looop.host import files, process
from looop.model.errors import LooopError
from looop.model.text import clip, one_line
from looop.model.world import Reading
from looop.sensors.builtin.api import MAX_BODY_BYTES, Api, Response
from looop.sensors.builtin.fitting import Json, as_text, fitted, most_that_fit, version_of
from looop.store.profile import Profile

TIMEOUT_S = 30
BODY_CHARS = 8_000
SHOWN_ITEMS = 40

_FAILED = ("failure", "error", "timed_out", "action_required", "startup_failure")


@dataclass(frozen=True)
class Query:
    repo: str
    parts: Collection[str]
    """Of "issues", "prs" and "ci"."""
    labels: Sequence[str]
    unlabelled: bool


def read(profile: Profile, name: str, query: Query, memory: Json, is_dealt_with: Callable[[str], bool]) -> Json:
    api = Api(lambda url, headers: _gh(profile, url, headers), memory)

    def take() -> Json:
        items, last = _items(api, query), memory.get("reading")
        ci = _ci(api, query.repo, last["signal"].get("ci") if last else None) if "ci" in query.parts else None
        order = _in_order(items, memory, moves_on=last is not None and is_dealt_with(Reading(last).digest))

        def build(count: int, body_chars: int) -> Json:
            return _reading(query, items, [items[key] for key in order[:count]], ci, body_chars)

        count = most_that_fit(min(len(order), SHOWN_ITEMS), lambda count: build(count, 0), spare_bytes=1_500)
        memory["shown"] = order[:count]
        everything = {kind: [item for item in items.values() if item["kind"] == kind] for kind in ("issues", "prs")}
        files.write(profile.items_of(name), as_text(profile.secrets.mask_json(everything)), sync=False)
        return fitted(600, lambda body_chars: build(count, body_chars))

    return api.reading(take)


def _items(api: Api, query: Query) -> dict[str, Json]:
    """GitHub lists pull requests among the issues. Oldest first, so that a new one shifts no page."""
    if not {"issues", "prs"} & set(query.parts):
        return {}
    filters = {"state": "open", "per_page": 100, "sort": "created", "direction": "asc"}
    url = (
        f"repos/{query.repo}/issues?{urlencode(filters | ({'labels': ','.join(query.labels)} if query.labels else {}))}"
    )
    found = (item for page in api.pages(url, lambda page: [_item(each) for each in page]) for item in page)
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


def _reading(query: Query, items: dict[str, Json], shown: list[Json], ci: Json | None, body_chars: int) -> Json:
    """Of an item, only its id and labels are signal, and each has the same room whatever its title."""
    signal: Json = {"ci": ci["state"]} if ci else {}
    detail: Json = {"repo": query.repo} | ({"ci": ci["detail"]} if ci else {})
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
    text = {"title": clip(item["title"], min(chars, 200)), "body": one_line(item["body"], chars - 99)} if chars else {}
    return {"id": item["id"]} | {key: value for key, value in text.items() if key == "title" or chars > 100}


def _ci(api: Api, repo: str, earlier: Json | None) -> Json:
    """Checks and commit statuses together. While some are under way and none has failed, the earlier state stands."""

    def named(key: str, name: str, result: str) -> Callable[[Json], list[Any]]:
        return lambda page: [[each[name], each[result] or "pending"] for each in page[key]]

    [branch] = api.pages(f"repos/{repo}", lambda body: body["default_branch"])
    commit = f"repos/{repo}/commits/{quote(branch, safe='')}"
    pages = [
        *api.pages(f"{commit}/check-runs?per_page=100", named("check_runs", "name", "conclusion")),
        *api.pages(f"{commit}/status?per_page=100", named("statuses", "context", "state")),
    ]
    results = [result for page in pages for result in page]
    failed = sorted({clip(name, 60) for name, result in results if result in _FAILED})[:10]
    pending = sum(result == "pending" for _, result in results)
    state = {
        "state": "failing" if failed else "pending" if pending else "passing" if results else "none",
        "failed": failed,
    }
    is_settled = failed or (results and not pending)
    return {"state": state if is_settled or not earlier else earlier, "detail": {"branch": branch, "pending": pending}}


def _gh(profile: Profile, url: str, headers: dict[str, str]) -> Response:
    given = (word for name, value in headers.items() for word in ("--header", f"{name}: {value}"))
    env = {name: value for name, value in profile.environ.items() if name not in ("CLICOLOR_FORCE", "GH_FORCE_TTY")}
    job = process.Command(["gh", "api", "--include", *given, url], Path("/"), env, TIMEOUT_S, keep_bytes=MAX_BODY_BYTES)
    ended = process.run(job)
    if not (found := re.match(rb"(?s)HTTP/\S+ (\d{3})(.*?)\r?\n\r?\n", ended.stdout)):
        said = one_line(ended.stderr.decode(errors="replace"), 300) or ended.in_words
        hints = {
            4: "gh is not logged in; run `gh auth login`",
            process.CANNOT_START: "gh, GitHub's CLI, is not on PATH",
        }
        raise LooopError(hints.get(ended.code, f"gh: {said}"))
    fields = re.findall(r"(?m)^([\w-]+): *(.*?)\r?$", found[2].decode(errors="replace"))
    return Response(int(found[1]), {name.lower(): value for name, value in fields}, ended.stdout[found.end() :])
