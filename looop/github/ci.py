"""What CI says of a commit: its check runs and its statuses, the latest of each."""

import re
import time
from collections import Counter
from contextlib import suppress
from typing import Literal
from urllib.parse import quote

from looop.github.client import GitHub
from looop.host.api import HttpError, Json
from looop.model.frozen import frozen
from looop.model.text import clip
from looop.model.waiting import DAY_S

LOG_LINES = 150
SAID_CHARS = 2_000

Verdict = Literal["pass", "fail", "pending", "none"]

_VERDICTS: dict[str | None, Verdict] = {
    **dict.fromkeys(("success", "neutral", "skipped"), "pass"),
    **dict.fromkeys(("failure", "error", "timed_out"), "fail"),
    **dict.fromkeys((None, "pending"), "pending"),
}


@frozen
class Result:
    name: str
    conclusion: str | None
    said: str = ""
    job: int | None = None
    """If it is one of Actions, which has a log."""

    @property
    def verdict(self) -> Verdict:
        """One that was cancelled, or never began, says nothing."""
        return _VERDICTS.get(self.conclusion, "none")


def results_of(github: GitHub, ref: str) -> list[Result]:
    def keep(page: Json) -> Json:
        rows = [[each["context"], each["state"], each["description"] or ""] for each in page["statuses"]]
        return {"sha": page["sha"], "rows": rows}

    commit = f"commits/{quote(ref, safe='')}"
    pages = list(github.pages(f"{commit}/status", keep))
    statuses = [Result(*row) for page in pages for row in page["rows"]]
    return [*_checks(github, commit, pages[0]["sha"]), *statuses]


def state_of(results: list[Result]) -> Literal["failing", "pending", "passing", "none"]:
    """No check at all is not green."""
    verdicts = {result.verdict for result in results}
    if "fail" in verdicts:
        return "failing"
    if "pending" in verdicts:
        return "pending"
    return "passing" if verdicts == {"pass"} else "none"


def evidence_of(github: GitHub, result: Result) -> str:
    """What leads up to the last error in its log, if there still is one."""
    log = ""
    with suppress(HttpError):
        log = github.log_of(result.job) if result.job else ""
    lines = [re.sub(r"^\ufeff?\d{4}-\S+Z ", "", line) for line in log.splitlines()]
    end = max((number for number, line in enumerate(lines, 1) if line.startswith("##[error]")), default=len(lines))
    return "\n".join(filter(None, [result.said, *lines[:end][-LOG_LINES:]]))


def _checks(github: GitHub, commit: str, sha: str) -> list[Result]:
    """A fine-grained token cannot read check runs, but it can read the jobs of Actions."""
    if not 0 < github.memory.get("no_checks_until", 0) - time.time() <= DAY_S:
        try:
            return _check_runs(github, commit, sha)
        except HttpError as error:
            if error.status != 403:
                raise
            github.memory["no_checks_until"] = time.time() + DAY_S
    latest = {run["workflow"]: run["id"] for run in _workflow_runs(github, sha)}

    def keep(job: Json) -> list[object]:
        return [job["name"], job["conclusion"], "", job["id"]]

    return [Result(*row) for run in latest.values() for row in github.each(f"actions/runs/{run}/jobs", keep, "jobs")]


def _check_runs(github: GitHub, commit: str, sha: str) -> list[Result]:
    """A workflow that ran again on one commit has a new suite, but so has another workflow with a job of that name."""
    runs = sorted(github.each(f"{commit}/check-runs", _check_run, "check_runs"), key=lambda run: run["id"])
    workflows = {}
    if max(Counter((run["app"], run["row"][0]) for run in runs).values(), default=0) > 1:
        with suppress(HttpError):
            workflows = {run["suite"]: run["workflow"] for run in _workflow_runs(github, sha)}
    latest = {(run["app"], workflows.get(run["suite"]), run["row"][0]): run["row"] for run in runs}
    return [Result(*row) for row in latest.values()]


def _check_run(run: Json) -> Json:
    app, suite = (run["app"] or {}).get("slug"), (run["check_suite"] or {}).get("id")
    has_failed = _VERDICTS.get(run["conclusion"]) == "fail"
    said = "\n".join(filter(None, (run["output"][key] for key in ("title", "summary", "text")))) if has_failed else ""
    row = [run["name"], run["conclusion"], clip(said, SAID_CHARS), run["id"] if app == "github-actions" else None]
    return {"id": run["id"], "app": app, "suite": suite, "row": row}


def _workflow_runs(github: GitHub, sha: str) -> list[Json]:
    """Oldest first."""

    def keep(run: Json) -> Json:
        return {"id": run["id"], "workflow": run["workflow_id"], "suite": run.get("check_suite_id")}

    return sorted(github.each("actions/runs", keep, "workflow_runs", head_sha=sha), key=lambda run: run["id"])
