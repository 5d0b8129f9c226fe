"""Each real CLI as a worker, inside the sandbox."""

import json
import os

import pytest

from looop.model.actions import KillWorker
from looop.model.requests import WorkerRequest
from tests.real_runners.conftest import KEY, KINDS
from tests.real_runners.test_deciding import USD
from tests.support.loop import until
from tests.support.packages import package_index, python_project

pytestmark = [pytest.mark.runners, pytest.mark.usefixtures("sandboxed")]

FILES = {"add.py": "def add(a, b):\n    return a - b\n", "test_add.py": "from add import add\nassert add(2, 2) == 4\n"}


def runs(kind, command):
    """The step that makes this CLI run a shell command."""
    if kind == "codex":
        return {"tool": "exec", "input": f"text(await tools.exec_command({json.dumps({'cmd': command})}))"}
    tool = {"claude": "Bash", "gemini": "run_shell_command"}.get(kind, "bash")
    return {"tool": tool, "input": {"command": command, "description": "A step"}}


def start(agents, kind, *script, **fields):
    agents.add(kind)
    agents.loop.configure(worker_runner=kind)
    agents.server.script = list(script)
    assert agents.loop.start_worker(**fields).kind == "acted"


def worker_costs(loop):
    return [row["cost_usd"] for row in loop.ledger if row["kind"] == "worker"]


def assert_booked(loop, kind, responses):
    assert worker_costs(loop) == [pytest.approx(responses * USD[kind])]


@pytest.mark.parametrize("kind", KINDS)
def test_from_a_failing_test_through_a_question_to_a_verified_branch(agents, loop, kind):
    repo = loop.repo("python3 test_add.py", **FILES)
    start(
        agents,
        kind,
        runs(kind, "python3 test_add.py"),
        runs(kind, "looop ask 'Should it add?'"),
        {"text": "I have asked."},
        runs(kind, "sed -i 's/a - b/a + b/' add.py && git commit -qam 'Make add add'"),
        {"text": "It adds now."},
        repo="app",
    )
    waiting = loop.finish()
    assert waiting.state == "waiting", loop.log()
    loop.restart()
    loop.respond("answer", waiting.task.ask, "Yes, it should add.")
    loop.tick()
    done = loop.finish()

    assert (done.state, done.verify) == ("done", "pass"), loop.log()
    assert repo.git("log", "-1", "--format=%s", "looop/w") == "Make add add"
    resumed = json.dumps(agents.server.requests[3]["body"])
    assert all(text in resumed for text in ("Do the task.", "I have asked.", "Yes, it should add."))
    assert [(each["over_tls"], each["login"]) for each in agents.server.requests] == [(True, KEY)] * 5
    assert worker_costs(loop) == [pytest.approx(3 * USD[kind]), pytest.approx(2 * USD[kind])]
    assert all(text in loop.log() for text in ("python3 test_add.py", "AssertionError", "It adds now."))


@pytest.mark.parametrize("kind", ["claude", "codex"])
def test_it_mends_a_project_with_dependencies_and_runs_its_tests_on_the_way(agents, loop, kind):
    """It asks a question in between, so its conversation has to be found again at the environment's path."""
    check, repo = "python tests/check.py", loop.repo(**python_project())
    with package_index() as index:
        loop.env["PIP_INDEX_URL"] = f"{index.url}/simple"
        loop.configure(repos={"app": {"path": str(repo.path), "setup": "pip install -e '.[test]'", "verify": check}})
        start(
            agents,
            kind,
            runs(kind, f"{check}; looop ask 'Twice?'"),
            {"text": "I have asked."},
            runs(kind, f"sed -i 's/n [*] 3/n * 2/' src/app.py && {check} && echo tests-$((6 * 7))"),
            {"text": "It doubles now."},
            repo="app",
        )
        loop.respond("answer", loop.finish().task.ask, "Yes.")
        loop.tick()
        done = loop.finish()

    assert (done.verify, repo.git("diff", "--name-only", "main", "looop/w")) == ("pass", "src/app.py"), loop.log()
    failing, passing = (json.dumps(agents.server.requests[number]["body"]) for number in (1, 3))
    assert all(text in failing for text in ("helper from the private index", "AssertionError"))
    assert all(text in passing for text in ("I have asked.", "tests-42"))


@pytest.mark.parametrize("kind", KINDS)
def test_one_that_never_ends_is_stopped_within_a_response_of_its_allowance(agents, loop, kind):
    loop.configure(max_worker_usd=2.5 * USD[kind])
    start(agents, kind, *(runs(kind, f"sleep 1; echo {number}") for number in range(20)))
    assert (loop.finish().state, "stopped at its allowance" in loop.log()) == ("waiting", True), loop.log()
    assert len(agents.server.requests) == 3
    assert_booked(loop, kind, responses=3)


@pytest.mark.parametrize("kind", KINDS)
def test_no_request_follows_a_dear_response_whose_command_ends_at_once(agents, loop, kind):
    loop.configure(max_worker_usd=1)
    cheap = runs(kind, "true")
    start(agents, kind, cheap, cheap, cheap | {"usage": {"output": 100_000}}, cheap)
    assert (loop.finish().state, "stopped at its allowance" in loop.log()) == ("waiting", True), loop.log()
    assert len(agents.server.requests) == 3
    assert sum(worker_costs(loop)) > 1


@pytest.mark.parametrize("kind", KINDS)
def test_one_that_is_killed_is_booked_for_what_it_used(agents, loop, kind):
    start(agents, kind, runs(kind, "echo one"), runs(kind, "touch started; sleep 600"))
    until((loop.root / "workers/w/work/started").exists, 60)
    loop.request(WorkerRequest(KillWorker(id="w")))
    assert_booked(loop, kind, responses=2)
    assert not os.listdir(loop.root / ".state/allowances")
