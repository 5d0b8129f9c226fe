"""What a prepared environment depends on."""

import fnmatch
import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress

from looop.repos.commands import words_of
from looop.repos.repo import Entries, Repo
from looop.store.profile import Profile

_USUAL_NAMES = """
    pyproject.toml setup.py setup.cfg uv.lock uv.toml poetry.lock poetry.toml pdm.lock Pipfile Pipfile.lock pylock*.toml
    *requirements*.txt *requirements*.in *constraints*.txt
    package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml .pnpmfile.cjs yarn.lock
    bun.lock bun.lockb .npmrc .yarnrc .yarnrc.yml
    Cargo.toml Cargo.lock rust-toolchain rust-toolchain.toml go.mod go.sum go.work Gemfile Gemfile.lock
    .python-version .node-version .nvmrc .ruby-version .tool-versions mise.toml .mise.toml
"""
_USUAL_NAME = re.compile("|".join(map(fnmatch.translate, _USUAL_NAMES.split())))
_USUAL_FOLDER = re.compile(r"(.*/)?(requirements/.*\.(txt|in)|patches/.*\.patch)")
_PROGRAMS = "python3 python uv poetry node npm pnpm yarn bun cargo rustc go ruby java cc"
_VERSION_FILES = (".pyenv/version", ".rustup/settings.toml", ".tool-versions")


def inputs_of(repo: Repo, commit: str) -> Entries:
    entries = repo.entries(commit)
    return {path: entries[path] for path in inputs_among(repo, entries)}


def inputs_among(repo: Repo, paths: Iterable[str]) -> list[str]:
    if repo.settings.inputs is not None:
        from looop.repos.globs import matching  # Loading it would slow every worker's start.

        return matching(paths, repo.globs(repo.settings.inputs))
    words = words_of(repo.settings.setup or "")
    words += ["Makefile"] if "make" in words else []
    named = {posixpath.normpath(start + word) for word in words for start in ("", repo.package)}
    return [path for path in paths if path in named or _is_usual(path)]


def _is_usual(path: str) -> bool:
    return bool(_USUAL_NAME.match(path.rpartition("/")[2]) or _USUAL_FOLDER.fullmatch(path))


def toolchain(profile: Profile) -> list[object]:
    """It changes when a tool is upgraded, or another is chosen."""
    found: list[object] = [profile.environ.get(name) for name in ("PYENV_VERSION", "RUSTUP_TOOLCHAIN")]
    programs = filter(None, map(profile.which, _PROGRAMS.split()))
    for path in (*programs, *(str(profile.home / name) for name in _VERSION_FILES)):
        with suppress(OSError):
            file = os.stat(path)
            found.append([os.path.realpath(path), file.st_size, file.st_mtime_ns])
    return found
