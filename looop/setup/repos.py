"""Adding a repo: its commands are found, stored, and tried."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict, field, replace
from pathlib import Path
from typing import Any, Literal

from looop.model.errors import BadInput, Refused, RepoTrouble
from looop.model.frozen import frozen
from looop.model.github import Address
from looop.model.schema import validate
from looop.model.settings import Settings
from looop.model.text import some_of
from looop.model.workers import Check, RepoSettings
from looop.repos.checks import check_commit
from looop.repos.commands import as_one_word
from looop.repos.diagnosis import absent_submodules, obstacle_to
from looop.repos.proposals.base import Proposal
from looop.repos.proposals.choosing import commit_hooks, propose
from looop.repos.publishing import require_publishable
from looop.repos.repo import Repo
from looop.repos.setup import SetupFailed
from looop.repos.shell import Shell
from looop.repos.source import Source
from looop.repos.trying import scratch_workspace, shell_for
from looop.repos.workspace import Workspace
from looop.store import repos
from looop.store.profile import Profile
from looop.store.settings import read_settings


@frozen
class Wishes:
    """What the person has said. An empty command means that there is to be none."""

    name: str | None = None
    branch: str | None = None
    setup: str | None = None
    build: str | None = None
    verify: str | None = None
    copy: list[str] = field(default_factory=list)
    land: str | None = None
    github: str | None = None
    backlog: str | None = None


@frozen
class Trial:
    outcome: Literal["pass", "fail", "unchecked", "blocked"]
    """`blocked` means that no worker could mend it."""
    message: str
    commit: str | None = None
    output: str = ""
    fix: str = ""
    remarks: list[str] = field(default_factory=list)


def locate(profile: Profile, path: Path, branch: str | None = None) -> Source:
    """Raises BadInput unless work could start from it."""
    try:
        source = Source.find(profile, path.expanduser())
        source.require_package(source.branch(branch).tip)
    except Refused as refusal:
        raise BadInput(str(refusal)) from None
    return source


def add(profile: Profile, path: Path, wishes: Wishes, *, proposing: bool = True) -> str:
    """Returns its name. A command that is neither given nor stored yet is proposed from the repo's files."""
    settings = read_settings(profile)
    name = wishes.name or repos.name_for(profile, settings, path.expanduser().resolve())
    validate(Settings, {"repos": {name: "/"}}, "--name")
    entry = repos.entry_of(profile, name)
    source = locate(profile, path, wishes.branch or entry.get("branch"))
    if name not in settings.repos or profile.expand(entry["path"]).resolve() != source.path:
        entry["path"] = str(source.path)
    given = {key: getattr(wishes, key) for key in ("branch", "setup", "build", "verify", "land", "github", "backlog")}
    entry |= {key: value or None for key, value in given.items() if value is not None}
    if wishes.copy:
        entry["copy"] = list(dict.fromkeys([*entry.get("copy", []), *wishes.copy]))
    validate(Settings, {"repos": {name: entry}}, "repo add")
    if entry.get("land") == "pr":
        require_an_origin_on_github(source, entry.get("github"))
    if proposing and not ("setup" in entry and entry.get("verify")):
        with scratch_workspace(
            shell_for(profile, settings), RepoSettings(name, entry.get("branch")), source.path
        ) as found:
            entry = _completed(entry, propose(found.checkout.repo))
    repos.write_entry(profile, name, entry)
    return name


def require_an_origin_on_github(source: Source, github: str | None) -> None:
    if not source.origin_url:
        raise BadInput(f"{source.top} has no remote called origin, so nothing could be pushed")
    if not (Address.parse(github) if github else Address.of_origin(source.origin_url)):
        raise BadInput(f"cannot tell where the origin of {source.top} is on GitHub; say --github OWNER/REPO")


def _completed(entry: dict[str, Any], proposal: Proposal) -> dict[str, Any]:
    """The proposed `build` relies on the proposed `setup`."""
    proposal = replace(proposal, setup=None, build=None) if "setup" in entry else proposal
    proposed = {key: value for key, value in asdict(proposal).items() if value}
    return {"path": entry["path"]} | proposed | entry | ({} if entry.get("verify") else {"verify": proposal.verify})


def try_out(shell: Shell, settings: Settings, name: str) -> Trial:
    """Prepares the environment and runs `verify` on the branch, just as for a worker."""
    entry = settings.repo_named(name)
    try:
        with scratch_workspace(shell, settings.repo_settings(name), shell.profile.expand(entry.path)) as workspace:
            repo = workspace.checkout.repo
            require_publishable(repo.source, "looop/ID")
            trial = _verify(workspace, entry.verify)
            return replace(trial, commit=repo.base, remarks=[*trial.remarks, *_remarks(repo, entry.verify)])
    except SetupFailed as failure:
        return Trial("blocked", f"setup failed: {failure.result.ending}", output=failure.result.output, fix=failure.fix)
    except RepoTrouble as trouble:
        return Trial("blocked", str(trouble), fix=trouble.fix)


def _verify(workspace: Workspace, verify: str | None) -> Trial:
    repo, shell = workspace.checkout.repo, workspace.shell
    if not verify:
        workspace.prepare(repo.base, repo.branch.name)
        fix = f"say how with `{_adding(repo)} --verify CMD`"
        return Trial("unchecked", "cannot tell how its tests are run, so no result would be checked", fix=fix)
    checked = check_commit(workspace, [Check(verify, by_person=True)], repo.base, repo.branch.name)
    [result], where = checked.results, f"{repo.branch.name} at {repo.base[:12]}"
    if not result.passed and (obstacle := obstacle_to(repo, shell, result)):
        return Trial("blocked", f"verify cannot run: {obstacle.why}", output=result.output, fix=obstacle.fix)
    repo.folder.note_run(verify)
    if result.passed:
        return Trial("pass", f"verify passes on {where}", remarks=[f"flaky: {each.detail}" for each in checked.doubts])
    fix = f"if it passes in your own clone, `{_adding(repo)}` takes --setup, --build, --copy and --verify"
    return Trial("fail", f"verify runs, and fails on {where}: {result.ending}", output=result.output, fix=fix)


def _remarks(repo: Repo, verify: str | None) -> Iterator[str]:
    if absent := absent_submodules(repo):
        yield f"workers will not have the submodule {some_of(absent)}, as you have not checked it out"
    for hook, command in commit_hooks(repo).items():
        if not command:
            yield f"workers skip the commit hook {hook}; to have its checks count, add them to --verify"
        elif verify and command not in verify:
            options = f"--verify {as_one_word(f'{verify} && {command}')}"
            if command.startswith("pre-commit"):  # Its hooks are downloads.
                setup = " && ".join(filter(None, [repo.settings.setup, "pre-commit install-hooks"]))
                options = f"--setup {as_one_word(setup)} {options}"
            yield f"workers skip the commit hooks in {hook}; to have them count:\n  {_adding(repo)} {options}"


def _adding(repo: Repo) -> str:
    return f"looop repo add {shlex.quote(repo.settings.name)}"
