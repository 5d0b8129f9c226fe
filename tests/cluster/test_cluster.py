"""Workers on nodes."""

import asyncio
import json
import os
import shutil
import signal
import ssl
import subprocess

import pytest
from temporalio.client import Client, WorkflowFailureError
from temporalio.service import RPCError

from looop.cluster.temporal import Parcel, TurnWorkflow, Unreachable, connect
from looop.model.actions import KillWorker, StartWorker, TellWorker
from looop.model.errors import BadInput
from looop.model.requests import AddTasks, NewTask, WorkerRequest
from looop.model.settings import Cluster, Tls
from tests.gateway.conftest import ASK, KEY, booked
from tests.gateway.test_money import DEAR, DEAR_USD
from tests.support.backlog import Backlog
from tests.support.loop import Repo, until
from tests.support.model_server import model_server
from tests.support.packages import package_index
from tests.support.project import INSTALL, Project, with_submodule
from tests.support.specs import MEND, Runs

pytestmark = pytest.mark.cluster

SPEND = """echo '{"cost_usd": 0.25}'"""
UNTIL_TOLD = 'echo begun; until [ -n "$(ls ../told)" ]; do sleep 0.1; done; looop told'
ONE_HEARTBEAT = """
from looop.cli.main import main
from looop.cluster.heartbeats import Heartbeats
Heartbeats.is_due = lambda self, *_: self.sent_at is None
main()
"""


def start(loop, name="w", **fields):
    return loop.request(WorkerRequest(StartWorker(id=name, prompt=f"Task {name}", **fields)))


def begun(loop, name="w"):
    until(lambda: "begun" in loop.log(name), 60)


def host_of(cluster):
    [node] = (node for node in cluster.nodes if node.folders)
    return node


def test_fifty_workers_on_two_nodes_each_run_once_and_come_back_verified(loop, cluster):
    repo, names = loop.repo("grep -q fixed app.txt"), [f"w{number}" for number in range(50)]
    cluster.works(f'echo "$prompt" | tail -1 | sed "s/^/fixed /" > app.txt; echo "$NODE" > "$out/node"; {SPEND}')
    loop.configure(max_workers=8)
    for node in cluster.nodes:
        node.start()
    until(lambda: "2 nodes" in loop.cli("doctor", OWN_PROCESS="1").stdout)
    for name in names:
        start(loop, name, repo="app")
    ends = {(found.state, found.verify): found.detail for found in map(loop.finish, names)}
    assert list(ends) == [("done", "pass")], ends
    assert [repo.git("show", f"looop/{name}:app.txt") for name in names] == [f"fixed Task {name}" for name in names]
    assert {loop.read(f"reports/{name}/node") for name in names} == {"one\n", "two\n"}
    assert (loop.costs, sum(node.log.count(": begun") for node in cluster.nodes)) == ([0.25] * 50, 50)
    until(lambda: {ref.split("/")[2] for ref in cluster.refs} == {"bases"})
    assert [node.folders for node in cluster.nodes] == [[], []]
    orders = sum(loop.worker(name).task.turns for name in names)  # One that Temporal loses on its way is sent again.
    assert loop.json("snapshot", "verify")["verified"] == orders


def test_asks_tell_kill_logs_and_verify_are_as_they_are_locally(loop, cluster):
    repo = loop.repo("grep -q fixed app.txt")
    first = 'echo half > app.txt; echo kept > ~/.cache/note; dd if=/dev/urandom of="$out/big" bs=1M count=5; looop ask Which --option A'
    answered = f"cat app.txt ~/.cache/note; {UNTIL_TOLD}"
    cluster.works(
        f'case "$prompt" in *"has not passed"*) ;; *"person answers"*) {answered};; *) {first};; esac; {SPEND}'
    )
    for node in cluster.nodes:
        node.start()
    start(loop, repo="app")
    waiting = loop.finish()
    assert (waiting.state, loop.json("asks")[0]["options"], (loop.root / "reports/w/big").stat().st_size) == (
        "waiting",
        ["A"],
        5 * 2**20,
    )
    loop.respond("answer", waiting.task.ask, "A")
    loop.tick()
    begun(loop)
    assert ("  half\n" in loop.log(), "  kept\n" in loop.log(), loop.worker().progress.node) == (
        True,
        True,
        waiting.progress.node,
    )
    loop.request(WorkerRequest(TellWorker(id="w", message="Wrap it up")))
    failed = loop.finish()
    assert (failed.state, failed.verify, loop.log().count("Wrap it up"), loop.costs) == (
        "failed",
        "fail",
        1,
        [0.25] * 3,
    )

    cluster.works(f"echo partial > app.txt; {SPEND}; echo begun; sleep 600")
    start(loop, "k", repo="app")
    begun(loop, "k")
    loop.request(WorkerRequest(KillWorker(id="k")))
    killed = loop.finish("k")
    assert (killed.state, killed.detail, loop.costs[3:]) == ("killed", "stopped by a person", [0.25])
    assert repo.git("show", "looop/k:app.txt") == "partial"


def test_a_node_prepares_the_environment_once_and_its_checkout_and_checks_are_as_they_are_locally(loop, cluster):
    project, [node, _] = Project(loop), cluster.nodes
    check = "cat deps/left vendor/inner/data.txt .env && git describe && ! git diff origin/main...HEAD | grep TODO"
    repo = with_submodule(project, setup="python3 install.py", verify=f"{check} && sh tests/a.sh", copy=[".env"])
    repo.commit({"install.py": INSTALL, "requirements.txt": "left", "tests/a.sh": "grep -q fixed app.txt"})
    repo.git("tag", "-am", "One", "v1")
    project.home_file(".config/git/ignore", "*.tmp\n")
    (own := Repo(loop.folder / "nodes clone", {"a": ""}).path / ".env").write_text("only on the node")
    node.configure(repos={"app": str(own.parent)})

    def work(name, script):
        cluster.works(script)
        start(loop, name, repo="app")
        return loop.finish(name)

    with package_index() as index:
        node.env["PIP_INDEX_URL"] = index.url
        node.start()
        good = work("good", "cat deps/left && echo fixed > app.txt; touch left.tmp")
        assert (good.verify, project.changed("good")) == ("pass", ["M app.txt"]), loop.log("good")
        assert work("todo", "echo fixed TODO > app.txt").verify == "fail"
        assert work("cheat", "echo true > tests/a.sh").as_json()["doubts"] == ["changed-tests"]
        assert index.seen == ["/files/left"]

        repo.commit({"install.py": "exit('no such package')"})
        assert (work("waits", "echo fixed > app.txt").state, "no such package" in loop.troubles) == ("queued", True)
        repo.commit({"install.py": INSTALL})
        (lock := repo.path / ".git/refs/heads/looop/waits.lock").touch()
        loop.tick()
        assert (loop.finish("waits").state, "waits.lock" in loop.troubles) == ("queued", True), loop.log("waits")
        lock.unlink()
        loop.tick(3_600)
        assert (loop.finish("waits").verify, project.changed("waits"), len(loop.costs)) == ("pass", ["M app.txt"], 5)


def test_tasks_that_ran_on_a_node_land_and_one_that_conflicts_goes_back_to_a_node(loop, cluster):
    queue, repo = Backlog(loop), loop.repo("test -s app.txt")
    first = 'case "$prompt" in *Second*) echo second >> first.txt;; *Rival*) echo rival > app.txt;; *) echo one > app.txt; echo one > first.txt;; esac'
    cluster.works(
        f'case "$prompt" in *"could not land"*) grep -q "^<<<" app.txt && echo both > app.txt;; *) {first};; esac'
    )
    cluster.nodes[0].start()
    for name, after in (("first", []), ("second", ["first"]), ("rival", [])):
        loop.request(AddTasks([NewTask(name.title(), name)], after=after))
    assert set(queue.drain().values()) == {"ready"}
    assert queue.land("first", "second", "rival") == {"first": "landed", "second": "landed", "rival": "ready"}
    assert queue.land("rival")["rival"] == "landed"
    assert [repo.git("show", f"main:{name}") for name in ("app.txt", "first.txt")] == ["both", "one\nsecond"]


def test_a_killed_node_is_a_failed_worker_that_is_booked_whole_and_not_run_again(loop, cluster):
    cluster.works(f"{SPEND}; echo begun; sleep 600")
    cluster.lost_after(4)
    for node in cluster.nodes:
        node.start()
    start(loop)
    begun(loop)
    (node := host_of(cluster)).kill()
    lost = loop.finish()
    assert (lost.state, "node was lost" in lost.detail) == ("failed", True)
    assert [(row["cost_usd"], row["estimated"]) for row in loop.ledger] == [(3, True)]
    assert sum(each.log.count(": begun") for each in cluster.nodes) == 1
    node.start()
    until(lambda: not node.folders[0].is_supervised())
    assert ": begun" not in node.log


def test_a_turn_whose_node_is_lost_before_it_begins_runs_once_on_another(loop, cluster):
    cluster.works(SPEND)
    cluster.lost_after(4)
    dying, other = cluster.nodes
    git = loop.write("dying/git", "#!/bin/sh\nkill -KILL $PPID\n", 0o755)
    dying.env["PATH"] = f"{git.parent}:{dying.env['PATH']}"
    dying.start()
    start(loop)
    until(lambda: dying.process.poll() is not None)
    other.start()
    assert loop.finish().state == "done"
    assert "task w was interrupted (its node was lost before it began), and goes on when it can" in loop.journal
    assert [(row["cost_usd"], row["estimated"]) for row in loop.ledger] == [(0.25, False)]


def test_an_answer_goes_to_another_node_with_the_work_if_the_first_is_gone(loop, cluster):
    repo, (one, two) = loop.repo(), cluster.nodes
    first = f"{UNTIL_TOLD}; looop ask Which"
    cluster.works(f'echo "$NODE" >> app.txt; case "$prompt" in *"person answers"*) ;; *) {first};; esac')
    cluster.lost_after(4)
    one.start()
    start(loop, repo="app")
    loop.request(WorkerRequest(TellWorker(id="w", message="Said once")))
    loop.respond("answer", loop.finish().task.ask, "That")
    one.process.terminate()
    assert one.process.wait(30) == 0
    two.start()
    loop.tick()
    assert (loop.finish().state, repo.git("show", "looop/w:app.txt").split()) == ("done", ["broken", "one", "two"])
    assert loop.log().count("Said once") == 1


def test_a_turn_outlives_its_pulse_its_envoy_and_the_server(loop, cluster):
    repo = loop.repo("grep -q fixed app.txt")
    cluster.works(f"{SPEND}; {UNTIL_TOLD}; echo fixed > app.txt")
    cluster.nodes[0].start()
    pulse = loop.pulse()
    start(loop, repo="app")
    begun(loop)
    pulse.kill()
    os.kill(int(loop.worker().progress.supervisor[0]), signal.SIGKILL)
    cluster.server.kill()
    assert "cannot be reached" in loop.troubles
    loop.configure(runner="scripted", notify="cat >> alerts")
    loop.pulse()
    until(lambda: "cannot be reached" in loop.read("alerts"), 60)
    status = loop.json("status", code=1)
    assert (status["pulse"]["running"], status["workers"][0]["state"], loop.calls) == (True, "running", 1)
    loop.cli("worker", "tell", "w", "Finish")
    cluster.server.start()
    until(lambda: loop.worker().task.ended and not loop.troubles, 120, 0.1)
    assert (loop.worker().verify, repo.branches, loop.log().count("begun")) == ("pass", ["looop/w", "main"], 1)
    assert [row["cost_usd"] for row in loop.ledger if row["kind"] == "worker"] == [0.25]


def test_the_cap_holds_across_nodes_with_the_server_down(loop, cluster):
    cluster.works("""echo begun; sleep 4; while :; do echo '{"cost_usd": 0.1}'; sleep 0.3; done""")
    loop.configure(max_daily_usd=1.2, max_worker_usd=0.4, max_workers=9)
    for node in cluster.nodes:
        node.start()
    for name in "abc":
        start(loop, name)
    assert "today's budget" in start(loop, "d")
    loop.request(WorkerRequest(KillWorker(id="d")))
    for name in "abc":
        begun(loop, name)
    cluster.server.kill()
    until(lambda: sum(ref.endswith("/result") for ref in cluster.refs) == 3, 60, 0.2)
    cluster.lost_after(4)
    cluster.server.start()
    assert {loop.finish(name).task.state for name in "abc"} <= {"waiting", "queued"}
    assert loop.costs == pytest.approx([0.5] * 3)


def test_a_kill_waits_for_no_heartbeat(loop, cluster):
    cluster.works("sleep 600")
    cluster.lost_after(3_600)
    node = cluster.nodes[0]
    node.program = ["python3", "-c", ONE_HEARTBEAT]
    node.start()
    start(loop)
    until(lambda: loop.worker().progress.node, 60)
    loop.request(WorkerRequest(KillWorker(id="w")))
    assert loop.finish().state == "killed"


def test_a_lowered_cap_reaches_a_node(loop, cluster):
    cluster.works(f"{SPEND}; echo begun; sleep 600")
    cluster.nodes[0].start()
    start(loop)
    begun(loop)
    loop.configure(max_daily_usd=0.1)
    loop.tick()
    assert ("allowance" in loop.finish().detail, loop.costs) == (True, [0.25])


def test_a_node_takes_only_what_a_trusted_key_signed_and_only_once(loop, cluster):
    def submitted(snapshot, name):
        async def submit():
            client = await Client.connect(loop.settings["cluster"]["address"])
            await client.execute_workflow(TurnWorkflow.run, Parcel(snapshot, 30, None), id=name, task_queue="looop")

        with pytest.raises(WorkflowFailureError) as caught:
            asyncio.run(submit())
        return caught.value.cause.__cause__.message

    one, two = cluster.nodes
    cluster.works(SPEND)
    start(loop, "withdrawn")
    until(lambda: cluster.refs)
    loop.request(WorkerRequest(KillWorker(id="withdrawn")))
    one.start()
    start(loop)
    assert (loop.finish().state, loop.costs) == ("done", [0.25])
    withdrawn, done = (path.read_text() for path in sorted(loop.root.glob("snapshots/*/*.md")))
    assert "taken before" in submitted(done, "again")
    assert "withdrawn" in submitted(withdrawn, "late")
    assert "changed" in submitted(done.replace("Task w", "Other"), "edited")
    one.kill()
    two.start()
    assert "taken before" in submitted(done, "elsewhere")
    loop.cli("snapshot", "key", "rotate")
    start(loop, "stranger")
    assert ("which is unknown" in loop.finish("stranger").detail, loop.costs) == (True, [0.25])


def test_a_loop_is_made_and_checked_on_nodes_and_reviewed_here(loop, cluster):
    runs = Runs(loop)
    cluster.works(f'case "$prompt" in *"round 1 of"*) echo "$NODE" > src/first.txt;; *) {MEND};; esac')
    for node in cluster.nodes:
        node.start()
    run = runs.run()
    assert (run.state, len(run.rounds), run.round.diff.files) == (
        "AUTO_APPROVED",
        2,
        ["src/app.txt", "src/first.txt"],
    ), loop.journal
    assert runs.repo.git("show", f"{run.branch}:src/first.txt") in ("one", "two")
    assert not (loop.root / "workers/mend-1/work").exists()
    assert json.loads(loop.read("workers/mend-1/progress.json"))["node"]


def test_mutual_tls_and_an_api_key(loop, cluster):
    cert, key = loop.folder / "cert.pem", loop.folder / "key.pem"
    own = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"]
    making = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-out", cert, "-keyout", key, *own]
    subprocess.run([shutil.which("openssl", path=os.defpath), *making], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    context.load_cert_chain(cert, key)
    context.set_alpn_protocols(["h2"])
    context.verify_mode = ssl.CERT_REQUIRED

    async def relay(reader, writer):
        async def copy(source, target):
            while data := await source.read(65_536):
                target.write(data)
            target.close()

        inner = await asyncio.open_connection("127.0.0.1", cluster.server.port)
        await asyncio.gather(copy(reader, inner[1]), copy(inner[0], writer), return_exceptions=True)

    async def connects(**tls):
        async with await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context) as front:
            address = f"localhost:{front.sockets[0].getsockname()[1]}"
            given = Cluster(address=address, remote="unused", api_key_env="KEY", tls=Tls(**tls))
            return await (await connect(loop.profile, given)).count_workflows()

    with pytest.raises(BadInput, match="KEY, which is not set"):
        asyncio.run(connects())
    loop.env["KEY"] = "dummy"
    assert asyncio.run(connects(ca=str(cert), cert=str(cert), key=str(key))).count == 0
    with pytest.raises((Unreachable, RPCError)):
        asyncio.run(connects(ca=str(cert)))


def test_a_nodes_gateway_holds_its_key_and_its_allowance(loop, cluster):
    with model_server([DEAR]) as model:
        node, given = cluster.nodes[0], {"ANTHROPIC_BASE_URL": f"https://{model.host}", "ANTHROPIC_API_KEY": KEY}
        node.env |= given | model.trusted_in(loop.folder)
        node.start()
        cluster.works(f'{ASK}\necho "$ANTHROPIC_API_KEY"; ask; ask; ask; sleep 30')
        loop.runner["env"] += list(given)
        loop.configure(max_worker_usd=0.5)
        start(loop)
        assert loop.finish().state == "waiting", loop.log()
    assert ([each["login"] for each in model.requests], booked(loop)) == ([KEY] * 2, pytest.approx(2 * DEAR_USD))
    assert "looop-stand-in-" in loop.log()
