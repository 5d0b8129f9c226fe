"""Every test runs with a throw-away HOME, a cleared environment, and a PATH on which no agent CLI can be found."""

import gc
import os
import time
from collections import Counter

import pytest
from hypothesis import settings

from looop.host import bubblewrap
from tests.support.github import github  # noqa: F401
from tests.support.loop import Loop
from tests.support.machine import clean_environment, lacks

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def clean_machine(tmp_path_factory):
    clean_environment(tmp_path_factory.mktemp("machine"))
    gc.freeze()  # What was imported and collected is not searched for garbage again and again.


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
    if why_not := bubblewrap.why_not(loop.env["PATH"]):
        lacks(why_not)


def pytest_xdist_auto_num_workers():
    """Tests often wait for their child processes, so there is one more than there are cores."""
    return min(os.cpu_count() + 1, 16)


def pytest_addoption(parser):
    parser.addoption(
        "--soak", action="store_true", help="the long runs of the simulation, the real faults and the fuzzer"
    )


@pytest.fixture
def times(request):
    """Picks a count for a quick run, or for a soak."""
    return lambda quick, soak: soak if request.config.option.soak else quick


@pytest.fixture
def record_counts(request):
    """What a soak did is added up, and printed at its end."""
    return lambda counts: request.node.user_properties.extend(counts.items())


def pytest_terminal_summary(terminalreporter, config):
    totals = Counter()
    for report in terminalreporter.stats.get("passed", []) if config.option.soak else []:
        for name, count in report.user_properties:
            totals[name] += count
    for name, count in sorted(totals.items()):
        terminalreporter.write_line(f"{count:>9,} {name}")
