"""Pull requests, and what people say on them and on issues."""

from looop.github.client import GitHub, person_of
from looop.host.api import Json
from looop.model.frozen import frozen
from looop.model.github import mark_of, marked
from looop.model.syncing import Remark
from looop.model.text import clip

MAX_COMMENT_CHARS = 8_000
HUNK_LINES = 6


@frozen
class Listed:
    number: int
    url: str
    is_open: bool
    mark: str | None


@frozen
class Pull:
    is_open: bool
    head: str
    updated_at: str
    conflicts: bool
    merged_as: str | None
    merged_by: str


@frozen
class Comment:
    id: int
    mark: str | None
    """Only looop's own have one."""
    by: str | None
    """None unless a person who may write wrote it."""
    text: str

    @property
    def remark(self) -> Remark:
        return Remark(f"comment {self.id}", "comment", str(self.by), self.text)


def from_branch(github: GitHub, branch: str) -> list[Listed]:
    head = f"{github.address.repo.partition('/')[0]}:{branch}"
    return [Listed(*row) for row in github.each("pulls", _listed, head=head, state="all")]


def open_one(github: GitHub, branch: str, base: str, title: str, body: str) -> Listed:
    return Listed(*github.post("pulls", {"head": branch, "base": base, "title": title, "body": body}, _listed))


def read(github: GitHub, number: int) -> Pull:
    def keep(pull: Json) -> Json:
        return {
            "is_open": pull["state"] == "open",
            "head": pull["head"]["sha"],
            "updated_at": pull["updated_at"],
            "conflicts": pull["mergeable"] is False,  # It is null while GitHub works that out.
            "merged_as": (pull["merge_commit_sha"] or pull["head"]["sha"]) if pull["merged"] else None,
            "merged_by": (pull["merged_by"] or {}).get("login", "someone"),
        }

    return Pull(**github.one(f"pulls/{number}", keep))


def comments_on(github: GitHub, number: int) -> list[Comment]:
    """On an issue, or in a pull request's conversation. Oldest first."""

    def keep(comment: Json) -> list[object]:
        body = comment.get("body") or ""
        return [comment["id"], mark_of(body), person_of(comment["user"]), clip(body, MAX_COMMENT_CHARS)]

    rows = github.each(f"issues/{number}/comments", keep)
    return [Comment(id, mark, by if not mark and github.may_write(by) else None, text) for id, mark, by, text in rows]


def comment(github: GitHub, number: int, text: str, mark: str) -> None:
    github.post(f"issues/{number}/comments", {"body": marked(text, mark)})


def remarks_on(github: GitHub, number: int) -> list[Remark]:
    """From people who may write. The words of an approval ask for nothing, and a draft review has yet to be sent."""
    reviews = github.each(f"pulls/{number}/reviews", _review)
    unsaid = {review["id"] for review in reviews if review["state"] in ("PENDING", "DISMISSED")}
    lines = [line for line in github.each(f"pulls/{number}/comments", _line) if line["review"] not in unsaid]
    asking = [each for each in reviews if each["state"] in ("CHANGES_REQUESTED", "COMMENTED") and each["text"].strip()]
    found = [each.remark for each in comments_on(github, number) if each.by]
    found += [Remark(f"review {e['id']}", "review", e["by"], e["text"]) for e in asking if github.may_write(e["by"])]
    return found + [Remark(f"line {e['id']}", "line", e["by"], e["text"]) for e in lines if github.may_write(e["by"])]


def _listed(pull: Json) -> list[object]:
    return [pull["number"], pull["html_url"], pull["state"] == "open", mark_of(pull["body"] or "")]


def _review(review: Json) -> Json:
    text = clip(review["body"] or "", MAX_COMMENT_CHARS)
    return {"id": review["id"], "state": review["state"], "by": person_of(review["user"]), "text": text}


def _line(comment: Json) -> Json:
    line = comment.get("line") or comment.get("original_line")
    hunk = clip("\n".join(comment["diff_hunk"].splitlines()[-HUNK_LINES:]), 1_000)
    text = f"{comment['path']}{f':{line}' if line else ''}\n{hunk}\n\n{clip(comment['body'], MAX_COMMENT_CHARS)}"
    return {
        "id": comment["id"],
        "review": comment["pull_request_review_id"],
        "by": person_of(comment["user"]),
        "text": text,
    }
