"""The files that judge a result: tests, their settings, and whatever the checks' commands run."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from looop.model.text import parse_json
from looop.model.workers import Check
from looop.repos.commands import commands_of
from looop.repos.globs import matching
from looop.repos.repo import Repo

_TEST_FOLDERS = "test tests __tests__ spec testdata test-data fixtures __fixtures__ __snapshots__ __mocks__ e2e"
_TEST_FILES = """
    test.* tests.* test_* test-* *_test.* *_tests.* *-test.* *.test.* *.test-d.* *.spec.* *_spec.*
    *Test.java *Tests.java *.snap *.golden
"""
# Any change to one of these may change which tests run.
_RUNNER_SETTINGS = """
    pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py sitecustomize.py usercustomize.py *.pth
    jest.config.* jest.setup.* vitest.config.* vitest.setup.* vitest.workspace.* .mocharc* ava.config.* karma.conf.*
    playwright.config.* .taprc .rspec phpunit.xml* .cargo/config .cargo/config.toml .config/nextest.toml
"""
# These hold much else too.
_DEFINING_THE_COMMAND = """
    conftest.py Makefile makefile GNUmakefile *.mk justfile Justfile Rakefile package.json pyproject.toml setup.cfg
    Cargo.toml vite.config.* .npmrc .yarnrc .yarnrc.yml .coveragerc .nycrc* .c8rc*
"""
TESTS = [*(f"**/{name}/**" for name in _TEST_FOLDERS.split()), *(f"**/{name}" for name in _TEST_FILES.split())]
RUNNER_SETTINGS = [*(f"**/{name}" for name in _RUNNER_SETTINGS.split()), "**/.venv/**", "**/node_modules/**"]
DEFINING_THE_COMMAND = [f"**/{name}" for name in _DEFINING_THE_COMMAND.split()]

MAX_DEPTH = 4

# A file that one of these is given is the thing that is judged, as in `grep -q fixed app.txt`.
_INSPECTORS = re.compile(
    r"[ef]?grep|rg|test|\[+|cat|head|tail|wc|ls|stat|sed|awk|jq|git|echo|cc|gcc|g\+\+|clang|rustc|tsc|javac"
    r"|ruff|black|mypy|pyright|flake8|py_compile|prettier|shellcheck|lychee|[\w-]*lint[\w-]*"
)
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all")


def protected_among(repo: Repo, checks: Sequence[Check], paths: Iterable[str]) -> list[str]:
    paths = list(paths)
    globs = [*TESTS, *RUNNER_SETTINGS, *DEFINING_THE_COMMAND, *repo.globs(repo.settings.protect)]
    return sorted({*matching(paths, globs), *named_among(repo, checks, paths)})


def named_among(repo: Repo, checks: Sequence[Check], paths: Sequence[str]) -> list[str]:
    """Those that a command runs: by itself, or through the base's Makefile or package.json."""
    globs = [each for check in checks for each in _named_by(repo, check.cmd, repo.package, MAX_DEPTH)]
    return matching(paths, globs)


def _named_by(repo: Repo, line: str, folder: str, depth: int) -> Iterator[str]:
    for program, *arguments in commands_of(line) if depth else []:
        if program == "cd" and arguments:
            folder = posixpath.join(folder, arguments[0], "")
            continue
        if program.startswith("python") and arguments[:1] == ["-m"] and arguments[1:]:
            program, *arguments = arguments[1:]
            yield from _stand_ins(repo, folder + program)
        if _INSPECTORS.fullmatch(program):
            continue
        for word in (program, *arguments):
            if not re.search(r"[*?]", word):
                yield posixpath.normpath(folder + word.rpartition("=")[2].partition("::")[0])
        for inner in _lines_run_by(repo, program, arguments, folder):
            yield from _named_by(repo, inner, folder, depth - 1)


def _stand_ins(repo: Repo, module: str) -> list[str]:
    """`python -m pytest` would take a new pytest.py for the real one."""
    is_the_repos_own = any(path == f"{module}.py" or path.startswith(f"{module}/") for path in repo.entries(repo.base))
    return [f"{module}.py"] if is_the_repos_own else [f"{module}.py", f"{module}/**"]


def _lines_run_by(repo: Repo, program: str, arguments: list[str], folder: str) -> list[str]:
    if program in ("sh", "bash") and "-c" in arguments[:1]:
        return arguments[1:2]
    if program == "make":
        makefile = repo.text(repo.base, posixpath.normpath(f"{folder}Makefile"))
        recipes = (re.search(rf"(?m)^{re.escape(target)}[ \t]*:.*\n((?:\t.*\n?)*)", makefile) for target in arguments)
        return [re.sub(r"(?m)^\t[@+-]*", "", found[1]) for found in recipes if found]
    if program in _PACKAGE_MANAGERS:
        scripts = scripts_in(repo.text(repo.base, posixpath.normpath(f"{folder}package.json")))
        return [scripts[name] for name in arguments if name in scripts and "build" not in name]
    return []


def scripts_in(package_json: str) -> dict[str, str]:
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        return {name: str(line) for name, line in parse_json(package_json)["scripts"].items()}
    return {}
