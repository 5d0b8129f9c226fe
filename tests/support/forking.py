"""Runs the `looop` command in a real process of its own, forked from one that has already imported it all."""

import multiprocessing
import os
import pkgutil
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import looop.cli

_CONTEXT = multiprocessing.get_context("forkserver")
_COMMANDS = [f"looop.cli.{module.name}" for module in pkgutil.iter_modules(looop.cli.__path__)]
_CONTEXT.set_forkserver_preload(
    [
        __name__,
        *_COMMANDS,
        "looop.pulse.pulse",
        "looop.pulse.loop_requests",
        "looop.pulse.replies",
        "looop.pulse.trials",
        "looop.setup.repos",
        "looop.sensors.builtin.checking",
        "typer.rich_utils",
    ]
)


class Child(_CONTEXT.Process):
    """Answers as a `subprocess.Popen` does."""

    def poll(self):
        return self.exitcode

    def wait(self, timeout_s=None):
        self.join(timeout_s)
        return self.exitcode

    def send_signal(self, number):
        if self.is_alive():
            os.kill(self.pid, number)


def run(args, env, stdin, caps=None):
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_text(stdin)
        code = start(args, env, streams, caps=caps).wait()
        return subprocess.CompletedProcess(args, code, streams[1].read_text(), streams[2].read_text())


def start(args, env, streams=(os.devnull,) * 3, at=0, caps=None):
    """It begins at the time `at`, so that several can begin at once. `caps` are resource limits."""
    child = Child(target=_become_looop, args=(args, env, os.getcwd(), streams, at, caps or {}))
    child.start()
    return child


def _become_looop(args, env, cwd, streams, at, caps):
    from looop.cli.main import main

    for kind, cap in caps.items():
        resource.setrlimit(kind, (cap, cap))
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND), number)
    sys.argv, sys.stdin = ["looop", *args], os.fdopen(0)
    time.sleep(max(at - time.time(), 0))
    main()
