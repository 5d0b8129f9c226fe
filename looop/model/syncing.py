"""One sync with GitHub: the writer's agenda, and the news that comes back. Any step of it can be taken twice."""

from dataclasses import dataclass, field
from typing import Literal

from looop.model.frozen import frozen
from looop.model.github import Address, Issue, PullRequest
from looop.model.tasks import Retry


@frozen
class Push:
    start: str
    commit: str
    message: str
    title: str
    body: str
    """These two are for its pull request, if it has none yet."""


@frozen
class Followed:
    """A task that has an issue or a pull request, or is to get one."""

    task: str
    mark: str
    """Tells its pull request from that of any other task."""
    stamp: str
    """It differs once the task has moved on."""
    issue: Issue | None
    pull: PullRequest | None
    push: Push | None
    posts: dict[str, str]
    """The comments that are still to be made, by their marks."""
    question: str | None
    """The mark of the comment that waits for an answer."""
    heard: list[str]
    takes: Literal["nothing", "comments", "everything"]
    """What of its pull request may become a revision now."""
    result: str | None
    """Its last commit, if all of that has been pushed."""


@frozen
class Agenda:
    id: str
    address: Address
    label: str | None
    known_labels: dict[int, int]
    followed: list[Followed]


@frozen
class Labelled:
    """An issue that has been given the label since the last sync."""

    number: int
    event: int
    issue: Issue | None = None
    body: str = ""
    refusal: str = ""
    needs_a_new_label: bool = False


@frozen
class Remark:
    key: str
    kind: Literal["comment", "review", "line", "ci", "conflict"]
    by: str
    """A person, or a check."""
    text: str = ""


@frozen
class Restart:
    """Where a revision begins."""

    commit: str
    base: str
    head: str | None
    """Of the pull request's branch."""
    conflicts: str = ""


@frozen
class End:
    state: Literal["landed", "dropped"]
    why: str
    commit: str | None = None


@dataclass
class TaskNews:
    """It is filled in step by step, so that what was done before a failure is known."""

    task: str
    mark: str
    stamp: str
    pull: PullRequest | None = None
    pushed: str | None = None
    posted: list[str] = field(default_factory=list)
    ci: str | None = None
    answers: list[Remark] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    restart: Restart | None = None
    end: End | None = None
    problem: str = ""
    """What needs a person."""
    is_whole: bool = False


@dataclass
class News:
    id: str
    labelled: list[Labelled] = field(default_factory=list)
    tasks: list[TaskNews] = field(default_factory=list)
    problem: str = ""


@frozen
class Watch:
    """What the writer keeps for one repo."""

    labels: dict[int, int] = field(default_factory=dict)
    """For each issue, the last labelling that has been dealt with."""
    retry: Retry | None = None
