"""Whether a result asks less of itself than its base did: it deletes or skips tests, or changes how they run."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from looop.model.text import some_of
from looop.model.workers import Check, Doubt
from looop.repos.changes import LARGE_FILES, Changes
from looop.repos.documents import parse_document, table, value_at
from looop.repos.globs import matching
from looop.repos.protected import RUNNER_SETTINGS, TESTS, named_among

_TEST = re.compile(r"\bdef test|\b(?:it|test|specify)(?:\.each\b.*?)?\s*[(\"']|\bfunc Test|#\[(?:\w+::)?test\b|@Test\b")
_ASSERTION = re.compile(r"\b(?:assert\w*|expect|should|raises|t\.(?:is|true|deepEqual|Error\w*|Fatal\w*))\b")
_SKIP = re.compile(
    r"\b(?:skip(?:if|If|Unless|Test)?|Skip\w*|importorskip|xfail|expectedFailure|xit|xdescribe|fit|fdescribe)\b\s*[(\n:]"
    r"|\.(?:skip|only|todo|failing)\b|#\[ignore|@(?:Disabled|Ignore)\b|__test__|\b(?:sys\.|os\._|process\.)exit\("
)
_SELECTING = re.compile(r"collect_ignore|pytest_(?:collect|ignore|runtest|pyfunc|session|cmdline|configure|plugins)")
_PARTS_THAT_TEST = {
    "package.json": ("jest", "mocha", "ava", "tap", "nyc", "c8"),
    "pyproject.toml": ("tool.pytest", "tool.tox", "tool.coverage", "tool.hatch.envs", "project.entry-points.pytest11"),
    "Cargo.toml": ("test", "lib.test", "lib.doctest", "package.autotests", "workspace.default-members"),
}


def weakened_tests(changes: Changes, checks: Sequence[Check], protected: list[str]) -> Doubt | None:
    reasons = list(_reasons(changes, checks, protected[:LARGE_FILES]))
    return Doubt("weakened-tests", f"it {some_of(reasons)}") if reasons else None


def _reasons(changes: Changes, checks: Sequence[Check], protected: list[str]) -> Iterator[str]:
    tests = set(matching(protected, TESTS))
    commands = {*matching(protected, RUNNER_SETTINGS), *named_among(changes.repo, checks, protected)} - tests
    contents = {after.id for _, after in changes.files.values() if after}
    lost_tests = lost_assertions = 0
    thinned = []
    for path in protected:
        old, new = changes.files[path]
        before, after = changes.texts(path)
        if path in commands or _changes_the_selection(path, before, after):
            yield f"changes how tests are run in {path}"
        elif old and not new and old.id not in contents:
            yield f"deletes {path}"
        elif path in tests and _gain(_SKIP, before, after) > 0 and old:
            yield f"skips tests in {path}"
        elif path in tests:
            lost_tests -= _gain(_TEST, before, after)
            lost_assertions -= _gain(_ASSERTION, before, after)
            thinned += [path] if new and min(_gain(_TEST, before, after), _gain(_ASSERTION, before, after)) < 0 else []
    if thinned and (lost_tests > 0 or lost_assertions > 0):
        yield f"takes tests or assertions out of {some_of(thinned)}"


def _gain(pattern: re.Pattern[str], before: str, after: str) -> int:
    return len(pattern.findall(_without_comments(after))) - len(pattern.findall(_without_comments(before)))


def _without_comments(text: str) -> str:
    return re.sub(r"(?m)^[ \t]*(?:#(?!\[)|//).*", "", text)


def _changes_the_selection(path: str, before: str, after: str) -> bool:
    name = path.rpartition("/")[2]
    if name in _PARTS_THAT_TEST:
        return _part_that_tests(name, before) != _part_that_tests(name, after)
    if name == "conftest.py":
        return _gain(_SELECTING, before, after) > 0 or _gain(_SKIP, before, after) > 0
    if name.lower().endswith(("makefile", "justfile")) or name == "setup.cfg":
        return _blocks_that_test(before) != _blocks_that_test(after)
    return False


def _part_that_tests(name: str, text: str) -> list[Any]:
    document: Any = {}
    with suppress(ValueError):
        document = parse_document(name, text)
    testing = {key: line for key, line in table(document, "scripts").items() if "test" in key}
    return [testing, *(value_at(document, key) for key in _PARTS_THAT_TEST[name])]


def _blocks_that_test(text: str) -> list[str]:
    """A Makefile's rules and variables, or a setup.cfg's sections, that speak of tests or checks."""
    blocks = re.split(r"\n(?=\[)" if re.search(r"(?m)^\[.*\]$", text) else r"\n(?=\S)", text)
    return [block.strip() for block in blocks if re.match(r"(?i)(?!\.PHONY|#).*(test|check|shell|ignore)", block)]
