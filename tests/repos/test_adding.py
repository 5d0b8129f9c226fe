"""`looop repo`, and the recipe that goes through it."""

import json
import shlex
from dataclasses import astuple

import pytest

from looop.model.workers import RepoSettings
from looop.repos.proposals.choosing import propose
from looop.repos.repo import Repo as OpenRepo
from tests.support.packages import python_project, wheel
from tests.support.project import FIX, IS_FIXED, fails_once, with_submodule

VENV, PYTEST, TEST = "python3 -m venv .venv && pip install", "python -m pytest", {"tests/test_a.py": ""}


def package(**fields):
    return json.dumps({"scripts": {"test": "node t.js"}} | fields)


PROJECTS = {
    "uv": (
        TEST | {"uv.lock": "pytest", "pyproject.toml": '[dependency-groups]\ndocs = ["x"]\ntests = ["pytest"]'},
        ("uv sync --group=tests", None, PYTEST),
    ),
    "poetry": (
        TEST
        | {"poetry.lock": "", "pyproject.toml": "[tool.poetry.group.qa]\noptional = true\ndependencies.pytest = '*'"},
        ("poetry install --no-interaction --with=qa", None, PYTEST),
    ),
    "extras": (
        TEST | {"pyproject.toml": '\ufeff[project.optional-dependencies]\r\ndev = ["x"]\r\ntest = ["pytest"]\r\n'},
        (f"{VENV} -e '.[test]'", None, PYTEST),
    ),
    "setup.py": (
        TEST | {"setup.py": "setup(extras_require={'dev': ['pytest'], 'docs': []})"},
        (f"{VENV} -e '.[dev]'", None, PYTEST),
    ),
    "groups": (
        TEST | {"pyproject.toml": '[project]\n[dependency-groups]\ntest = ["pytest"]'},
        (f"{VENV} 'pip>=25.1' && pip install -e . --group=test", None, PYTEST),
    ),
    "requirements": (
        TEST | {"requirements.txt": "", "requirements-docs.txt": "", "requirements/test.txt": "mock"},
        (f"{VENV} -r requirements.txt -r requirements/test.txt pytest", None, PYTEST),
    ),
    "tox": (
        TEST
        | {
            "setup.py": "",
            "ci.txt": "",
            "tox.ini": "[testenv]\ndeps =\n  pytest  # why\n  py27: old\n  -r{toxinidir}/ci.txt",
        },
        (f"{VENV} -e . -r ci.txt pytest", None, PYTEST),
    ),
    "extension": (
        TEST | {"setup.py": "setup(ext_modules=[])", "fast.c": ""},
        (f"{VENV} -e . pytest 'setuptools>=70.1'", "pip install --quiet --no-build-isolation --no-deps -e .", PYTEST),
    ),
    "django": (
        {"manage.py": "", "requirements.txt": ""},
        (f"{VENV} -r requirements.txt", None, "python manage.py test"),
    ),
    "npm": ({"package.json": package(), "package-lock.json": ""} | TEST, ("npm ci", None, "npm test")),
    "no lock": ({"package.json": package(packageManager="pnpm@10")}, ("pnpm install", None, "pnpm test")),
    "yarn": (
        {"package.json": package(), "yarn.lock": "", ".yarnrc.yml": ""},
        ("yarn install --immutable", None, "yarn test"),
    ),
    "built": (
        {
            "package.json": package(main="dist/i.js", scripts={"test": "t", "build": "tsc"}),
            "test/a.js": "require('../dist/i')",
        },
        ("npm install", "npm run build", "npm test"),
    ),
    "cargo": ({"Cargo.toml": ""}, ("cargo fetch", None, "cargo test --offline")),
    "go": ({"go.mod": ""}, ("go mod download", None, "go test ./...")),
    "make": ({"Makefile": "check: all\n", "package.json": "{}"}, ("npm install", None, "make check")),
    "nothing": ({}, (None, None, None)),
}


def proposed(loop, path):
    return astuple(propose(OpenRepo(loop.profile, RepoSettings(), path, loop.folder / "results.git")))


@pytest.mark.parametrize("kind", PROJECTS)
def test_the_commands_are_read_from_the_repo(project, loop, kind):
    files, commands = PROJECTS[kind]
    assert proposed(loop, project.make(files).path) == commands


def test_a_package_is_installed_from_its_workspace_and_its_neighbours_are_built_first(project, loop):
    files = {"package.json": "{}", "pnpm-workspace.yaml": "", "pnpm-lock.yaml": ""}
    for name, needs in (("ui", "core"), ("core", "base"), ("base", "left"), ("unused", "left")):
        files[f"packages/{name}/package.json"] = package(
            name=name, dependencies={needs: "*"}, scripts={"test": "t", "build": "b"}
        )
    assert proposed(loop, project.make(files).path / "packages/ui") == (
        "cd ../.. && pnpm install --frozen-lockfile",
        "pnpm --filter=base run build && pnpm --filter=core run build",
        "pnpm test",
    )


def test_add_list_check_and_remove(project, loop):
    repo = project.make({".husky/pre-commit": "true"})
    loop.configure(repos={})
    added = loop.cli("repo", "add", str(repo.path), "--name", "app", "--verify", IS_FIXED, "--setup", "touch made")
    assert (
        "verify runs, and fails on main" in added.stdout,
        f"'{IS_FIXED} && sh -e .husky/pre-commit'" in added.stderr,
    ) == (True, True)
    assert f"\nrunning {IS_FIXED}\n" in added.stderr
    assert loop.json("repo", "check", "app", code=1)["outcome"] == "fail"
    repo.commit({"app.txt": "fixed"})
    assert loop.json("repo", "add", "app", "--setup", "")["commit"] == repo.git("rev-parse", "main")
    assert [(each["name"], each["setup"], each["verify"]) for each in loop.json("repo", "list")] == [
        ("app", None, IS_FIXED)
    ]
    assert "did you mean 'app'?" in loop.cli("repo", "remove", "ap", code=1).stderr
    loop.cli("repo", "remove", "app")
    assert (project.stored, list(loop.root.glob("repos/app/environments/*/"))) == ({}, [])


def test_a_repo_that_a_worker_needs_is_not_removed(project, loop):
    project.make()
    project.work("looop ask Now")
    assert "task w still needs app" in loop.cli("repo", "remove", "app", code=1).stderr


@pytest.mark.parametrize(
    ("args", "why"),
    [
        (("--copy", "../x"), "inside the repo"),
        (("--name", "a/b"), "not a usable name"),
        (("--branch", "x"), "no branch 'x'"),
    ],
)
def test_bad_input_changes_nothing(project, loop, args, why):
    repo, before = project.make(), loop.read("looop.json")
    assert (why in loop.cli("repo", "add", str(repo.path), *args, code=2).stderr, loop.read("looop.json")) == (
        True,
        before,
    )


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (("--setup", "echo no index; false"), ("setup failed", "no index", "looop repo add app --setup CMD")),
        (("--verify", "nosuchtool"), ("could not find nosuchtool", "--setup CMD")),
        (("--verify", "python3 -c 'import absent'"), ("absent is not installed", "--setup CMD")),
        (
            ("--copy", "absent", "--verify", "true"),
            ("there is no absent", "`looop config unset repos.app.copy absent`"),
        ),
    ],
)
def test_what_cannot_run_says_which_why_and_what_to_type(project, loop, args, said):
    project.make()
    done = loop.cli("repo", "add", "app", *args, code=1)
    assert all(text in done.stdout + done.stderr for text in said), done


class TestTheRecipe:
    def init(self, project, *args, code=0):
        path = str(project.repo.path)
        done = project.loop.cli("init", "--recipe", "keep-tests-green", "--repo", path, *args, code=code)
        return done.stdout + done.stderr

    def sensed(self, loop):
        words = shlex.split(loop.read("sensors/app-tests.sh").partition("\nexec ")[2])[1:]
        return json.loads(loop.cli(*words).stdout)

    @pytest.mark.slow
    def test_a_project_with_dependencies_goes_from_a_break_to_a_verified_branch(self, project, loop, index):
        runner = "import runpy; runpy.run_path('tests/check.py')"
        index.wheels["pytest"] = ("pytest-1-py3-none-any.whl", wheel("pytest", "", runner))
        loop.env["PIP_INDEX_URL"] = f"{index.url}/simple"
        project.make(python_project() | TEST)
        assert "verify runs, and fails" in self.init(project)
        loop.works("sed -i 's/n \\* 3/n * 2/' src/app.py")
        assert loop.tick().action == "start_worker"
        assert (loop.finish("fix-app").verify, project.changed("fix-app")) == ("pass", ["M src/app.py"])

    def test_the_command_is_stored_once(self, project, loop):
        project.make()
        self.init(project, "--verify", "echo old")
        self.init(project, "--verify", "echo new")
        assert (self.sensed(loop)["detail"]["tail"], "echo" in loop.read("sensors/app-tests.sh")) == ("new", False)

    def test_colours_and_nuls_in_the_output_do_not_stop_the_rule(self, project, loop):
        project.make()
        self.init(project, "--verify", r"printf '\033[31mred\0 test'; false")
        assert (self.sensed(loop)["detail"]["tail"], loop.tick().kind) == ("red test", "acted")

    def test_a_test_that_reads_a_submodule_is_green(self, project, loop):
        repo = with_submodule(project)
        assert "verify passes" in self.init(project, "--verify", "cat vendor/inner/data.txt")
        repo.git("submodule", "deinit", "-q", "-f", "--all")
        loop.cli("repo", "add", str(repo.path), "--name", "second", "--verify", "true")
        assert (
            "git submodule update --init"
            in loop.cli("repo", "add", "second", "--verify", "cat vendor/inner/*", code=1).stderr
        )

    @pytest.mark.parametrize("verify", ["cat .env", "cat .env > /dev/null 2>&1"])
    def test_one_that_reads_an_ignored_file_buys_nothing_and_says_to_copy_it(self, project, loop, verify):
        repo = project.make({".gitignore": ".env\nnotes\n"})
        for name in (".env", "notes"):
            (repo.path / name).write_text("local")
        assert "`looop repo add app --copy .env`" in self.init(project, "--verify", verify, code=1)
        assert (loop.tick().kind, "has not been seen to run" in loop.troubles) == ("unchanged", True)
        loop.cli("repo", "add", "app", "--copy", ".env")
        assert self.sensed(loop)["signal"] == {"ok": True, "exit": 0}

    def test_a_test_that_fails_once_buys_nothing(self, project, loop):
        repo = project.make()
        self.init(project, "--verify", f"test -e app.txt && ! test -e changed || {fails_once(loop)}")
        repo.commit({"changed": ""})
        assert (self.sensed(loop)["signal"], self.sensed(loop)["detail"]["doubts"]) == (
            {"ok": True, "exit": 0},
            ["flaky"],
        )

    def test_a_checked_out_branch_is_not_run_and_a_merged_one_only_in_the_sandbox(self, project, loop):
        repo, ran = project.make({"run.sh": "true"}), loop.folder / "ran"
        self.init(project, "--verify", "sh run.sh")
        repo.git("checkout", "-qb", "looop/fix")
        repo.commit({"run.sh": f'touch "{ran}"; exit 3'})
        assert self.sensed(loop)["signal"]["ok"]
        repo.git("branch", "-f", "main")
        assert (self.sensed(loop)["signal"]["exit"], ran.exists()) == (3, False)

    @pytest.mark.slow
    def test_an_older_profiles_sensor_is_confined_and_buys_nothing_until_it_has_been_seen_to_run(self, project, loop):
        ran = loop.folder / "ran"
        repo = project.make(verify=(verify := f'touch "{ran}"; {IS_FIXED}'))
        loop.sensor(
            "app-tests",
            f'exec "$LOOOP_BIN" {shlex.join(["sense", "command", "app-tests", "--at-head", "--", str(repo.path), verify])}',
        )
        loop.rules(
            {
                "name": "mend",
                "sensor": "app-tests",
                "do": {"action": "start_worker", "id": "w", "repo": "app", "prompt": "Fix"},
            }
        )
        loop.works(FIX)
        assert (loop.tick().kind, ran.exists()) == ("unchanged", False)
        typed = loop.cli("status", code=1).stdout.rpartition("`looop ")[2].partition("` tries it")[0]
        loop.cli(*shlex.split(typed))
        assert (loop.tick().action, loop.finish().verify) == ("start_worker", "pass")
        self.init(project, "--verify", "echo new")
        assert self.sensed(loop)["detail"]["tail"] == "new"
