"""Python projects: uv, poetry and pip."""

import ast
import configparser
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import field
from typing import Any

from looop.model.frozen import frozen
from looop.repos.documents import table
from looop.repos.proposals.base import Folder, Proposal

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "requirements.txt", "conftest.py")
_TEST_FILE = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test)\.py")
_LONE_TEST_FILE = re.compile(r"([^/]+/)?(tests?|tests_[^/]*)\.py")
_REQUIREMENTS = re.compile(r"((tests?|requirements)/)?[^/]*requirements[^/]*\.txt|requirements/[^/]+\.txt")
_FOR_TESTS = re.compile(r"(?i)(?<![a-z])test(s|ing)?(?![a-z])")
_FOR_OTHER_TESTS = re.compile(r"(?i)min|typ|integration|e2e|doc")
_FOR_DEVELOPMENT = re.compile(r"(?i)(?<![a-z])dev(elop(ment)?)?(?![a-z])")
_NATIVE_SOURCE = re.compile(r"(?!tests?/|docs?/|examples?/).*\.(c|cc|cpp|pyx|rs)")


@frozen
class _Tox:
    """What tox installs for its usual environment."""

    deps: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)


def propose(folder: Folder) -> Proposal | None:
    verify = _verify(folder)
    has_rival = folder.has("package.json", "Cargo.toml", "go.mod", "Makefile")
    if not (folder.has(*_MANIFESTS) or (verify and not has_rival)):
        return None
    project = _Project(folder)
    if any(each.has("uv.lock") for each in folder.with_parents):
        setup, installer = project.with_uv(), "uv pip install"
    elif folder.has("poetry.lock") or table(project.pyproject, "tool.poetry.dependencies"):
        setup, installer = project.with_poetry(), "pip install"
    else:
        setup, installer = "", "pip install"
    wanted = ["pytest"] if "pytest" in (verify or "") and not project.installs_pytest(is_locked=bool(setup)) else []
    wanted += project.build_tools
    if not setup:
        setup = project.with_pip(wanted)
    elif wanted:
        setup += f" && {installer} {shlex.join(wanted)}"
    build = f"{installer} --quiet --no-build-isolation --no-deps -e ." if project.build_tools else None
    return Proposal(setup, build, verify)


def _verify(folder: Folder) -> str | None:
    mentions_pytest = any("pytest" in folder.text(name) for name in _MANIFESTS) or folder.has("conftest.py")
    if folder.has("manage.py") and not mentions_pytest:
        return "python manage.py test"
    if any(map(_TEST_FILE.fullmatch, folder.paths)) or any("python_files" in folder.text(name) for name in _MANIFESTS):
        return "python -m pytest"
    lone = [path for path in folder.paths if _LONE_TEST_FILE.fullmatch(path)]
    return f"python -m pytest {shlex.join(lone)}" if lone else None


class _Project:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.pyproject = folder.document("pyproject.toml")
        self._tox = _read_tox(folder, self.pyproject)
        self._all_extras = _extras(folder, self.pyproject)
        self._all_groups = table(self.pyproject, "dependency-groups")
        self._all_files = {path: folder.text(path) for path in folder.paths if _REQUIREMENTS.fullmatch(path)}
        candidates = [self._all_extras, self._all_groups, self._all_files]
        extras, groups, self._files = _for_testing(candidates, or_for_development=not any(vars(self._tox).values()))
        self._extras = sorted({*extras, *(name for name in self._tox.extras if name in self._all_extras)})
        self._groups = sorted({*groups, *(name for name in self._tox.groups if name in self._all_groups)})

    def with_uv(self) -> str:
        options = [*(f"--group={name}" for name in self._groups), *(f"--extra={name}" for name in self._extras)]
        return shlex.join(["uv", "sync", *options])

    def with_poetry(self) -> str:
        groups = table(self.pyproject, "tool.poetry.group")
        optional = [name for name in groups if table(groups, name).get("optional")]
        wanted = [name for name in optional if _FOR_TESTS.search(name) or "pytest" in str(groups[name])]
        options = [*(f"--with={name}" for name in wanted), *(f"--extras={name}" for name in self._extras)]
        return shlex.join(["poetry", "install", "--no-interaction", *options])

    def with_pip(self, also: list[str]) -> str:
        project = f".[{','.join(self._extras)}]" if self._extras else "."
        words = ["-e", project] if self._is_installable else []
        from_tox = [dep[2:].strip() for dep in self._tox.deps if dep.startswith("-r")]
        for path in dict.fromkeys(filter(self._folder.has, ["requirements.txt", *(from_tox or self._files)])):
            words += ["-r", path]
        words += [f"--group={name}" for name in self._groups]
        words += [*(dep for dep in self._tox.deps if not dep.startswith("-")), *also]
        steps = ["python3 -m venv .venv"]
        steps += ["pip install 'pip>=25.1'"] if self._groups else []  # The first that knows dependency groups.
        steps += [f"pip install {shlex.join(words)}"] if words else []
        return " && ".join(steps)

    def installs_pytest(self, *, is_locked: bool) -> bool:
        if is_locked:
            texts = [each.text(name) for each in self._folder.with_parents for name in ("uv.lock", "poetry.lock")]
            return "pytest" in "".join([*texts, str(table(self.pyproject, "tool.poetry"))])
        chosen = [
            *(self._all_extras[name] for name in self._extras),
            *(self._all_groups[name] for name in self._groups),
        ]
        chosen += [*(self._all_files.get(path) for path in ("requirements.txt", *self._files)), self._tox.deps]
        return "pytest" in str(chosen)

    @property
    def build_tools(self) -> list[str]:
        """What it takes to compile the project again with no network. Empty if nothing is compiled."""
        if not (self._is_installable and any(map(_NATIVE_SOURCE.fullmatch, self._folder.paths))):
            return []
        tools = [str(each) for each in table(self.pyproject, "build-system").get("requires", ["setuptools>=70.1"])]
        compiles = re.search(r"ext.modules|cffi_modules", self._folder.text("setup.py") + str(self.pyproject))
        return tools if compiles or re.search(r"(?i)maturin|scikit.build|meson|cython|rust", str(tools)) else []

    @property
    def _is_installable(self) -> bool:
        is_described = {"project", "build-system"} & self.pyproject.keys()
        return bool(is_described or self._folder.has("setup.py"))


def _for_testing(kinds: list[dict[str, Any]], *, or_for_development: bool) -> list[list[str]]:
    """Of each kind of list, the one that fits best, if nothing of another kind fits better."""

    def fit(name: str, content: Any) -> int:
        if _FOR_TESTS.search(name) and not _FOR_OTHER_TESTS.search(name):
            return 4
        return 2 * ("pytest" in str(content)) + bool(_FOR_DEVELOPMENT.search(name)) if or_for_development else 0

    best = max([1, *(fit(name, content) for kind in kinds for name, content in kind.items())])
    return [sorted((name for name in kind if fit(name, kind[name]) == best), key=len)[:1] for kind in kinds]


def _extras(folder: Folder, pyproject: dict[str, Any]) -> dict[str, Any]:
    found = table(pyproject, "project.optional-dependencies") | table(pyproject, "tool.poetry.extras")
    found |= table(pyproject, "tool.setuptools.dynamic.optional-dependencies")
    found |= _section(folder.text("setup.cfg"), "options.extras_require")
    with suppress(SyntaxError, ValueError):
        found |= dict(_extras_in_setup_py(folder.text("setup.py")))
    return found


def _extras_in_setup_py(text: str) -> Iterator[tuple[str, str]]:
    """It is read, and never run."""
    for node in ast.walk(ast.parse(text)):
        if not (isinstance(node, ast.keyword | ast.Assign) and isinstance(node.value, ast.Dict)):
            continue
        if "extra" in ast.unparse(node).partition("=")[0].lower():
            pairs = zip(node.value.keys, node.value.values, strict=True)
            yield from ((str(key.value), ast.unparse(value)) for key, value in pairs if isinstance(key, ast.Constant))


def _read_tox(folder: Folder, pyproject: dict[str, Any]) -> _Tox:
    ini = folder.text("tox.ini") or str(table(pyproject, "tool.tox").get("legacy_tox_ini", ""))
    settings = table(pyproject, "tool.tox.env_run_base") | table(folder.document("tox.toml"), "env_run_base")
    settings |= {key: value.splitlines() for key, value in _section(ini or folder.text("setup.cfg"), "testenv").items()}

    def plain(key: str) -> list[str]:
        """Without the lines that hold only for some environments."""
        lines = (
            re.sub(r"\{tox_?(inidir|root)\}/|\s+#.*", "", line).strip()
            for line in settings.get(key, [])
            if isinstance(line, str)
        )
        return [line for line in lines if line and "{" not in line and not re.match(r"[\w!,.-]+\s*:\s", line)]

    def names(key: str) -> list[str]:
        return [name.strip() for line in plain(key) for name in line.split(",")]

    return _Tox(plain("deps"), names("extras"), names("dependency_groups"))


def _section(ini: str, name: str) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error, KeyError):
        parser.read_string(ini)
        return dict(parser[name])
    return {}
