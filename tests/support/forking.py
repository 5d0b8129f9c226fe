"""Runs the `looop` command in a real process of its own, forked from one that has already imported it all."""

import multiprocessing
import os
import pkgutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import looop.cli

_CONTEXT = multiprocessing.get_context("forkserver")
_COMMANDS = [f"looop.cli.{module.name}" for module in pkgutil.iter_modules(looop.cli.__path__)]
_CONTEXT.set_forkserver_preload([__name__, *_COMMANDS, "looop.pulse.pulse", "typer.rich_utils"])


def run(args, env, stdin):
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_text(stdin)
        child = _CONTEXT.Process(target=_become_looop, args=(args, env, os.getcwd(), streams))
        child.start()
        child.join()
        return subprocess.CompletedProcess(args, child.exitcode, streams[1].read_text(), streams[2].read_text())


def _become_looop(args, env, cwd, streams):
    from looop.cli.main import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), number)
    sys.argv, sys.stdin = ["looop", *args], os.fdopen(0)
    main()
