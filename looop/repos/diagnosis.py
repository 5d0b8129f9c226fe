"""Telling tests that fail from tests that cannot run in a checkout, which no worker could mend."""

import re
import shlex
from dataclasses import replace

from looop.host import files
from looop.model import fixes
from looop.model.frozen import frozen
from looop.model.text import some_of
from looop.model.workers import Check, CheckResult
from looop.repos.checks import check_commit
from looop.repos.repo import SUBMODULE, Repo
from looop.repos.results import LITTER
from looop.repos.shell import Shell
from looop.repos.trying import scratch_workspace

MAX_COPIED_BYTES = 1024 * 1024
MAX_TRIED_ALONE = 4

_MISSING_PACKAGE = re.compile(r"No module named '?([\w-]+)|Cannot find (?:module|package) '([@\w][^']*)'")
_NO_NETWORK = re.compile(
    r"failure in name resolution|EAI_AGAIN|ENOTFOUND|Network is unreachable|Could not resolve host"
)
_NO_TESTS = re.compile(r"no tests ran|Missing script|No rule to make target|error: unrecognized arguments")


@frozen
class Obstacle:
    why: str
    fix: str


def obstacle_to(repo: Repo, shell: Shell, failed: CheckResult) -> Obstacle | None:
    add = f"looop repo add {shlex.quote(repo.settings.name)}"
    installs = f"say what installs it with `{add} --setup CMD`, or give another command with --verify"
    if failed.ending == "timed out":
        longer = fixes.to_set("worker_timeout", 2 * shell.timeout_s)
        return Obstacle(
            "it timed out", f"allow longer with {longer}, or give a quicker command with `{add} --verify CMD`"
        )
    if not failed.ran:
        why = f"it {failed.ending}" if "find" in failed.ending else f"it ended with {failed.ending}"
        return Obstacle(why, installs)
    if absent := [path for path in absent_submodules(repo) if path.rpartition("/")[2] in failed.output]:
        fix = f"run `git submodule update --init --recursive` in {repo.source.top}"
        return Obstacle(f"the submodule {some_of(absent)} is not checked out", fix)
    if package := _missing_package(repo, failed.output):
        return Obstacle(f"{package} is not installed", installs)
    if _NO_NETWORK.search(failed.output):
        granting = fixes.to_add("sandbox.hosts", "HOST")
        fix = f"grant each host with {granting}, or leave those tests out with `{add} --verify CMD`"
        return Obstacle("it needs the network, which a check does not have", fix)
    if _NO_TESTS.search(failed.output):
        return Obstacle("it found no tests to run", f"give the right command with `{add} --verify CMD`")
    if needed := _ignored_files_that_it_needs(repo, shell, failed):
        options = " ".join(f"--copy {shlex.quote(path)}" for path in needed)
        return Obstacle(
            f"it needs {some_of(needed)}, which git ignores", f"let workers and checks read that: `{add} {options}`"
        )
    return None


def absent_submodules(repo: Repo) -> list[str]:
    present = {part.prefix for part in repo.parts(repo.base)}
    entries = repo.entries(repo.base)
    return [path for path, entry in entries.items() if entry.mode == SUBMODULE and f"{path}/" not in present]


def _missing_package(repo: Repo, output: str) -> str | None:
    """One of the repo's own modules that has gone is a fault in the code."""
    own = {name.partition(".")[0] for path in repo.entries(repo.base) for name in path.split("/")}
    names = (python or node for python, node in _MISSING_PACKAGE.findall(output))
    return next((name for name in names if name not in own or name == "pytest"), None)


def _ignored_files_that_it_needs(repo: Repo, shell: Shell, failed: CheckResult) -> list[str]:
    """Those that its output names, or else those with which it passes."""
    candidates = _ignored_files(repo)
    if named := [path for path in candidates if re.search(rf"[\s/'\"]{re.escape(path)}(?![\w.])", failed.output)]:
        return named

    def passes_with(paths: list[str]) -> bool:
        settings = replace(repo.settings, copy=[*repo.settings.copy, *paths])
        quiet = replace(shell, log=lambda _: None, on_line=lambda _: None)  # Its output may show what is in them.
        with scratch_workspace(quiet, settings, repo.source.path) as workspace:
            return not check_commit(workspace, [Check(failed.cmd, by_person=True)], repo.base, repo.branch.name).failed

    if not candidates:
        return []
    shell.begin(f"trying it with the files that git ignores: {some_of(candidates)}")
    if not passes_with(candidates):
        return []
    alone = candidates[:MAX_TRIED_ALONE] if len(candidates) > 1 else []
    return next(([path] for path in alone if passes_with([path])), candidates)


def _ignored_files(repo: Repo) -> list[str]:
    """Small files in the person's clone that a checkout lacks. Whole ignored folders are mostly made by tools."""
    listing = repo.source.git.run("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    paths = [path for path in listing.stdout.decode(errors="replace").split("\0") if path and not path.endswith("/")]
    return [
        path
        for path in sorted(paths, key=lambda path: ".env" not in path)[:100]
        if LITTER.isdisjoint(path.split("/"))
        and not re.search(r"\.(pyc|log|swp|coverage|eslintcache|tsbuildinfo)$|[*?]", path)
        and (repo.source.top / path).is_file()
        and files.size(repo.source.top / path) <= MAX_COPIED_BYTES
        and path not in repo.settings.copy
    ]
