"""What a worker on a real repository costs outside its agent."""

import ctypes
import itertools
import json
import os
import random
import resource
import shutil
import subprocess
import time
from contextlib import contextmanager

import psutil

from looop.host import files
from tests.bench.rows import Row, by_turns
from tests.support.loop import Loop, until
from tests.support.packages import package_index, tarball
from tests.support.project import FIX, IS_FIXED, Project

PACKAGES, FILES_EACH = 400, 34
SOURCES, HISTORY_MB = 20_000, 200
NO_OVERLAYS = 'case " $* " in *" --overlay-src "*) exit 1;; esac'


def run(loop, *argv, cwd=None):
    subprocess.run(argv, cwd=cwd or loop.folder, env=loop.env, check=True, capture_output=True)


def node_project(project, index, packages, files, **manifest):
    """With generated dependencies from `index`, which the person has installed, and 300 sources beside `files`."""
    draw, names = random.Random(1), [f"package{number}" for number in range(packages)]
    for name in names:
        sources = {f"lib/{n % 4}/{n}.js": draw.randbytes(3_000).hex() for n in range(FILES_EACH)}
        index.tarballs[name] = tarball(name, sources)
    project.add_tools("node", "npm")
    project.home_file(".npmrc", f"registry={index.url}/npm/\naudit=false\nfund=false\nupdate-notifier=false\n")
    manifest["dependencies"] = dict.fromkeys(names, "1")
    sources = {f"src/{number}.js": draw.randbytes(1_000).hex() for number in range(300)}
    sources |= {"package.json": json.dumps(manifest), ".gitignore": "node_modules\n"}
    repo = project.make(sources | files, setup="npm ci")
    run(project.loop, "npm", "install", cwd=repo.path)
    repo.commit({})
    return repo


def first_act(folder):
    """A Node project with 14,000 installed files, from a registry on loopback. The agent's first act reads the clock."""
    project, numbers = Project(loop := Loop(folder)), itertools.count()
    with package_index() as index:
        repo = node_project(project, index, PACKAGES, {})
        project.set(verify="true")
        loop.cli("repo", "check", "app")
        project.set(verify=None)
        loop.works('date +%s.%N > "$out/began"; test -e node_modules/package399/lib/1/33.js')
        with_overlays = loop.env["PATH"]
        project.wrap("bwrap", NO_OVERLAYS)
        without_overlays = loop.env["PATH"]

        def worker(path):
            name, loop.env["PATH"] = f"w{next(numbers)}", path
            began = time.time()
            run(loop, "looop", "worker", "start", name, "Go", "--repo", "app")
            assert until(lambda: loop.worker(name).state != "running" and loop.worker(name), 60, 0.3).state == "done"
            return 1_000 * (float(loop.read(f"reports/{name}/began")) - began)

        def by_hand():
            began = time.time()
            repo.git("worktree", "add", "-q", "--detach", str(tree := folder / "tree"))
            run(loop, "npm", "ci", "--prefer-offline", cwd=tree)
            took_ms = 1_000 * (time.time() - began)
            repo.git("worktree", "remove", "--force", str(tree))
            return took_ms

        overlay, copy, baseline = by_turns(7, lambda: worker(with_overlays), lambda: worker(without_overlays), by_hand)
    loop.close()
    theirs = "`git worktree add` and a warm `npm ci`"
    yield Row("`worker start` to the agent's first act, 14,000 installed files", overlay, baseline, "ms", theirs)
    yield Row("The same with copies, where there are no overlays", copy, baseline, "ms", "the same")


def one_line(folder):
    """This process adopts the supervisor once `worker start` has gone, so its CPU time is counted too."""
    project, numbers = Project(loop := Loop(folder)), itertools.count()
    repo = project.make(verify=IS_FIXED)
    add_history(repo)
    loop.cli("repo", "check", "app", code=1)
    loop.works(FIX)

    def task():
        with adopting_orphans():
            before, name = cpu_ms(), f"w{next(numbers)}"
            run(loop, "looop", "worker", "start", name, "Go", "--repo", "app")
            os.waitpid(until(lambda: loop.worker(name).as_json()["pid"]), 0)
            reap_orphans()
        assert loop.worker(name).verify == "pass"
        return cpu_ms() - before

    def clone():
        before = cpu_ms()
        repo.git("clone", "-q", "--shared", ".", str(folder / "clone"))
        took_ms = cpu_ms() - before
        shutil.rmtree(folder / "clone")
        return took_ms

    ours, baseline = by_turns(7, task, clone)
    repo.git("clone", "-q", "--no-local", ".", str(folder / "clone"))
    loop.close()
    yield Row(
        "CPU of a one-line task with one check: 20,000 files, 200 MB of history",
        ours,
        baseline,
        "ms",
        "one `git clone --shared`",
    )
    kept, whole = size_mb(loop.root / "workers/w0"), size_mb(folder / "clone")
    yield Row("What that task keeps once its branch exists", kept, whole, "MB", "a clone")


def add_history(repo):
    """The sources, and then a megabyte that cannot be compressed in each commit."""
    draw = random.Random(1)

    def commit(texts, first=False):
        head = (
            b"commit refs/heads/main\ncommitter Test <test@example.test> 0 +0000\ndata 0\n" + b"from main^0\n" * first
        )
        return head + b"".join(
            b"M 644 inline %s\ndata %d\n%s\n" % (path.encode(), len(data), data) for path, data in texts.items()
        )

    stream = [
        commit({f"src/{n // 100}/{n}.txt": draw.randbytes(1_000).hex().encode() for n in range(SOURCES)}, first=True)
    ]
    stream += [commit({"data.bin": draw.randbytes(2**20)}) for _ in range(HISTORY_MB)]
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo.path, input=b"".join(stream), check=True)


@contextmanager
def adopting_orphans():
    set_child_subreaper = 36
    ctypes.CDLL(None).prctl(set_child_subreaper, 1)
    yield
    ctypes.CDLL(None).prctl(set_child_subreaper, 0)


def reap_orphans():
    for child in psutil.Process().children():
        if child.status() == psutil.STATUS_ZOMBIE:
            child.wait()


def cpu_ms():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1_000 * (used.ru_utime + used.ru_stime)


def size_mb(folder):
    return sum(entry.stat(follow_symlinks=False).st_blocks for _, entry in files.walk(folder)) * 512 / 1e6
