"""Labelled issues. One counts only if its label was put on by someone who may write, and on the text as it is."""

from collections.abc import Iterator, Mapping

from looop.github.client import GitHub, person_of
from looop.host.api import HttpError, Json
from looop.model.github import Issue
from looop.model.syncing import Labelled

# The text comes with the time of its last edit, so that no edit can fall between the two.
_TEXT = """\
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) { title body lastEditedAt author { login } } }
}"""


def with_the_label(github: GitHub, label: str) -> dict[int, str]:
    """The open ones, each with the time of its last change. Oldest first."""

    def keep(item: Json) -> list[object] | None:
        return None if "pull_request" in item else [item["number"], item["updated_at"]]

    return dict(github.each("issues", keep, labels=label, state="open", sort="created", direction="asc"))


def newly_labelled(
    github: GitHub, label: str, listed: Mapping[int, str], known: Mapping[int, int]
) -> Iterator[Labelled]:
    for number, updated_at in listed.items():
        last = github.until_it_changes(f"issue {number}", updated_at, lambda: _labelling(github, number, label))  # noqa: B023
        if last and last["id"] != known.get(number):
            yield _judged(github, number, label, last)


def why_withdrawn(github: GitHub, issue: Issue) -> str:
    """For one that the list lacks. Empty if the list only lagged, or is of another label by now."""
    number, label = issue.number, issue.label

    def keep(body: Json) -> Json:
        return {"state": body["state"], "labels": [each["name"].casefold() for each in body["labels"]]}

    try:
        found = github.one(f"issues/{number}", keep)
    except HttpError as error:
        if error.status not in (404, 410):
            raise
        return f"issue #{number} is gone"
    if found["state"] == "closed":
        return f"issue #{number} was closed"
    return "" if label.casefold() in found["labels"] else f"the label was taken off issue #{number}"


def _labelling(github: GitHub, number: int, label: str) -> Json | None:
    """The newest, and whether the title was changed after it."""

    def keep(event: Json) -> Json | None:
        is_labelling = event["event"] == "labeled" and event["label"]["name"].casefold() == label.casefold()
        if not (is_labelling or event["event"] == "renamed"):
            return None
        return {
            "id": event["id"],
            "by": person_of(event["actor"]),
            "at": event["created_at"],
            "renames": not is_labelling,
        }

    events = sorted(github.each(f"issues/{number}/events", keep), key=lambda event: event["id"])
    last = next((event for event in reversed(events) if not event["renames"]), None)
    return last and last | {"is_renamed": events[-1]["renames"]}


def _judged(github: GitHub, number: int, label: str, labelling: Json) -> Labelled:
    event, by = labelling["id"], labelling["by"]
    if not github.may_write(by):
        return Labelled(number, event, refusal=f"{by or 'a bot'} put the label on, and may not write to the repo")
    text = github.query(_TEXT, lambda data: dict(data["repository"]["issue"]), number=number)
    is_renamed = (_labelling(github, number, label) or labelling)[
        "is_renamed"
    ]  # Read again, now that we have the title.
    if is_renamed or (text["lastEditedAt"] or "") >= labelling["at"]:
        refusal = "it was edited after it was labelled; read it, take the label off and put it on again"
        return Labelled(number, event, refusal=refusal, needs_a_new_label=True)
    author = (text["author"] or {}).get("login")
    issue = Issue(
        number,
        text["title"],
        author or "someone",
        author_may_write=github.may_write(author),
        label=label,
        labelled_by=by,
    )
    return Labelled(number, event, issue, text["body"])
