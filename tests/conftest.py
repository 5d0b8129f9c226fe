"""Every test runs with a throw-away HOME, a cleared environment, and a PATH on which no agent CLI can be found."""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest
from hypothesis import settings

from looop.host import bubblewrap
from tests.support.loop import Loop

TOOLS = """bash cat chmod cp cut date dd dirname echo env false git grep head ln ls mkdir mv printf rm sed seq setsid sh
sleep tail touch tr true wc yes bwrap ip mount unshare""".split()  # noqa: SIM905

IN_CI = "CI" in os.environ

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def clean_machine(tmp_path_factory):
    tools = tmp_path_factory.mktemp("bin")
    for name in TOOLS:
        if found := shutil.which(name, path="/usr/bin:/bin:/usr/sbin:/sbin"):
            (tools / name).symlink_to(found)
    (tools / "python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (tools / "python3").chmod(0o755)
    (tools / "looop").symlink_to(Path(sys.executable).with_name("looop"))
    kept = {name: value for name, value in os.environ.items() if name.startswith("PYTEST_")}
    os.environ.clear()
    os.environ.update(kept, PATH=str(tools), HOME=str(tmp_path_factory.mktemp("home")), LANG="C.UTF-8", TZ="UTC")
    time.tzset()


@pytest.fixture
def loop(tmp_path):
    loop = Loop(tmp_path)
    yield loop
    loop.close()


@pytest.fixture
def zone(monkeypatch):
    """Sets the local time zone."""

    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield set_zone
    set_zone("UTC")


@pytest.fixture
def sandboxed(loop):
    """Where there is no sandbox, as on macOS, its tests are skipped. CI must have one."""
    if why_not := bubblewrap.why_not(loop.env["PATH"]):
        (pytest.fail if IN_CI else pytest.skip)(why_not)
