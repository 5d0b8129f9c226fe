"""The README's and the guides' commands, typed in order into the real looop, give the output that the pages show."""

import re
import shutil
from pathlib import Path

import pytest

from tests.docs.pages import README, ROOT, Step, guides, steps_in
from tests.docs.reader import Reader, ids_if_alike
from tests.support.loop import Repo
from tests.support.packages import package_index, wheel

TUTORIAL = ROOT / "docs/tutorial.md"

# These install looop, test it, or go on until a person or a server ends them. `test_references` checks looop's own.
NOT_TYPED = re.compile(r"pipx |make |looop (ui|notify telegram|.* node)$")

SYSTEMCTL = '#!/bin/sh\ncase "$2" in restart) looop up > /dev/null 2>&1 ;; esac\n'


@pytest.fixture
def reader(loop, sandboxed):
    """Has a scripted claude, and no profile yet."""
    loop.home_file(".gitconfig", "[user]\nname = Me\nemail = me@example.test\n")
    tools = loop.folder / "tools"
    tools.mkdir()
    shutil.copy(Path(__file__).with_name("claude.sh"), tools / "claude")
    (tools / "df").symlink_to(shutil.which("df", path="/usr/bin:/bin"))
    (tools / "systemctl").write_text(SYSTEMCTL)
    (tools / "systemctl").chmod(0o755)
    del loop.env["LOOOP_DATA_DIR"]
    loop.env["PATH"] = f"{tools}:{loop.env['PATH']}"
    reader = Reader(loop.env)
    yield reader
    reader.type("looop down")


@pytest.fixture
def practice_repo(reader):
    for step in steps_in(TUTORIAL):
        if step.command.startswith("looop"):
            return
        reader.follow(step)


@pytest.fixture
def added_repo(reader, practice_repo):
    reader.run("looop repo add .")


@pytest.fixture
def pulse(reader, added_repo):
    start_pulse(reader)


def start_pulse(reader):
    reader.run("looop up")
    reader.follow(Step("looop journal", "- 2026-06-15 12:00 noop [snapshot 000001 dc9e43250a8a]\n"))


@pytest.fixture
def two_ready_tasks(reader, pulse):
    for name in ("larger", "smaller"):
        reader.run(f"looop task add 'Add {name}' --id {name}")
        reader.follow(Step(f"looop task show {name}", f"{name} ready $0.21\n...\n"))


@pytest.fixture
def python_project(reader):
    (reader.home / "src").mkdir()
    Repo(reader.home / "src/app", {"requirements.txt": "pytest\n", "test_app.py": "def test_app():\n    pass\n"})
    with package_index() as index:
        index.wheels["pytest"] = ("pytest-1-py3-none-any.whl", wheel("pytest", "", "import test_app"))
        reader.env["PIP_INDEX_URL"] = f"{index.url}/simple"
        yield


@pytest.fixture
def origin_on_github(reader, added_repo, github):
    bare, url = reader.home / "remote.git", "https://github.com/o/r.git"
    reader.run(f"git clone -q --bare . '{bare}' && git config --global 'url.{bare}.insteadOf' {url}")
    reader.run(f"git remote add origin {url} && git fetch -q")
    github.remote = Repo.at(bare)
    start_pulse(reader)


# The fixture that gives a page what it takes for granted. For any other, that is the tutorial's repo and a pulse.
BEGINS_WITH = {
    "README": "practice_repo",
    "tutorial": "reader",
    "repos": "python_project",
    "landing": "two_ready_tasks",
    "pull-requests": "origin_on_github",
    "cluster": "added_repo",  # With no pulse, so that nothing connects to the example's server.
}


@pytest.mark.slow
@pytest.mark.parametrize("page", [README, *guides()], ids=lambda page: page.stem)
def test_the_examples(page, reader, request):
    request.getfixturevalue(BEGINS_WITH.get(page.stem, "pulse"))
    steps = [step for step in steps_in(page) if not NOT_TYPED.match(step.command)]
    assert any(step.output for step in steps), "a guide shows a command with its output"
    for step in steps:
        reader.follow(step)


def test_times_ids_and_column_widths_may_differ():
    shown = "ASKS  3ac9dda6  2026-06-15 12:00 (2 s ago)\n...\ndone\n"
    real = "ASKS 0123abcd 2027-01-02 08:57 (0.4 s ago)\nmore\nlines\ndone\n"
    assert ids_if_alike(shown, real) == {"3ac9dda6": "0123abcd"}


@pytest.mark.parametrize("real", ["pad failed $0.21\n", "pad ready $0.42\n", "pad ready $0.21\nmore\n", ""])
def test_nothing_else_may_differ(real):
    assert ids_if_alike("pad ready $0.21\n", real) is None
