"""A profile that the release of format 1 wrote opens whole, and all that was under way in it goes on."""

import json
import shutil
import time
from contextlib import closing
from itertools import count

import pytest
from playwright.sync_api import expect

from looop.host import files
from looop.pulse import migration
from looop.pulse.opening import upgrade
from looop.store import asks, fleet, lock, loop_runs, records, tasks
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.store.writer import Writer
from looop.telegram.cards import draft_of
from tests.support.browser import Tabs, chromium
from tests.support.disk import Crash, break_disk
from tests.support.loop import Loop, Repo, is_alive, shell, until
from tests.support.release import FORMAT_ONE, Release, unpack
from tests.support.specs import APPROVE, CHECK, MEND, spec

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("sandboxed")]

# Each turn costs $0.25. A worker's name says what it does.
WORK = f"""echo '{{"cost_usd": 0.25}}'; printf %s "$prompt" > "$out/prompt"
hold() {{ echo holding; until [ -e "$out/go" ]; do sleep 0.05; done; }}
case "$LOOOP_WORKER:$prompt" in
*"person answers"* | *"person has looked"*) {MEND}; echo more > src/more.txt;;
ask*) echo half > src/draft.txt; looop ask "Which colour?";;
runs:*) {MEND}; hold;;
midway*"round 1 of 3"*) echo wrong > src/app.txt;;
midway*) {MEND}; hold;;
owned*) {MEND}; echo on: pull > .github/workflows/ci.yml;;
merged:*) echo fixed otherwise > src/app.txt;;
fails:*) exit 3;;
*) {MEND};;
esac"""


@pytest.fixture(scope="module")
def format_one(tmp_path_factory):
    return unpack(FORMAT_ONE, tmp_path_factory.mktemp("release"))


class Old(Release):
    """The release of format 1, with a repo that has something to mend."""

    def __init__(self, loop, folder):
        super().__init__(loop, folder)
        loop.now = time.time()
        self.repo = loop.repo(CHECK, **{"src/app.txt": "broken\n", ".github/workflows/ci.yml": "on: push\n"})
        loop.configure(runner="none", worker_runner="scripted", max_daily_usd=100, max_workers=5)
        loop.works(f'PYTHONPATH="{folder}"; export PYTHONPATH\n{WORK}')  # Its sandbox shows only its own code.
        loop.always(APPROVE)

    def start(self, name):
        self.cli("worker", "start", name, "Mend it.", "--repo", "app")

    def work(self, *names):
        for name in names:
            self.start(name)
        self.tick_until(lambda: True)

    def add_loop(self, name, **sections):
        source = self.loop.folder / f"{name}.yaml"
        source.write_text(json.dumps(spec(name=name, scope={"allowed_paths": ["**"]}, **sections)))
        self.cli("loop", "add", str(source), "--repo", "app", "--checker", "scripted")

    def start_loop(self, name):
        self.add_loop(name)
        self.cli("loop", "start", name)

    def tick_until(self, condition):
        for _ in range(20):
            wait_for_turns(self.loop)
            self.cli("tick")
            if condition():
                return
        pytest.fail("\n".join(self.loop.journal))

    def ask_of(self, name):
        stored = (json.loads(path.read_text()) for path in self.loop.root.glob("asks/*.json"))
        return next((ask["id"] for ask in stored if name in (ask["worker"], ask["run"], ask["action"]["action"])), None)

    def without_a_sandbox(self):
        (folder := self.loop.folder / "broken").mkdir()
        (folder / "bwrap").write_text("#!/bin/sh\nexit 1\n")
        (folder / "bwrap").chmod(0o755)
        self.loop.env["PATH"] = f"{folder}:{self.loop.env['PATH']}"


@pytest.fixture
def old(loop, format_one):
    return Old(loop, format_one)


def is_holding(loop, name):
    return "holding" in loop.log(name) and not (loop.root / f"workers/{name}/reports/go").exists()


def let_go(loop, name):
    (WorkerFolder.of(loop.profile, name).reports / "go").touch()


def wait_for_turns(loop):
    """Until each has ended, or holds."""
    for name in fleet.running_ids(loop.profile):
        until(lambda name=name: is_holding(loop, name) or not WorkerFolder.of(loop.profile, name).is_supervised(), 100)


def settle(loop):
    """Ticks until nothing moves any more."""
    for _ in range(30):
        wait_for_turns(loop)
        loop.now = time.time()
        if not (loop.tick().moved or fleet.running_ids(loop.profile)):
            return
    pytest.fail("\n".join(loop.journal))


def states(loop):
    return {task["id"]: task["state"] for task in loop.json("task", "list")}


def fill(old):
    """One of each thing that can be under way. Two supervisors are left running."""
    loop = old.loop
    loop.configure(runner="scripted")
    loop.goal("tidy")
    loop.then(shell("echo ran >> parked.txt"))
    old.cli("tick")
    loop.configure(runner="none")
    old.work("ended", "fails", "asks")
    old.start_loop("owned")
    old.tick_until(lambda: old.ask_of("owned-1"))
    old.start_loop("midway")
    old.tick_until(lambda: is_holding(loop, "midway-1"))
    old.start("runs")
    until(lambda: is_holding(loop, "runs"))
    assert loop.read(".format") == "1\n"


STATES = {
    "ended": "ready",
    "fails": "failed",
    "asks": "waiting",
    "owned-1": "waiting",
    "midway-1": "working",
    "runs": "working",
}


def test_each_thing_that_was_under_way_goes_on_to_its_end(loop, old):
    fill(old)
    ask_ids = [old.ask_of(name) for name in ("asks", "run_shell", "owned-1")]
    cost, ledger, journal = old.json("cost"), loop.ledger, loop.journal
    workers, history = old.json("worker", "list"), Repo.at(loop.root).git("rev-parse", "HEAD")
    ended_at = old.repo.git("rev-parse", "looop/ended")

    assert states(loop) == STATES
    assert (loop.json("cost"), loop.ledger) == (cost | {"quotas": {}}, ledger)
    assert loop.journal == [*journal, "the profile now has format 2"]
    supervisors = {each["id"]: each["pid"] for each in workers if each["state"] == "running"}
    assert {name: loop.worker(name).as_json()["pid"] for name in ("runs", "midway-1")} == supervisors
    assert all(map(is_alive, supervisors.values()))

    loop.cli("answer", ask_ids[0], "Teal.")
    loop.cli("approve", ask_ids[1])
    loop.cli("approve", ask_ids[2])
    for name in supervisors:
        let_go(loop, name)
    settle(loop)
    assert states(loop) == dict.fromkeys(STATES, "ready") | {"fails": "failed"}, loop.journal
    assert (loop.read("parked.txt"), loop.json("asks"), loop.troubles) == ("ran\n", [], "")
    assert all(text in loop.read("reports/asks/prompt") for text in ("Which colour?", "Teal."))
    assert old.repo.git("show", "looop/asks:src/draft.txt") == "half"
    assert old.repo.git("rev-parse", "looop/ended") == ended_at
    for name in STATES.keys() - {"fails"}:
        assert old.repo.git("show", f"looop/{name}:src/app.txt") == "fixed"
        assert "+fixed" in loop.cli("task", "diff", name).stdout
    assert [loop.worker(name).verify for name in ("ended", "asks", "runs", "midway-1")] == ["pass"] * 4
    midway, owned = (loop_runs.find(loop.profile, name) for name in ("midway-1", "owned-1"))
    assert (midway.state, len(midway.rounds), midway.cost_usd, owned.person) == ("AUTO_APPROVED", 2, 0.52, "accepted")

    assert loop.ledger[: len(ledger)] == ledger
    assert sorted(loop.costs[len(ledger) :]) == [0.01, 0.01, 0.25, 0.25, 0.25]
    assert sum(task["cost_usd"] for task in loop.json("task", "list")) == pytest.approx(sum(loop.costs[1:]))
    assert loop.json("cost")["reserved_usd"] == 0
    loop.cli("snapshot", "verify")
    assert "parked.txt" in loop.cli("why", "1").stdout
    assert history in Repo.at(loop.root).git("rev-list", "HEAD")
    assert Repo.at(loop.root).git("fsck", "--strict", "--no-dangling") == ""


@pytest.fixture(scope="module")
def filled(tmp_path_factory, format_one):
    """For tests that work on copies. It is made only once the test's own fixtures have found a sandbox."""
    made = []

    def get():
        if not made:
            made.append(Old(Loop(tmp_path_factory.mktemp("filled")), format_one))
            fill(made[0])
            for name in ("runs", "midway-1"):
                let_go(made[0].loop, name)
            wait_for_turns(made[0].loop)
        return made[0]

    yield get
    for each in made:
        each.loop.close()


def copy_of(old, root, *without):
    shutil.rmtree(root, ignore_errors=True)
    shutil.copytree(old.loop.root, root, symlinks=True, ignore=shutil.ignore_patterns(*without))
    return Profile(root, old.loop.env, lambda: old.loop.now)


def contents(profile):
    return {path: entry.is_file() and (profile.root / path).read_bytes() for path, entry in files.walk(profile.root)}


@pytest.mark.parametrize("commit_chars", [migration.MAX_COMMIT_CHARS, 2_000], ids=["one commit", "several"])
def test_a_crash_at_any_write_loses_nothing_and_the_next_open_finishes(filled, tmp_path, monkeypatch, commit_chars):
    old, root = filled(), tmp_path / "copy"
    upgrade(profile := copy_of(old, root, "work", "*.git"))
    whole = contents(profile)
    monkeypatch.setattr(migration, "MAX_COMMIT_CHARS", commit_chars)
    for point in count():
        profile = copy_of(old, root, "work", "*.git")
        with monkeypatch.context() as patch:
            break_disk(patch, point, Crash())
            try:
                migration.migrate(Writer(profile))
                break
            except Crash:
                pass
        upgrade(profile)
        Writer(profile).refresh()
        assert contents(profile) == whole, point
    assert point > 5 * len(STATES)


def on_a_copy(old, root, *args, code=0):
    """What a command answers if it is the first to meet the old format."""
    assert copy_of(old, root).is_of_an_older_format
    return json.loads(old.loop.cli("--data-dir", str(root), *args, "--json", code=code).stdout)


def test_commands_that_only_read_give_the_answers_of_the_old_release(filled, tmp_path):
    old, root = filled(), tmp_path / "copy"
    before, after = old.json("status", code=1), on_a_copy(old, root, "status", code=1)
    assert all(after[key] == before[key] for key in ("today_usd", "asks", "runs", "troubles"))
    assert (after["tasks"], len(after["asks"])) == ({"active": 2, "inbox": 4, "landing": 0, "queued": 0}, 3)

    keys = ("state", "branch", "cost_usd", "runner", "repo", "reports")
    before, after = (
        {each["id"]: [each[key] for key in keys] for each in listed}
        for listed in (old.json("worker", "list"), on_a_copy(old, root, "worker", "list"))
    )
    assert (after, after.keys()) == (before, STATES.keys())

    before, after = old.json("asks"), on_a_copy(old, root, "asks")
    assert [(ask["id"], ask["kind"], ask["preview"]) for ask in after] == [
        (ask["id"], ask["kind"], ask["preview"]) for ask in before
    ]
    assert {item["id"]: item["kind"] for item in on_a_copy(old, root, "inbox")["items"]} == {
        "ended": "ready",
        "runs": "ready",
        "fails": "failed",
        "asks": "asks",
        "owned-1": "approve",
        old.ask_of("run_shell"): "approve",
        "pulse": "trouble",
    }


def test_an_escalation_shows_its_diff_once_in_the_command_on_the_page_and_in_the_chat(loop, old):
    old.start_loop("owned")
    old.tick_until(lambda: old.ask_of("owned-1"))
    changed = "on: pull"
    assert changed in loop.read(f"asks/{old.ask_of('owned-1')}.json")
    printed = loop.cli("asks").stdout
    [ask], _ = asks.read_all(loop.profile)
    draft = draft_of(loop.profile, ask)
    sent = records.dump([draft.text, draft.files])
    with chromium() as browser, closing(Tabs(loop, browser)) as tabs:
        page = tabs.open("/tasks/owned-1")
        expect(page.locator("main")).to_contain_text(changed)
        shown = page.locator("main").text_content()
    for text in (printed, sent, shown):
        assert (text.count(changed), f"unproven: {CHECK}" in text) == (1, True), text


def test_a_damaged_record_is_kept_and_told_of_and_holds_up_no_other(filled, tmp_path):
    profile = copy_of(filled(), tmp_path / "copy")
    damage = {"ended": "{", "fails": '{"id": "fails"}'}
    for name, text in damage.items():
        (profile.workers / name / "worker.json").write_text(text)
    (profile.workers / "stray").touch()
    upgrade(profile)
    assert {name for name in STATES if tasks.exists(profile, name)} == STATES.keys() - damage.keys()
    for name, text in damage.items():
        assert (profile.workers / name / "worker.json").read_text() == text
        assert f"the record of {name} cannot be read" in profile.journal.read_text()


def test_a_reader_waits_for_another_writer_and_never_reads_the_old_format(filled, tmp_path, monkeypatch):
    profile = copy_of(filled(), tmp_path / "copy")
    (other := lock.held(profile, "tick")).__enter__()
    monkeypatch.setattr(time, "sleep", lambda _: other.__exit__(None, None, None))
    upgrade(profile)
    assert all(tasks.exists(profile, name) for name in STATES)


def test_an_old_pulse_keeps_its_profile_until_it_is_stopped(loop, old):
    old.cli("up")
    old.start("runs")
    until(lambda: is_holding(loop, "runs"))
    assert "an older looop" in loop.cli("status", code=1).stderr
    assert loop.read(".format") == "1\n"
    loop.cli("down", "--keep-workers")
    loop.cli("up")
    let_go(loop, "runs")
    until(lambda: states(loop) == {"runs": "ready"})
    assert loop.costs == [0.25]


def test_work_survives_an_upgrade_that_removes_the_files_of_its_old_supervisor(loop, old):
    old.folder = shutil.copytree(old.folder, loop.folder / "installed", symlinks=True)
    old.start("runs")
    until(lambda: is_holding(loop, "runs"))
    shutil.rmtree(old.folder / "looop/workers")
    assert states(loop) == {"runs": "working"}
    let_go(loop, "runs")
    settle(loop)
    assert (states(loop), loop.worker("runs").verify) == ({"runs": "ready"}, "pass"), loop.journal


def test_an_answer_that_waited_is_heard_and_ended_work_can_be_revised_or_merged(loop, old):
    old.work("asks", "ended", "merged", "asks-in-vain")
    old.cli("worker", "kill", "asks-in-vain")
    old.cli("answer", old.ask_of("asks"), "Teal.")
    old.repo.git("merge", "-q", "looop/merged")
    first = old.repo.git("rev-parse", "looop/ended")
    assert states(loop) == {"asks": "queued", "ended": "ready", "merged": "landed", "asks-in-vain": "dropped"}
    loop.cli("task", "revise", "ended", "More, please.")
    settle(loop)
    assert "Teal." in loop.read("reports/asks/prompt")
    assert (old.repo.git("show", "looop/ended:src/more.txt"), old.repo.git("rev-parse", "looop/ended^")) == (
        "more",
        first,
    )
    assert [states(loop)[name] for name in ("asks", "ended")] == ["ready", "ready"]


def test_work_that_the_old_release_finished_can_be_landed(loop, old):
    old.work("ended")
    old.repo.commit({"theirs": ""})
    loop.cli("task", "land", "ended")
    assert old.repo.git("diff", "--name-only", "looop/ended", "main") == "theirs"


@pytest.mark.parametrize("ticks", range(8))
def test_a_run_goes_on_from_each_of_its_steps_and_pays_for_none_twice(loop, old, ticks):
    old.start_loop("mend")
    for _ in range(ticks):
        old.tick_until(lambda: True)
    settle(loop)
    run = loop_runs.find(loop.profile, "mend-1")
    assert (run.state, run.cost_usd, loop.costs) == ("AUTO_APPROVED", 0.27, [0.25, 0.01, 0.01]), loop.journal
    assert states(loop) == {"mend-1": "ready"}


def test_a_turn_that_was_booked_before_its_run_heard_of_it_counts_once(loop, old):
    old.start_loop("mend")
    old.tick_until(lambda: "making the change" in loop.journal[-1])
    old.cli("pause")
    old.tick_until(lambda: loop.costs == [0.25])
    loop.cli("resume")
    settle(loop)
    run = loop_runs.find(loop.profile, "mend-1")
    assert (run.state, run.cost_usd, loop.costs) == ("AUTO_APPROVED", 0.27, [0.25, 0.01, 0.01]), loop.journal


def test_with_no_sandbox_a_verify_still_runs_only_with_leave(loop, old):
    old.without_a_sandbox()
    old.work("parked", "approved")
    ask = old.ask_of("parked")
    old.cli("approve", old.ask_of("approved"))
    settle(loop)
    assert (states(loop), loop.worker("approved").verify) == ({"parked": "queued", "approved": "ready"}, "pass")
    assert [each["id"] for each in loop.json("asks")] == [ask]
    loop.cli("approve", ask)
    settle(loop)
    assert (states(loop)["parked"], loop.worker("parked").verify, loop.costs) == ("ready", "pass", [0.25, 0.25])
    loop.cli("snapshot", "verify")


@pytest.mark.parametrize("has_asked", [False, True])
def test_with_no_sandbox_a_run_still_starts_only_with_leave(loop, old, has_asked):
    old.without_a_sandbox()
    old.add_loop("mend", trigger={"type": "issue_created"})
    loop.signal("tracker", {"issues": [{"id": 7}]})
    old.tick_until(lambda: old.ask_of("mend-1") if has_asked else loop.read(".state/loop-runs/mend-1.json"))
    assert bool(old.ask_of("mend-1")) == has_asked
    for costs in ([], [0.25]):
        settle(loop)
        [ask] = loop.json("asks")
        assert loop.costs == costs
        loop.cli("approve", ask["id"])
    settle(loop)
    assert states(loop) == {"mend-1": "ready"}, loop.journal


def test_a_command_that_the_old_release_died_in_is_not_run_again(loop, old):
    loop.configure(runner="scripted")
    loop.goal("tidy")
    loop.then(shell("echo ran >> ran.txt; kill -9 $PPID"))
    old.cli("tick")
    loop.configure(runner="none")
    old.cli("approve", old.ask_of("run_shell"))
    old.cli("tick", code=-9)
    settle(loop)
    assert (loop.read("ran.txt"), loop.json("asks"), "damaged" in loop.troubles) == ("ran\n", [], False)
    assert "looop died while it ran" in loop.journal[-1]
