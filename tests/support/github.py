"""A GitHub that the real `gh` can be pointed at. Its pull requests are branches of a real bare repository."""

import itertools
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import unquote, urlencode

import pytest

from tests.support.machine import lacks
from tests.support.schemas import conforming
from tests.support.services import serving

ME, WRITER, STRANGER, BOT = "me", "teammate", "stranger", "helper[bot]"
PERMISSIONS = {ME: "admin", WRITER: "write", STRANGER: "read", BOT: "write"}
NOT_FOUND = 404, {"message": "Not Found"}, {}
_EVENTS = {"labeled": "LabeledIssueEvent", "unlabeled": "UnlabeledIssueEvent", "renamed": "RenamedIssueEvent"}


@dataclass
class Item:
    """An issue or a pull request."""

    number: int
    title: str
    body: str
    author: str
    branch: str | None = None
    labels: list = field(default_factory=list)
    state: str = "open"
    updated_at: str = ""
    edited_at: str | None = None
    merged_as: str | None = None
    events: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    lines: list = field(default_factory=list)


def user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class GitHub:
    def __init__(self):
        self.items, self.runs, self.logs, self.requests = {}, {}, {}, []
        self.remote, self.failure, self.forbidden, self.repo_labels = None, None, None, ["looop"]
        self.after_each = lambda request, answered: answered
        self.errors = []
        self._ids = itertools.count(1)

    # What people do there

    def add(self, number, *labels, is_pr=False, body="Something is wrong. " * 30, by=WRITER, title=None):
        self.items[number] = item = Item(
            number, title or f"Item {number} " + "日本語" * 20, body, by, "x" if is_pr else None
        )
        self._touch(item)
        for label in labels:
            self.label(number, label)
        return item

    def label(self, number, label="looop", by=ME):
        self.items[number].labels.append(label)
        self._event(number, "labeled", by, label={"name": label, "color": "ffffff"})

    def unlabel(self, number, label="looop"):
        self.items[number].labels.remove(label)
        self._event(number, "unlabeled", ME, label={"name": label, "color": "ffffff"})

    def edit(self, number, body):
        item = self.items[number]
        item.body, item.edited_at = body, self._touch(item)

    def rename(self, number, title):
        self._event(number, "renamed", STRANGER, rename={"from": self.items[number].title, "to": title})
        self.items[number].title = title

    def comment(self, number, body, by=ME):
        self._touch(item := self.items[number])
        item.comments.append(made := {"id": next(self._ids), "body": body, "user": user(by)})
        return made

    def review(self, number, state, body="", lines=(), by=WRITER):
        self._touch(item := self.items[number])
        item.reviews.append(review := {"id": next(self._ids), "state": state, "body": body, "user": user(by)})
        for path, text in lines:
            place = {
                "path": path,
                "line": 1,
                "diff_hunk": "@@ -1 +1 @@\n+the line",
                "pull_request_review_id": review["id"],
            }
            item.lines.append({"id": next(self._ids), "body": text, "user": user(by), **place})

    def ci(self, ref, conclusion, name="test", log="", workflow=1):
        run = {"id": next(self._ids), "name": name, "conclusion": conclusion}
        self.runs.setdefault(self.sha(ref), []).append((workflow, run))
        self.logs[run["id"]] = log

    def close(self, number):
        self.items[number].state = "closed"
        self._touch(self.items[number])

    def merge(self, number):
        """By squashing. It closes what the text or the commits say that it closes."""
        item = self.items[number]
        text = item.body + self.remote.git("log", "--format=%B", f"main..{item.branch}")
        tree = self.remote.git("merge-tree", "--write-tree", "main", item.branch)
        item.merged_as = self.remote.git("commit-tree", tree, "-p", "main", "-m", f"{item.title} (#{number})")
        self.remote.git("update-ref", "refs/heads/main", item.merged_as)
        for closed in (number, *map(int, re.findall(r"(?i)(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)", text))):
            self.close(closed)

    @property
    def pulls(self):
        return [item for item in self.items.values() if item.branch]

    def said(self, number):
        """By looop."""
        return [each["body"] for each in self.items[number].comments if each["body"].endswith("-->")]

    def sha(self, ref):
        return self.remote.git("rev-parse", ref) if self.remote else "0" * 40

    def _touch(self, item):
        item.updated_at = f"{datetime.fromtimestamp(1_800_000_000 + next(self._ids), UTC):%Y-%m-%dT%H:%M:%SZ}"
        return item.updated_at

    def _event(self, number, kind, by, **more):
        event = {"id": next(self._ids), "event": kind, "actor": user(by), "created_at": self._touch(self.items[number])}
        self.items[number].events.append(event | more)

    # What it answers

    def answer(self, request):
        self.requests.append(request)
        try:
            answered = self.failure or self._routed(request)
        except Exception as error:
            self.errors.append(error)
            raise
        return self.after_each(request, answered)

    def _routed(self, request):
        route = unquote(request.route).removeprefix("/api/v3").replace("/api/graphql", "/graphql")
        if self.forbidden and re.search(self.forbidden, route):
            return 403, {"message": "Resource not accessible by personal access token"}, {}
        for pattern, handler in _ROUTES.items():
            if found := re.fullmatch(pattern.replace("~", "/repos/o/r"), f"{request.command} {route}"):
                answered = handler(self, request, *found.groups())
                return answered if isinstance(answered, tuple) else self._paged(request, answered)
        return NOT_FOUND

    def _paged(self, request, body):
        if not isinstance(body, list):
            return 200, body, {}
        page, size = int(request.query.get("page", 1)), int(request.query.get("per_page", 30))
        onward = f"https://{request.headers['Host']}{request.route}?{urlencode(request.query | {'page': page + 1})}"
        return (
            200,
            body[size * (page - 1) : size * page],
            {"Link": f'<{onward}>; rel="next"'} if len(body) > size * page else {},
        )

    def _issue(self, _, number):
        if not (item := self.items.get(int(number))):
            return NOT_FOUND
        fields = {name: getattr(item, name) for name in ("number", "title", "body", "state", "updated_at")}
        fields |= {"user": user(item.author), "labels": [{"name": name} for name in item.labels]}
        return conforming("Issue", fields | ({"pull_request": {}} if item.branch else {}))

    def _issues(self, request):
        wanted = set(filter(None, request.query.get("labels", "").split(",")))
        return [
            self._issue(request, n)
            for n, item in self.items.items()
            if item.state == "open" and wanted <= {*item.labels}
        ]

    def _text(self, request):
        item = self.items[request.given["variables"]["number"]]
        issue = {
            "title": item.title,
            "body": item.body,
            "lastEditedAt": item.edited_at,
            "author": {"login": item.author},
        }
        return {"data": {"repository": {"issue": issue}}}

    def _permission(self, _, login):
        return (
            conforming("RepositoryCollaboratorPermission", {"permission": PERMISSIONS[login]})
            if login in PERMISSIONS
            else NOT_FOUND
        )

    def _pull_fields(self, item):
        fields = {name: getattr(item, name) for name in ("number", "title", "body", "state", "updated_at")}
        head = {"ref": item.branch, "sha": self.sha(item.branch)}
        return fields | {"head": head, "html_url": f"https://github.example.test/o/r/pull/{item.number}"}

    def _pull(self, _, number):
        item = self.items[int(number)]
        merging = subprocess.run(
            ["git", "merge-tree", "--write-tree", "main", item.branch], cwd=self.remote.path, capture_output=True
        )
        fields = {
            "mergeable": merging.returncode == 0,
            "merged": bool(item.merged_as),
            "merge_commit_sha": item.merged_as,
        }
        return conforming(
            "PullRequest", self._pull_fields(item) | fields | {"merged_by": user(ME) if item.merged_as else None}
        )

    def _pulls(self, request):
        assert request.query["state"] == "all"
        found = (item for item in self.pulls if f"o:{item.branch}" == request.query["head"])
        return [conforming("PullRequestSimple", self._pull_fields(item)) for item in found]

    def _open_pull(self, request):
        given = request.given
        assert (conforming("ReposOwnerRepoPullsPostBody", given), given["base"]) == (given, "main")
        if any(item.branch == given["head"] and item.state == "open" for item in self.pulls):
            return 422, {"message": "Validation Failed"}, {}
        item = self.add(max([100, *self.items]) + 1, body=given["body"], by=ME, title=given["title"])
        item.branch = given["head"]
        return 201, self._pull(request, item.number), {}

    def _add_comment(self, request, number):
        assert conforming("ReposOwnerRepoIssuesIssueNumberCommentsPostBody", request.given) == request.given
        return 201, conforming("IssueComment", self.comment(int(number), request.given["body"])), {}

    def _check_runs(self, _, ref):
        more = {"app": {"slug": "github-actions"}, "status": "completed"}
        runs = [run | more | {"check_suite": {"id": run["id"]}} for _, run in self.runs.get(self.sha(ref), [])]
        return conforming("ReposOwnerRepoCommitsRefCheckRunsGetResponse200", {"check_runs": runs[::-1]})

    def _workflow_runs(self, request):
        found = self.runs.get(request.query["head_sha"], [])
        runs = [{"id": run["id"], "workflow_id": workflow, "check_suite_id": run["id"]} for workflow, run in found]
        return conforming("ReposOwnerRepoActionsRunsGetResponse200", {"workflow_runs": runs[::-1]})

    def _jobs(self, _, run_id):
        jobs = [run for runs in self.runs.values() for _, run in runs if run["id"] == int(run_id)]
        return conforming("ReposOwnerRepoActionsRunsRunIdJobsGetResponse200", {"jobs": jobs})


def _listing(attribute, name):
    return lambda fake, _, number: [
        conforming(name or _EVENTS[each["event"]], each) for each in getattr(fake.items[int(number)], attribute)
    ]


_ROUTES = {
    "GET ~": lambda *_: conforming("FullRepository", {"default_branch": "main", "permissions": {"push": True}}),
    "GET ~/labels/(.+)": lambda fake, _, name: (
        conforming("Label", {"name": name}) if name in fake.repo_labels else NOT_FOUND
    ),
    "GET ~/git/ref/heads/(.+)": lambda fake, _, name: conforming("GitRef", {"object": {"sha": fake.sha(name)}}),
    "GET ~/collaborators/(.+)/permission": GitHub._permission,
    "GET ~/issues": GitHub._issues,
    r"GET ~/issues/(\d+)": GitHub._issue,
    r"GET ~/issues/(\d+)/events": _listing("events", None),
    r"GET ~/issues/(\d+)/comments": _listing("comments", "IssueComment"),
    r"POST ~/issues/(\d+)/comments": GitHub._add_comment,
    "POST /graphql": GitHub._text,
    "GET ~/pulls": GitHub._pulls,
    "POST ~/pulls": GitHub._open_pull,
    r"GET ~/pulls/(\d+)": GitHub._pull,
    r"GET ~/pulls/(\d+)/reviews": _listing("reviews", "PullRequestReview"),
    r"GET ~/pulls/(\d+)/comments": _listing("lines", "PullRequestReviewComment"),
    "GET ~/commits/(.+)/status": lambda fake, _, ref: conforming(
        "CombinedCommitStatus", {"state": "pending", "sha": fake.sha(ref)}
    ),
    "GET ~/commits/(.+)/check-runs": GitHub._check_runs,
    "GET ~/actions/runs": GitHub._workflow_runs,
    r"GET ~/actions/runs/(\d+)/jobs": GitHub._jobs,
    r"GET ~/actions/jobs/(\d+)/logs": lambda fake, _, job: (
        302,
        b"",
        {"Location": f"https://logs.example.test/log/{job}"},
    ),
    r"GET /log/(\d+)": lambda fake, _, job: (200, fake.logs[int(job)].encode(), {"Content-Type": "text/plain"}),
}


@pytest.fixture
def github(loop, tmp_path_factory):
    """gh sends everything to the socket that its settings name, so nothing can leave the machine."""
    if not (gh := shutil.which("gh", path="/usr/local/bin:/usr/bin:/opt/homebrew/bin")):
        lacks("gh is not installed")
    folder, fake = tmp_path_factory.mktemp("gh"), GitHub()
    (folder / "gh").symlink_to(gh)
    (folder / "config.yml").write_text(f"http_unix_socket: {folder}/socket\n")
    loop.env |= {
        "PATH": f"{folder}:{loop.env['PATH']}",
        "GH_CONFIG_DIR": str(folder),
        "GH_TOKEN": "dummy-token",
        "GH_NO_UPDATE_NOTIFIER": "1",
        "DO_NOT_TRACK": "1",
    }
    with serving(fake.answer, folder / "socket") as server:
        fake.statuses = server.statuses
        yield fake
        loop.close()
    for error in fake.errors:
        raise error
