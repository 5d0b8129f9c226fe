"""A throw-away HOME, a cleared environment, and a PATH on which no agent CLI can be found."""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest

TOOLS = """basename bash cat chmod cp curl cut date dd dirname echo env false git grep head ln ls mkdir mv printf rm sed seq setsid sh
sleep sort tail touch tr true uname wc yes bwrap ip make mount unshare""".split()  # noqa: SIM905

IN_CI = "CI" in os.environ


def lacks(what):
    """A test that needs what this machine lacks is skipped. CI must have everything."""
    (pytest.fail if IN_CI else pytest.skip)(what)


def clean_environment(folder):
    tools, home = folder / "bin", folder / "home"
    tools.mkdir()
    home.mkdir()
    for name in TOOLS:
        if found := shutil.which(name, path="/usr/bin:/bin:/usr/sbin:/sbin"):
            (tools / name).symlink_to(found)
    (tools / "python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (tools / "python3").chmod(0o755)
    (tools / "looop").symlink_to(Path(sys.executable).with_name("looop"))
    kept = {name: value for name, value in os.environ.items() if name.startswith("PYTEST_")}
    os.environ.clear()
    os.environ.update(kept, PATH=str(tools), HOME=str(home), LANG="C.UTF-8", TZ="UTC")
    time.tzset()
