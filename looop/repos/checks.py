"""The one way to run a check, for workers, loops and sensors alike."""

import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace

from looop.host import files, process
from looop.model.errors import LooopError
from looop.model.text import canonical, digest, some_of
from looop.model.workers import Check, CheckResult, Doubt
from looop.repos.changes import Changes
from looop.repos.head_start import head_start
from looop.repos.protected import protected_among
from looop.repos.results import update_index
from looop.repos.setup import SetupFailed
from looop.repos.verdicts import Checked, run_checks
from looop.repos.weakening import weakened_tests
from looop.repos.workspace import Workspace

LOW_DISK_BYTES = 64 * 1024 * 1024

_DENIED = re.compile(
    r"(?i)\b(E?40[134]|unauthori[sz]ed|forbidden|auth\w*|credentials?|no matching distribution|EOFError)\b"
)


def check_commit(
    workspace: Workspace, checks: Sequence[Check], commit: str, branch: str, installed_for: str | None = None
) -> Checked:
    """Each run gets a clean checkout. Raises SetupFailed if that is no fault of a result's."""
    repo = workspace.checkout.repo

    def attempt(check: Check) -> CheckResult:
        try:
            built = workspace.prepare(commit, branch, installed_for)
        except SetupFailed as failure:
            may_be_denied = failure.lacked_credentials and _DENIED.search(failure.result.output)
            if may_be_denied or failure.is_of_the_repo:
                raise
            return as_failure_of(check, "setup", failure.result)
        if built and not built.passed:
            return as_failure_of(check, "build", built)
        with workspace.view() as view:
            return workspace.shell.run(check, view)

    def attempt_with_room(check: Check) -> CheckResult:
        result = attempt(check)
        if not result.passed and shutil.disk_usage(repo.results).free < LOW_DISK_BYTES:
            raise LooopError("the disk is too full to tell whether its check fails")
        return result

    return run_checks(checks, attempt_with_room)


def check_result(workspace: Workspace, checks: Sequence[Check], commit: str, branch: str) -> Checked:
    """A result cannot pass by changing its judge: if it touches a protected file, the base's have to pass it too."""
    changes = Changes(workspace.checkout.repo, commit)
    protected = protected_among(changes.repo, checks, changes.files)
    if not protected:
        return check_commit(workspace, checks, commit, branch)

    def check_with_the_bases_tests(place: Workspace) -> Checked:
        return check_commit(place, checks, _with_base_files(changes, protected), branch, installed_for=commit)

    with head_start(check_with_the_bases_tests, workspace) as finish:
        checked = check_commit(workspace, checks, commit, branch)
        if checked.failed:
            return checked
        workspace.shell.begin("checking it with the base's tests")
        with_base = finish()
    if with_base.failed:
        detail = f"it passes only with its changes to {some_of(protected)}"
        doubt: Doubt | None = Doubt("changed-tests", detail, with_base.failed[0].output)
    else:
        doubt = weakened_tests(changes, checks, protected)
    return Checked(checked.results, [*filter(None, [doubt]), *(checked.doubts or with_base.doubts)])


def base_is_red(workspace: Workspace, verify: str) -> bool:
    """The verdict is kept for each commit. Whoever needs it while another works it out waits for that one."""
    repo = workspace.checkout.repo
    path = repo.folder.verdicts / digest(canonical([repo.base, verify, asdict(repo.settings)]))[:32]
    with files.locked(repo.folder.verdicts / ".lock", while_waiting=workspace.shell.stop_if_wanted):
        if not path.exists():
            checked = check_commit(workspace, [Check(verify, by_person=True)], repo.base, repo.branch.name)
            if any(process.AT_A_LIMIT in result.ending for result in checked.failed):
                return True  # Not kept, as the person may raise that limit.
            files.write(path, json.dumps(bool(checked.failed)))
    return bool(json.loads(path.read_bytes()))


def _with_base_files(changes: Changes, paths: list[str]) -> str:
    """A commit on the result, in which old files are put back and added ones taken out."""
    with changes.repo.folder.scratch() as scratch:
        git = replace(changes.repo.git, index=scratch / "index")
        git("read-tree", changes.commit)
        update_index(git, {path: changes.files[path][0] for path in paths})
        return git("commit-tree", git("write-tree"), "-p", changes.commit, "-m", "Put back the base's tests")


def as_failure_of(check: Check, step: str, result: CheckResult) -> CheckResult:
    return replace(result, cmd=check.cmd, passed=False, ending=f"its {step}, `{result.cmd}`, failed: {result.ending}")
