"""The sensor that runs a command on the tip of a repo's branch, as a worker's check would be run."""

import shlex
from dataclasses import asdict
from pathlib import Path

from looop.model.errors import RepoTrouble
from looop.model.settings import Settings
from looop.model.text import canonical, digest
from looop.model.workers import Check, RepoSettings
from looop.model.world import Reading
from looop.repos.checks import check_commit
from looop.repos.commands import as_one_word
from looop.repos.trying import scratch_workspace, shell_for
from looop.sensors.builtin.fitting import Json
from looop.sensors.builtin.local import outcome_of
from looop.store.profile import Profile
from looop.store.repos import name_of_path

SHOWN_CHARS = 1_000


def verify_of(profile: Profile, settings: Settings, name: str, memory: Json) -> Json:
    """The repo's own `verify`, so that the command is stored in one place."""
    repo = settings.repo_named(name)
    if not repo.verify:
        return _failure(f"{name} has no verify", "", f"`looop repo add {shlex.quote(name)} --verify CMD` sets it")
    path = profile.expand(repo.path)
    return _reading(profile, settings, settings.repo_settings(name), path, repo.verify, memory, needs_proof=True)


def command_on(profile: Profile, settings: Settings, path: Path, cmd: str, memory: Json, *, needs_proof: bool) -> Json:
    """With the environment of the repo at `path`, if the settings have it."""
    name = name_of_path(profile, settings, path)
    repo = settings.repo_settings(name) if name else RepoSettings(f"sensor-{digest(str(path))[:12]}")
    return _reading(profile, settings, repo, path, cmd, memory, needs_proof)


def _reading(
    profile: Profile,
    settings: Settings,
    repo_settings: RepoSettings,
    path: Path,
    cmd: str,
    memory: Json,
    needs_proof: bool,
) -> Json:
    """A commit that passed is not run again; each that fails is news.

    With `needs_proof`, a failure is news only once the command has passed here, or `repo check` has found that it runs.
    """
    try:
        with scratch_workspace(shell_for(profile, settings), repo_settings, path) as workspace:
            repo = workspace.checkout.repo
            key = digest(canonical([cmd, repo.base, asdict(repo_settings)]))
            if memory.get("passed") == key:
                return dict(memory["reading"])
            checked = check_commit(workspace, [Check(cmd, by_person=True)], repo.base, repo.branch.name)
    except RepoTrouble as trouble:
        cause, _, output = str(trouble).partition("\n")
        return _failure(cause, output, trouble.fix)
    [result] = checked.results
    if not result.ran or (needs_proof and not result.passed and not repo.folder.has_run(cmd)):
        cause = (
            f"has not been seen to run in the sandbox ({result.ending})"
            if result.ran
            else f"cannot run: {result.ending}"
        )
        fix = f"`looop repo add {shlex.quote(str(path))} --verify {as_one_word(cmd)}` tries it, and says what it lacks"
        return _failure(f"`{cmd[:200]}` {cause}", result.output, fix)
    signal = {"ok": result.passed, "exit": result.code} | ({} if result.passed else {"commit": repo.base[:12]})
    reading = outcome_of(signal, result.output, doubts=[doubt.kind for doubt in checked.doubts])
    if result.passed:
        memory.update(passed=key, reading=reading)
        if not repo.folder.has_run(cmd):
            repo.folder.note_run(cmd)
    return reading


def _failure(cause: str, output: str, fix: str) -> Json:
    """That of a sensor which failed, so that no rule takes it for failing tests."""
    return dict(Reading.failure(cause, output[-SHOWN_CHARS:], fix).value)
