"""Paid work is never stranded, and no model is paid while its repo is in trouble."""

import os
import shutil
import subprocess

import psutil
import pytest

from looop.model.actions import KillWorker
from looop.model.requests import WorkerRequest
from tests.support.loop import until
from tests.support.project import FIX, IS_FIXED

WAITS = 'echo ready; until [ -n "$(ls ../told)" ]; do sleep 0.05; done'


def kill_its_supervisor(loop):
    psutil.Process(loop.worker().as_json()["pid"]).kill()


def paid(loop):
    return len(loop.costs)


def test_a_failed_set_up_pays_no_model_shows_why_and_goes_on_once_it_is_mended(project, loop):
    repo = project.make({"install.sh": "echo no such package; exit 1"}, setup="sh install.sh", verify=IS_FIXED)
    assert (project.work(FIX).state, paid(loop), loop.tick().kind) == ("queued", 0, "backoff")
    status = loop.cli("status", code=1).stdout
    assert all(text in status for text in ("the setup of app", "no such package", "looop repo add app --setup CMD"))
    assert (loop.json("cost")["reserved_usd"], len(loop.events("alert"))) == (0, 1)
    repo.commit({"install.sh": "true"})
    loop.tick()
    assert (loop.finish().verify, paid(loop), loop.troubles) == ("pass", 1, "")


def test_what_would_stop_the_branch_is_found_before_a_model_is_paid(project, loop):
    repo = project.make()
    repo.git("branch", "looop")
    assert (project.work(FIX).state, paid(loop), "git branch -m" in loop.cli("status", code=1).stdout) == (
        "queued",
        0,
        True,
    )
    loop.request(WorkerRequest(KillWorker(id="w")))
    assert (loop.worker().state, loop.troubles) == ("killed", "")


def test_a_worker_that_is_killed_while_it_waits_gets_its_branch(project, loop):
    project.make()
    project.work(f"{FIX}; looop ask Now")
    loop.request(WorkerRequest(KillWorker(id="w")))
    assert (loop.finish().state, project.changed(), paid(loop), loop.json("asks")) == ("killed", ["M app.txt"], 1, [])


def test_a_worker_whose_supervisor_is_killed_goes_on_with_its_work_kept(project, loop):
    project.make(verify=IS_FIXED)
    project.start(f"{FIX}; {WAITS}")
    until(lambda: "ready" in loop.log())
    kill_its_supervisor(loop)
    loop.works("touch more")
    found = loop.finish()
    assert (found.verify, project.changed(), paid(loop)) == ("pass", ["M app.txt", "A more"], 2)


@pytest.mark.parametrize("step", ["write-tree", "update-ref refs/heads/looop/w", "the check"])
@pytest.mark.parametrize("how", ["kill", pytest.param("down", marks=pytest.mark.slow)])
def test_a_step_that_is_cut_off_is_taken_up_again_with_no_agent(project, loop, step, how):
    (gate := loop.folder / "gate").mkdir()
    loop.configure(sandbox={"write": [str(gate)]})
    hangs_once = f'! mkdir "{gate}/reached" 2> /dev/null || sleep 600'
    project.wrap("git", f'case "$*" in *"{step}"*) {hangs_once};; esac')
    project.make(verify=f"{hangs_once}; {IS_FIXED}" if step == "the check" else IS_FIXED)
    project.start(FIX)
    until((gate / "reached").exists)
    loop.cli("down") if how == "down" else kill_its_supervisor(loop)
    until(lambda: loop.worker().state != "running")
    loop.tick()
    found = loop.finish()
    assert (found.verify, project.repo.branches, paid(loop)) == ("pass", ["looop/w", "main"], 1), loop.log()
    wrapper = shutil.which("git", path=loop.env["PATH"])
    assert [each for each in psutil.process_iter(["cmdline"]) if wrapper in (each.info["cmdline"] or [])] == []


@pytest.mark.parametrize("trouble", ["moved", "locked"])
def test_the_branch_comes_later_if_the_repo_is_out_of_reach(project, loop, trouble):
    repo = project.make(verify=IS_FIXED)
    project.start(f"{FIX}; {WAITS}")
    until(lambda: "ready" in loop.log())
    (lock := repo.path / ".git/refs/heads/looop/w.lock").parent.mkdir()
    repo.path.rename(loop.folder / "elsewhere") if trouble == "moved" else lock.touch()
    loop.works("true")
    loop.cli("worker", "tell", "w", "Go")
    assert (loop.finish().state, "task w waits" in loop.troubles) == ("queued", True), loop.log()
    if trouble == "moved":
        repo.path = loop.folder / "elsewhere"
        project.set(path=str(repo.path))
    else:
        lock.unlink()
    loop.tick(0 if trouble == "moved" else 60)
    assert (loop.finish().verify, project.changed(), paid(loop), loop.troubles) == ("pass", ["M app.txt"], 1, "")


def test_an_id_that_is_used_again_says_where_the_persons_commits_are(project, loop):
    repo = project.make()
    project.work(FIX)
    repo.git("checkout", "-q", "looop/w")
    repo.commit({"mine": ""})
    repo.git("checkout", "-q", "main")
    project.work("touch other")
    assert ("the earlier looop/w is now looop/w-2" in loop.journal[-1], project.changed("w-2")) == (
        True,
        ["M app.txt", "A mine"],
    )


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount a small disk")
def test_a_check_that_finds_no_room_is_removed_and_tried_again(project, loop):
    (disk := loop.root / "workers").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=5m", "none", disk], check=True)
    try:
        project.make({"big": "x" * 3_000_000}, verify=IS_FIXED)
        found = project.work(f"touch x; git stash -qu; {FIX}")  # With a stash in it, its checkout has to stay.
        assert (found.state, project.changed(), (disk / "w/check").exists()) == ("queued", ["M app.txt"], False), (
            loop.log()
        )
        assert shutil.disk_usage(disk).free > 1_000_000
        subprocess.run(["mount", "-o", "remount,size=200m", disk], check=True)
        loop.tick(60)
        assert (loop.finish().verify, paid(loop)) == ("pass", 1)
    finally:
        subprocess.run(["/bin/umount", "--lazy", disk], check=True)


@pytest.mark.slow
def test_a_result_of_115000_files_gets_its_branch(project, loop):
    project.make()
    folder = "a-long-name-" * 10
    found = project.work(
        f"""mkdir {folder}; python3 -c "for n in range(115_000): open(f'{folder}/{{n}}', 'w')"; git add ."""
    )
    assert (len(project.changed()), found.as_json()["doubts"]) == (115_000, ["large", "unchecked"])
