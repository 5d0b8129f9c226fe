"""What `doctor` tries for a repo that opens pull requests. Nothing here writes."""

from collections.abc import Callable, Iterator
from shlex import quote as as_word
from urllib.parse import quote

from looop.github import ci, pulls
from looop.github.client import GitHub
from looop.host.api import HttpError
from looop.model.errors import LooopError, Refused
from looop.model.settings import Settings
from looop.repos.folder import RepoFolder
from looop.repos.origin import Origin
from looop.repos.source import Source
from looop.store.profile import Profile
from looop.tasks.pulls.agenda import address_of


def problems_of(profile: Profile, settings: Settings, name: str) -> Iterator[tuple[str, str]]:
    """Each with its fix."""
    address, label = address_of(profile, settings, name), settings.repos[name].label
    source, branch = Source.with_its_branch(profile, settings, name)
    github, origin = GitHub(profile.environ, address, {}), Origin(source, RepoFolder.of(profile, name))
    login = f"gh auth login{f' --hostname {address.host}' if address.host else ''}"

    def require_write_access() -> None:
        if not github.one("", lambda repo: repo.get("permissions", {}).get("push")):
            raise Refused("its account may not write there")

    def grant(permission: str) -> str:
        return f"give gh's token {permission} on {address}"

    if problem := _failure_of(require_write_access):
        yield f"gh cannot use {address}: {problem}", f"`{login}` with an account that may write to it"
        return
    tries: list[tuple[str, Callable[[], object], str]] = [
        ("pull requests cannot be read", lambda: pulls.from_branch(github, "looop/doctor"), grant("Pull requests")),
        ("issues cannot be read", lambda: next(github.pages("issues", len)), grant("Issues")),
        ("CI cannot be read", lambda: ci.results_of(github, branch.name), grant("Actions and Commit statuses")),
        (
            "git cannot push",
            lambda: origin.require_the_right_to_push(origin.fetch(branch.name)),
            f"see that `git push` works in {source.top} with no prompt",
        ),
    ]
    for what, attempt, fix in tries:
        if problem := _failure_of(attempt):
            yield f"{what}: {problem}", fix
    try:
        if label:
            github.one(f"labels/{quote(label, safe='')}", len)
    except HttpError as error:
        if error.status == 404:
            yield f"{address} has no label {label!r}", f"gh label create {as_word(str(label))} --repo {address}"


def _failure_of(attempt: Callable[[], object]) -> str:
    try:
        attempt()
    except LooopError as error:
        return str(error)
    return ""
