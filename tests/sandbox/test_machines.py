"""The self-test, and the machines and installations on which the sandbox has to work."""

import json
import os
from pathlib import Path

import pytest

from looop.host import bubblewrap, process
from looop.model.workers import Grants
from looop.sandbox import grants, kinds
from looop.sandbox.base import Access
from looop.setup.checkup import check_up
from tests.support.project import FIX, IS_FIXED

REPLACING = 'for word; do shift; case $word in {}) set -- "$@" {};; *) set -- "$@" "$word";; esac; done'
RESULT = json.dumps({"type": "turn.completed", "usage": {"input_tokens": 1, "output_tokens": 1}})


def program(project, name, script):
    path = project.home_file(name, f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        (REPLACING.format("--ro-bind-try", "--bind-try"), "got through with a write"),
        (REPLACING.format("--unshare-all", "--unshare-all --share-net"), "got through with a connection"),
        (
            'for word; do case $word in */readable) top="${word%/*}";; esac; done\n'
            + REPLACING.format("--chdir", '--ro-bind "$top" "$top" --chdir'),
            "got through with a read",
        ),
        ("exit 0", "could not write its own folder"),
        (REPLACING.format("--bind", "--ro-bind"), "Read-only file system"),
    ],
    ids=["write", "connection", "read", "runs nothing", "allows no work"],
)
def test_a_bubblewrap_with_a_flaw_fails_the_self_test(project, flaw, cause):
    assert grants.why_no_sandbox(project.loop.profile) is None
    project.wrap("bwrap", flaw)
    assert not grants.sandbox_works(project.loop.profile)
    assert cause in grants.why_no_sandbox(project.loop.profile)[0]


def test_a_self_test_that_could_not_be_held_is_tried_again(project, monkeypatch):
    project.wrap("bwrap", "")
    with monkeypatch.context() as patch:
        patch.setattr("tempfile.tempdir", str(project.home / "missing"))
        assert "could not be set up" in bubblewrap.why_not(project.loop.env["PATH"])
    assert grants.sandbox_works(project.loop.profile)


def test_bubblewrap_0_6_runs_a_worker(project):
    newer = "--size|--overlay-src|--overlay|--disable-userns|--argv0"
    project.wrap("bwrap", f'for word; do case $word in {newer}) echo "bwrap: Unknown option" >&2; exit 1;; esac; done')
    project.make(setup="touch installed", verify=f"test -e installed && {IS_FIXED}")
    assert project.work(FIX).verify == "pass", project.loop.log()


@pytest.mark.parametrize(
    ("switch", "error", "is_apparmor", "fix"),
    [
        ("1", "loopback: Failed RTM_NEWADDR: Operation not permitted", True, "apparmor_parser -r"),
        ("1", "setting up uid map: Permission denied", True, "apparmor_parser -r"),
        ("1", None, True, "install -y bubblewrap apparmor-profiles"),
        ("1", "Unknown option --chdir", False, "bwrap --version"),
        ("0", "No permissions to create new namespace", False, "max_user_namespaces"),
        (None, None, False, "install bubblewrap"),
    ],
)
def test_each_cause_has_its_fix(project, monkeypatch, switch, error, is_apparmor, fix):
    monkeypatch.setattr(grants, "APPARMOR_SWITCH", project.home / "switch")
    if switch:
        project.home_file("switch", f"{switch}\n")
    assert not grants.is_forbidden_by_apparmor(project.loop.profile)
    if error:
        project.wrap("bwrap", f"echo 'bwrap: {error}' >&2; exit 1")
    else:
        project.loop.env["PATH"] = str(project.home)
    assert grants.is_forbidden_by_apparmor(project.loop.profile) is is_apparmor
    assert fix in grants.why_no_sandbox(project.loop.profile)[1]


def test_under_apparmor_an_agent_with_its_own_sandbox_is_refused_and_doctor_prints_the_fix(project, monkeypatch):
    monkeypatch.setattr(grants, "APPARMOR_SWITCH", project.home_file("switch", "1\n"))
    project.wrap("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    project.loop.configure(
        worker_runner="cli", runners={"scripted": project.loop.runner, "cli": {"kind": "codex", "program": "/bin/true"}}
    )
    found = {each.check: each for each in check_up(project.loop.profile, live=False)}
    assert (found["sandbox"].verdict, found["workers"].verdict) == ("note", "fail")
    assert all("apparmor_parser -r" in text for text in (found["sandbox"].fix, found["workers"].message))


@pytest.mark.parametrize("inner", ["bin/codex", "codex"])
def test_codex_from_its_standalone_installer_runs_with_the_files_beside_it(project, inner):
    release = ".codex/packages/standalone/releases/0.153.0-x86_64"
    script = f"""real=$(python3 -c 'import os, sys; print(os.path.realpath(sys.argv[1]))' "$0")
    "${{real%/{inner}}}/codex-path/rg" > "$LOOOP_REPORTS_DIR/seen"; cat ~/.codex/history.jsonl >> "$LOOOP_REPORTS_DIR/seen"
    echo '{RESULT}'"""
    program(project, f"{release}/{inner}", script)
    program(project, f"{release}/codex-path/rg", "echo helper")
    project.home_file(".codex/history.jsonl", "private")
    (current := project.home / ".codex/packages/standalone/current").symlink_to(project.home / release)
    (link := project.home / ".local/bin/codex").parent.mkdir(parents=True)
    link.symlink_to(current / inner)
    project.home_file(".codex/auth.json", "{}")
    project.make(verify="! test -e ~/.codex/auth.json")
    project.loop.configure(worker_runner="cli", runners={"cli": {"kind": "codex", "program": str(link)}})
    assert project.work("").state == "done", project.loop.log()
    assert project.loop.read("reports/w/seen") == "helper\n"


def run(project, script, access, confined=True):
    sandbox = kinds.open_sandbox(project.loop.profile, Grants(), confined=confined)
    job = process.Command(["sh", "-c", script], Path("/"), {}, 20)
    return sandbox.run(job, access, lambda: None).stdout.decode()


def test_a_folder_that_holds_a_login_is_not_shown_for_the_program_in_it(project):
    real, login = program(project, "tool/1.2/bin/tool", "echo ran"), project.home_file("tool/1.2/auth.json", "private")
    (link := project.home / "tool/link").symlink_to(real)
    assert run(project, f'"{link}"; cat "{login}"', Access(programs=[str(link)])) == "ran\n"


@pytest.mark.parametrize("prefix", [".linuxbrew", "elsewhere/brew"])
def test_homebrews_programs_run_and_the_data_of_its_services_is_not_shown(project, prefix):
    root = project.home / prefix
    program(project, f"{prefix}/Cellar/tool/1/bin/tool", f'cat "{root}/opt/library/data" "{root}/var/database"')
    project.home_file(f"{prefix}/Cellar/library/2/data", "ran")
    project.home_file(f"{prefix}/var/database", "private")
    for link, target in (("bin/tool", "../Cellar/tool/1/bin/tool"), ("opt/library", "../Cellar/library/2")):
        (root / link).parent.mkdir()
        (root / link).symlink_to(target)
    project.loop.env["PATH"] += f"{os.pathsep}{root}/bin"
    assert run(project, "tool", Access()) == "ran"
