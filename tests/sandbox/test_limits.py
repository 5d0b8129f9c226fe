"""Limits on memory, processes and disk, passed by small programs under small limits."""

import os
import re
import resource
import time

import pytest

from looop.cluster.hosting import Hosting
from looop.model.errors import BadInput
from looop.model.orders import Order
from looop.model.settings import Cluster
from looop.model.workers import Grants, Job
from looop.repos.checks import base_is_red
from looop.repos.trying import scratch_workspace, shell_for
from looop.sandbox import usage
from looop.store.settings import read_settings
from tests.support.project import FIX

HOLD = """python3 -c 'import time; held = b"x" * (200 << 20); time.sleep(30)'"""
FILL = "dd if=/dev/zero of={} bs=1M count={} 2> /dev/null; sleep 30"
MEMORY, PROCESSES, DISK = {"max_memory_gb": 0.1}, {"max_processes": 20}, {"max_disk_gb": 0.01}
# 70 MB in five processes, and 70 MB in a file of /dev/shm that they all map.
SHARING = """python3 - <<'END'
import mmap, os, time
held = b"x" * (70 << 20)
with open("/dev/shm/file", "w+b") as file:
    file.write(held)
    mapped = mmap.mmap(file.fileno(), 0)
for _ in range(4):
    if not os.fork():
        break
mapped.find(b"y", 0)
time.sleep(2)
END"""


@pytest.fixture(params=["bubblewrap", "no sandbox"])
def either(request, project):
    if request.param == "no sandbox":
        project.wrap("bwrap", "exit 1")
        project.loop.allow("start_worker")
    return project


@pytest.mark.parametrize(
    ("limit", "script"),
    [
        (MEMORY, HOLD),
        (PROCESSES, "for n in $(seq 24); do sleep 30 & done; wait"),
        (DISK, FILL.format('"$out/big"', 20)),
    ],
    ids=["memory", "processes", "disk"],
)
def test_a_worker_past_a_limit_is_stopped_with_the_setting_to_raise_and_its_work_is_kept(either, limit, script):
    either.make()
    either.loop.configure(sandbox=limit)
    either.start(f"{FIX}; {script}")
    ended = either.loop.finish()
    assert (ended.state, ended.progress.fault) == ("failed", "limit"), either.loop.log()
    assert f"`looop config set sandbox.{min(limit)} " in ended.detail
    assert either.changed() == ["M app.txt"]


@pytest.mark.parametrize("place", ["/tmp/big", "/dev/shm/big", "~/big"])
def test_what_it_puts_in_a_tmpfs_counts_as_memory(loop, sandboxed, place):
    loop.configure(sandbox=MEMORY)
    assert "more than 0.1 GB of memory" in loop.work(FILL.format(place, 130).replace("~", "$HOME")).detail


@pytest.mark.slow
def test_shared_pages_count_once(loop, sandboxed):
    loop.configure(sandbox={"max_memory_gb": 0.19})
    assert loop.work(SHARING).state == "done", loop.log()


def test_threads_count_as_processes(loop, sandboxed):
    loop.configure(sandbox=PROCESSES)
    script = "import threading as t, time; [t.Thread(target=time.sleep, args=[30]).start() for _ in range(24)]"
    assert "sandbox.max_processes" in loop.work(f"python3 -c '{script}'").detail


def test_the_kernel_bounds_its_forks_and_it_cannot_lift_that(loop, sandboxed):
    loop.configure(sandbox={"max_processes": 100})
    loop.work("""bash -c 'ulimit -Su; ulimit -Hu' > "$out/bounds" """)
    assert loop.read("reports/w/bounds").split() == ["125", "125"]


def test_a_limit_above_the_accounts_own_is_no_error(loop, sandboxed):
    loop.configure(sandbox={"max_processes": 1_000_000})
    loop.work("""bash -c 'ulimit -Hu' > "$out/bound" """)
    assert int(loop.read("reports/w/bound")) in (1_250_000, resource.getrlimit(resource.RLIMIT_NPROC)[1])
    assert "ulimit" not in loop.log()


@pytest.mark.parametrize("step", ["setup", "build", "verify"])
def test_the_limits_hold_for_a_repos_commands(project, step):
    project.make(**{"verify": "true", step: HOLD})
    project.loop.configure(sandbox=MEMORY)
    done = project.loop.cli("repo", "check", "app", code=None)
    assert done.returncode != 0
    assert re.search(r"config\s+set\s+sandbox.max_memory_gb", done.stdout + done.stderr)


def test_only_what_was_written_since_counts_and_a_hard_link_once(tmp_path):
    (own := tmp_path / "own").mkdir()
    (own / "old").write_bytes(os.urandom(1 << 20))
    time.sleep(0.02)
    (tmp_path / "outside").write_bytes(os.urandom(1 << 20))
    (own / "inner").mkdir()
    (own / "inner/new").write_bytes(os.urandom(1 << 20))
    (own / "hard").hardlink_to(own / "inner/new")
    (own / "soft").symlink_to(tmp_path)
    with (own / "sparse").open("wb") as file:
        file.truncate(1 << 30)
    since = (tmp_path / "outside").stat().st_ctime
    assert usage.written_bytes([own, own / "inner"], since, lambda: True) >> 20 == 1


@pytest.mark.parametrize("limit", [{"max_memory_gb": 0}, {"max_processes": 1}, {"max_disk_gb": -1}])
def test_a_limit_that_nothing_could_keep_is_refused(loop, limit):
    loop.configure(sandbox=limit)
    with pytest.raises(BadInput, match=min(limit)):
        read_settings(loop.profile)


@pytest.mark.slow
def test_a_branch_that_was_red_only_at_a_limit_is_checked_again_once_that_is_raised(project):
    verify = "for n in $(seq 24); do sleep 1.5 & done; wait"
    repo = project.make(verify=verify)

    def is_red():
        settings = read_settings(project.loop.profile)
        shell = shell_for(project.loop.profile, settings)
        with scratch_workspace(shell, settings.repo_settings("app"), repo.path) as workspace:
            return base_is_red(workspace, verify)

    project.loop.configure(sandbox=PROCESSES)
    assert is_red()
    project.loop.configure(sandbox={})
    assert not is_red()


def test_on_a_node_its_own_limits_apply(loop):
    loop.configure(sandbox=MEMORY | PROCESSES | DISK)
    of_the_pulse = Grants(hosts=["example.test"], max_memory_gb=99, max_processes=99, max_disk_gb=99)
    job = Job("w", "w-1", None, "", "", "", None, None, [], True, of_the_pulse, 60, 60)
    order = Order("w-1", "w", job, "scripted", None, 1, "", {})
    hosting = Hosting(loop.profile, Cluster(address="127.0.0.1:1", remote=str(loop.folder)), order, "node")
    assert hosting._job().grants == Grants(hosts=["example.test"], **MEMORY, **PROCESSES, **DISK)
