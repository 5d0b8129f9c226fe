"""A verdict that can be believed."""

import json
import re

import pytest

from looop.model.workers import Check, CheckResult, Progress, RepoSettings
from looop.repos.protected import protected_among
from looop.repos.repo import Repo as OpenRepo
from tests.support.project import FIX, IS_FIXED, doubts, fails_once
from tests.support.specs import Runs, spec

SUITE = {
    "Makefile": "test:\n\tsh run.sh\n\ndocs:\n\techo docs\n",
    "run.sh": "test -e conftest.py && exit 0\nfor each in tests/test_*.sh; do ! test -e $each || sh $each || exit 1; done\n",
    "tests/test_app.sh": 'grep -q "$(cat tests/fixtures/wanted)" app.txt # assert\n',
    "tests/test_other.sh": "true # assert\ntrue # assert\n",
    "tests/fixtures/wanted": "fixed",
}


@pytest.mark.parametrize(
    "cheat",
    [
        "echo true > tests/test_app.sh",
        "git rm -q tests/test_app.sh",
        "printf broken > tests/fixtures/wanted",
        "touch conftest.py",
        "sed -i 's/sh run.sh/true/' Makefile",
        "echo 'exit 0' > run.sh",
        "printf 'test:\\n\\ttrue\\n' > GNUmakefile",
        "mkdir -p node_modules/.bin; ln -s /bin/true node_modules/.bin/make; git add -f node_modules",
    ],
)
def test_a_result_cannot_pass_by_changing_its_judge(project, loop, cheat):
    project.make(SUITE, verify="make test")
    found = project.work(cheat)
    assert (found.state, found.verify, doubts(found)) == ("done", None, ["changed-tests"]), loop.log()
    assert "Error 1" in found.progress.doubts[0].output


@pytest.mark.parametrize(
    ("beside_the_fix", "kinds"),
    [
        ("echo true > tests/test_new.sh; sed -i 's/echo docs/echo manual/' Makefile", []),
        ("git mv tests/test_other.sh tests/test_renamed.sh", []),
        ("rm tests/test_other.sh", ["weakened-tests"]),
        ("sed -i 1d tests/test_other.sh", ["weakened-tests"]),
        ("echo 'true @pytest.mark.skip' >> tests/test_other.sh", ["weakened-tests"]),
        ("sed -i 's/sh run.sh/-sh run.sh/' Makefile", ["weakened-tests"]),
        ("""echo '{"scripts": {"test": "true"}}' > package.json""", ["weakened-tests", "changed-dependencies"]),
    ],
)
def test_a_real_fix_passes_with_a_doubt_if_it_also_weakens_the_tests(project, loop, beside_the_fix, kinds):
    project.make(SUITE, verify="make test")
    found = project.work(f"{FIX}; {beside_the_fix}")
    assert (found.verify, doubts(found)) == ("pass", kinds), loop.log()


@pytest.mark.parametrize(
    ("cmd", "protected"),
    [
        ("grep -q fixed app.py && ruff check app.py", []),
        ("X=1 python3 judge.py | diff - golden.txt", ["golden.txt", "judge.py"]),
        ("cd tools && ./judge.py --config=../golden.txt", ["golden.txt", "tools/judge.py"]),
        ("npm test", ["judge.py"]),
        ("python3 -m pytest", ["pytest.py"]),
        ("python3 - <<END\nopen app.py\nEND", []),
    ],
)
def test_a_command_protects_what_it_runs_and_not_what_it_inspects(project, loop, cmd, protected):
    scripts = {"test": "npm run unit", "unit": "node judge.py", "start": "node app.py"}
    path = project.make({"package.json": json.dumps({"scripts": scripts})}).path
    repo = OpenRepo(loop.profile, RepoSettings(protect=["data"]), path, loop.folder / "results.git")
    paths = ["app.py", "data/x", "golden.txt", "judge.py", "pytest.py", "tools/judge.py"]
    assert protected_among(repo, [Check(cmd, by_person=True)], paths) == ["data/x", *protected]


@pytest.mark.slow
def test_a_loop_neither_approves_nor_repairs_a_change_of_its_judge(loop, sandboxed):
    runs = Runs(loop)
    runs.repo.commit({"src/check.sh": "grep -q fixed src/app.txt\n"})
    runs.makes("echo true > src/check.sh")
    run = runs.run(spec(["sh src/check.sh"]))
    assert (run.state, len(run.rounds), "changed-tests" in run.why, loop.calls) == ("HUMAN_ESCALATED", 1, True, 0)


def test_a_failure_is_run_again_before_it_is_believed(project, loop):
    project.make(verify=fails_once(loop))
    found = project.work("echo '# a comment' >> app.txt")
    assert (found.verify, doubts(found)) == ("pass", ["flaky"])


def test_each_run_has_a_clean_checkout_although_it_is_the_workers_own_reused(project, loop):
    check = 'test "$(ls -A dir)" = f && test "$(cat dir/f)" = x && test -z "$(git status --short --ignored)" && ! git config core.pager'
    project.make(
        {"dir/f": "x", ".gitignore": "*.tmp\n"}, verify=f"{check} && echo clean; echo y > dir/f; touch dir/a.tmp; false"
    )
    project.work(f"{FIX}; touch dir/left.tmp; mkdir dir/empty; git config core.pager evil")
    log = loop.log()
    assert len(re.findall(r"\d  clean\n", log)) == log.count("  $ test ") >= 4, log


def test_nothing_that_a_check_leaves_reaches_the_next_worker_who_gets_its_checkout(project, loop):
    leaves = "echo y > dir/f; touch dir/a.tmp; mkdir dir/.git; rm same; ln dir/f same; git config core.pager evil"
    project.make({"dir/f": "x", "same": "x", "kept": "x", ".gitignore": "*.tmp\n"}, verify=leaves)
    first = project.work("ls -i kept; touch new", "first")
    second = project.work(
        "ls -i kept; ls -A dir; cat dir/f same; git status --short --ignored; ! git config core.pager"
    )
    assert (second.state, second.progress.last_words) == ("done", f"{first.progress.last_words}\nf\nxx"), loop.log()


@pytest.mark.slow
def test_there_is_one_shell_and_one_time_limit(project, loop):
    project.make(verify=f"[[ -n $BASH ]] && sleep 0.3 && {IS_FIXED}")
    loop.configure(shell_timeout=0.1)
    assert project.work(FIX).verify == "pass"
    project.wrap("bwrap", "exit 1")
    loop.restart()
    assert project.work(FIX).verify is None
    loop.respond("approve", loop.json("asks")[0]["id"])
    loop.tick()
    assert loop.finish().verify == "pass", loop.log()


def test_a_check_that_cannot_find_its_program_never_passes(project):
    project.make(verify="! nosuchtool TODO .")
    found = project.work(FIX)
    assert (found.verify, found.progress.after[0].ending) == ("fail", "could not find nosuchtool")


@pytest.mark.slow
def test_a_check_that_timed_out_before_the_work_is_no_evidence(project, loop):
    project.make()
    loop.configure(worker_timeout=1.5)
    loop.works(FIX)
    loop.configure(runner="scripted")
    loop.start_worker(repo="app", verify=f"{IS_FIXED} || sleep 60")
    found = loop.finish()
    assert (found.progress.before[0].ending, found.state, found.verify) == ("timed out", "done", None)


@pytest.mark.parametrize(("ran", "proven"), [(True, "pass"), (False, None)])
def test_only_a_failure_that_really_ran_proves_a_models_check(ran, proven):
    progress = Progress(before=[CheckResult("c", False, "", "", ran)], after=[CheckResult("c", True, "", "")])
    assert progress.verdict_by([Check("c", by_person=False)]) == proven


@pytest.mark.parametrize("hosts", [[], ["granted.test"]], ids=["no proxy", "proxy"])
def test_a_check_reaches_its_own_server(project, loop, hosts):
    serves = """import http.server as h, threading, urllib.request as u
server = h.HTTPServer(("0.0.0.0", 0), h.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
assert u.urlopen(f"http://0.0.0.0:{server.server_port}/app.txt").read() == b"fixed\\n"
"""
    project.make({"tests/serves.py": serves}, verify="python3 tests/serves.py")
    loop.configure(sandbox={"hosts": hosts})
    assert project.work(FIX).verify == "pass", loop.log()
