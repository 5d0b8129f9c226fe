"""What is different on macOS, with its behaviour patched in."""

import errno
import fcntl
import os
import plistlib
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from watchdog.observers import Observer

from looop.host import files, trees
from looop.model.errors import Refused
from looop.pulse.watcher import Watcher
from looop.setup import macos
from looop.setup.service import NO_DESKTOP, Service
from looop.store.settings import read_settings
from tests.support.loop import is_alive, until

F_FULLFSYNC = 51


def launchctl(loop, script):
    tools = loop.write("tools/launchctl", f"#!/bin/sh\n{script}\n", 0o755).parent
    loop.env["PATH"] = f"{tools}:{loop.env['PATH']}"


def hide_the_environment_of(monkeypatch, program):
    real = psutil.Process.environ
    monkeypatch.setattr(psutil.Process, "environ", lambda self: {} if self.name() == program else real(self))


def findings(loop):
    return list(macos.findings(loop.profile, read_settings(loop.profile)))


@pytest.fixture
def mac(loop, monkeypatch):
    monkeypatch.setattr(macos, "_ON_A_MAC", True)
    launchctl(loop, "true")


class TestSyncing:
    @pytest.fixture
    def write(self, tmp_path, monkeypatch):
        def write(error_number=None):
            calls = []

            def full_sync(_descriptor, command):
                calls.append(command)
                if error_number:
                    raise OSError(error_number, os.strerror(error_number))

            with monkeypatch.context() as patch:
                patch.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
                patch.setattr(fcntl, "fcntl", full_sync)
                patch.setattr(os, "fsync", lambda _: calls.append("fsync"))
                files.write(tmp_path / "file", "text")
            return calls

        return write

    def test_a_file_and_its_folder_are_flushed_from_the_drives_cache(self, write):
        assert write() == [F_FULLFSYNC] * 2

    def test_a_share_that_cannot_do_that_is_synced_plainly(self, write):
        assert write(errno.ENOTSUP) == [F_FULLFSYNC, "fsync"] * 2

    def test_a_failing_disk_is_not_passed_over(self, write):
        with pytest.raises(OSError, match="Input/output"):
            write(errno.EIO)


def test_a_process_is_still_itself_after_the_clock_steps_back(monkeypatch):
    monkeypatch.setattr(trees, "_ON_A_MAC", True)
    identity, started, booted = trees.Identity.of(os.getpid()), psutil.Process().create_time(), psutil.boot_time()
    monkeypatch.setattr(psutil.Process, "create_time", lambda _: started + 5)
    monkeypatch.setattr(psutil, "boot_time", lambda: booted - 5)
    assert identity.process()


def test_a_shell_whose_mark_is_hidden_is_ended_with_its_child_and_a_stranger_is_not(monkeypatch):
    hide_the_environment_of(monkeypatch, "sh")
    env = {**os.environ, trees.MARK: f"test/{os.getpid()}"}
    with (
        subprocess.Popen(["sh", "-c", "read line"], stdin=subprocess.PIPE, start_new_session=True) as stranger,
        subprocess.Popen(
            ["sh", "-c", "sleep 600; read line"], stdin=subprocess.PIPE, env=env, start_new_session=True
        ) as shell,
    ):
        until(lambda: [child.name() for child in psutil.Process(shell.pid).children()] == ["sleep"])
        trees.end_marked(env[trees.MARK], trees.Identity.of(os.getpid()))
        assert (is_alive(shell.pid), is_alive(stranger.pid)) == (False, True)


def test_the_profiles_own_folder_is_kept_from_fsevents_and_an_edit_in_it_is_still_seen(loop, monkeypatch):
    monkeypatch.setattr("looop.pulse.watches._ALWAYS_RECURSIVE", True)
    watched, rung, real = [], threading.Event(), Observer.schedule

    def schedule(self, handler, path, **options):
        watched.append(path)
        return real(self, handler, path, **options)

    monkeypatch.setattr(Observer, "schedule", schedule)
    loop.goal("ship")
    with closing(Watcher(loop.profile, rung.set)) as watcher:
        watcher.follow({}, 60)
        loop.write("PLAYBOOK.md", "Be bold.")
        until(rung.is_set)
        assert (watched, watcher.take_edits()) == ([loop.root / "goals"], True)


def test_the_agent_has_a_place_for_its_errors(loop):
    launchctl(loop, "true")
    (service := Service(loop.profile, "launchd")).write()
    log = Path(plistlib.loads(service.path.read_bytes())["StandardErrorPath"])
    assert (log, log.parent.is_dir()) == (loop.profile.pulse_log, True)


@pytest.mark.usefixtures("mac")
class TestDoctor:
    def test_with_nothing_in_the_way_it_finds_nothing(self, loop):
        assert findings(loop) == []

    def test_with_nobody_at_the_screen_it_says_so_and_nothing_is_installed(self, loop):
        launchctl(loop, "exit 125")
        with pytest.raises(Refused, match="SSH"):
            (service := Service(loop.profile, "launchd")).write()
        assert (findings(loop), service.path.exists()) == ([NO_DESKTOP], False)

    def test_it_names_what_a_service_cannot_read(self, loop):
        (link := loop.folder / "link").symlink_to(loop.profile.home / "documents/app")
        loop.configure(repos={"app": str(link), "free": "~/Documents-old/app"})
        loop.sensor("new", f"# looop:watch={loop.profile.home}/Downloads\necho 1")
        (of_the_repo, fix), (of_the_sensor, _) = findings(loop)
        assert ("~/Documents," in of_the_repo, "-old" in of_the_repo) == (True, False)
        assert ("~/Downloads," in of_the_sensor, "Full Disk Access" in fix) == (True, True)

    def test_it_tries_whether_a_system_program_can_be_found(self, loop, monkeypatch):
        hide_the_environment_of(monkeypatch, "sleep")
        [(message, _)] = findings(loop)
        assert "may run on" in message

    def test_on_another_system_it_has_nothing_to_say(self, loop, monkeypatch):
        monkeypatch.setattr(macos, "_ON_A_MAC", False)
        launchctl(loop, "exit 125")
        assert findings(loop) == []
