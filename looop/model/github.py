"""Where a repo is on GitHub, what a task knows of its issue and its pull request, and text that is safe to post."""

import re
from typing import Self

from looop.model.errors import BadInput
from looop.model.frozen import frozen

MAX_REPAIRS = 5
"""Revisions for red CI or a conflict, with no word from a person in between."""

_NAME = r"\w[\w.-]*/[\w.-]+"
_HOST = r"[A-Za-z0-9][A-Za-z0-9.-]*"
_ORIGIN = re.compile(
    rf"(?:https?://(?:[^/@]*@)?(?P<web>{_HOST}(?::\d+)?)/|ssh://(?:[^/@]*@)?(?P<ssh>{_HOST})(?::\d+)?/"
    rf"|(?:[^/@]*@)?(?P<scp>{_HOST}):/?)(?P<repo>{_NAME}?)(?:\.git)?/?",
    re.ASCII,
)
_ACTS_ON_GITHUB = re.compile(
    r"(?i)(@(?=\w)|#(?=\d)|\bGH-(?=\d)|/(?:issues|pull)/(?=\d)"
    r"|\[(?=(?:skip ci|ci skip|no ci|skip actions|actions skip)]))"
)
_OWN_MARK = re.compile(r"\n<!-- looop ([0-9a-f]+) -->\s*\Z")


@frozen
class Address:
    repo: str
    host: str | None = None
    """By default, the one that gh takes."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := re.fullmatch(rf"(?:({_HOST}(?::\d+)?)/)?({_NAME})", text, re.ASCII)):
            raise BadInput(f"{text!r} should be OWNER/REPO, or HOST/OWNER/REPO for GitHub Enterprise")
        return cls(found[2], found[1])

    @classmethod
    def of_origin(cls, url: str) -> Self | None:
        if not (found := _ORIGIN.fullmatch(url)):
            return None
        host = (found["web"] or found["ssh"] or found["scp"]).lower()
        if "." not in host:  # An alias of ssh's.
            return None
        return cls(found["repo"], "github.com" if host.endswith(".github.com") else host)

    def __str__(self) -> str:
        return self.repo if self.host in (None, "github.com") else f"{self.host}/{self.repo}"


@frozen
class Issue:
    number: int
    title: str
    author: str
    author_may_write: bool
    label: str
    labelled_by: str


@frozen
class PullRequest:
    number: int
    url: str
    branch: str
    basis: str = ""
    """A commit of the task's whose work the branch has. The next push carries what has changed since."""
    rounds: int = 0
    """How many the task had when it was opened."""
    ci: str = ""


def defused(text: str) -> str:
    """A space of no width keeps it from pinging anyone, closing an issue or skipping CI, also in a commit's message."""
    return _ACTS_ON_GITHUB.sub("\\1\u200b", text)


def marked(text: str, mark: str) -> str:
    """gh posts under the person's own account, so only this tells looop's words from theirs."""
    return f"{text}\n\n<!-- looop {mark} -->"


def mark_of(body: str) -> str | None:
    found = _OWN_MARK.search(body)
    return found and found[1]
