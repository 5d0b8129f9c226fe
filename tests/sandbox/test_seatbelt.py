"""Seatbelt's profile as text, and the code around it with a stand-in for sandbox-exec that confines nothing."""

import json
import re
from pathlib import Path

import pytest

from looop.host.bubblewrap import Mount
from looop.model.errors import LooopError
from looop.sandbox import grants, seatbelt
from looop.sandbox.unmapped import laid_out
from tests.support.packages import package_index
from tests.support.project import FIX, IS_FIXED, Project

RESULT = json.dumps({"type": "result", "subtype": "success", "result": "ok", "total_cost_usd": 0.01})
# It tells the command its parameters.
PASS_THROUGH = """#!/bin/sh
shift 2
while [ "$1" != -- ]; do export GIVEN="$GIVEN ${1#*=}"; shift; done
shift; exec "$@"
"""


def allowed(mounts, path):
    """What the last rules that fit `path` say."""
    text, parameters = seatbelt.profile_for(mounts, None)
    verdicts = {}
    for verdict, operations, name in re.findall(r'\((allow|deny) ([\w* -]+) \(subpath \(param "(\w+)"\)\)\)', text):
        if Path(path).is_relative_to(parameters[name]):
            verdicts |= dict.fromkeys(re.findall(r"file-(\w+)\*", operations), verdict)
    return sorted(operation for operation, verdict in verdicts.items() if verdict == "allow")


@pytest.mark.parametrize(
    ("path", "operations"),
    [
        ("/usr/bin/git", ["read"]),
        ("/Users/me/.ssh/id", []),
        ("/System/Volumes/Data/Users/me/.ssh/id", []),
        ("/private/tmp/file", []),
        ("/data/file", ["read"]),
        ("/data/profile/looop.json", []),
        ("/data/profile/work/file", ["read", "write"]),
        ("/data/profile/work/told/1", ["read"]),
    ],
)
def test_the_deepest_mount_rules_and_all_else_is_denied(path, operations):
    places = {
        "/data/profile/work/told": "read",
        "/data/profile/work": "write",
        "/data/profile": "hide",
        "/data": "read",
    }
    assert allowed([Mount(how, Path(place)) for place, how in places.items()], path) == operations


def test_the_profile_denies_by_default_and_holds_no_path_of_a_mount():
    odd = Path('/odd") (allow default) ("')
    text, parameters = seatbelt.profile_for([Mount("write", odd)], None)
    [name] = [name for name, path in parameters.items() if path == odd]
    assert text.startswith("(version 1)\n(deny default)\n")
    assert "odd" not in text
    assert f'(deny file-write-unlink (literal (param "{name}")))' in text
    assert all(line.count("(") == line.count(")") for line in text.splitlines())


def test_the_only_way_to_the_network_is_the_gateways_port():
    def rules(port):
        return [
            line
            for line in seatbelt.profile_for([Mount("write", Path("/w"))], port)[0].split("\n")
            if "network" in line
        ]

    assert (rules(None), rules(4321)) == ([], ['(allow network-outbound (remote tcp "localhost:4321"))'])


def test_a_mount_is_named_by_its_real_path(tmp_path):
    (tmp_path / "alias").symlink_to("real")
    assert any(
        word.endswith(f"={tmp_path}/real") for word in seatbelt.command([Mount("read", tmp_path / "alias")], None)
    )


class TestTheHome:
    def test_a_grant_of_the_whole_home_does_not_make_it_the_one_that_gets_links(self, tmp_path):
        (login := tmp_path / "home/.claude/login").parent.mkdir(parents=True)
        login.write_text("mine")
        home = tmp_path / "home"
        mounts = [Mount("scratch", home), Mount("read", home), Mount("write", home / ".claude", tmp_path / "agent")]
        with laid_out(mounts, home) as layout:
            own = Path(layout.variables({"HOME": str(home)})["HOME"])
            assert (own / ".claude").readlink() == tmp_path / "agent"
        assert (login.read_text(), own.exists()) == ("mine", False)

    def test_a_symlink_that_an_earlier_command_left_is_not_followed(self, tmp_path):
        home, kept, outside = tmp_path / "home", tmp_path / "kept", tmp_path / "outside"
        for folder in (kept, outside):
            folder.mkdir()
        (outside / "rc").write_text("mine")
        (kept / ".config").symlink_to(outside)
        mounts = [Mount("write", home, kept), Mount("read", home / ".config/rc", tmp_path / "rc")]
        with pytest.raises(LooopError, match="in its way"), laid_out(mounts, home):
            pass
        assert (outside / "rc").read_text() == "mine"


@pytest.fixture
def stand_in(loop, monkeypatch):
    (program := loop.folder / "sandbox-exec").write_text(PASS_THROUGH)
    program.chmod(0o755)
    monkeypatch.setattr(seatbelt, "PROGRAM", str(program))
    return program


@pytest.fixture
def mac(loop, stand_in, monkeypatch):
    """The stand-in is taken to work, and supervisors use it too."""
    monkeypatch.setattr(seatbelt, "why_not", lambda _: "")
    (site := loop.folder / "site").mkdir()
    (site / "sitecustomize.py").write_text(f"from looop.sandbox import seatbelt\nseatbelt.PROGRAM = '{stand_in}'\n")
    loop.env["PYTHONPATH"] = str(site)
    return Project(loop)


def test_a_sandbox_exec_that_confines_nothing_fails_the_self_test(loop, stand_in):
    assert not grants.sandbox_works(loop.profile)
    assert grants.why_no_sandbox(loop.profile)[0] == "its self-test got through with a write, a read, a connection"


def test_a_worker_goes_through_setup_work_and_check(mac):
    mac.home_file(".npmrc", "//registry.test/:_authToken=private-token\nfund=false\n")
    setup = """python3 install.py && cp ~/.npmrc deps/settings && mkdir -p "$PIP_CACHE_DIR" ~/.browsers &&
    ls "$PIP_CACHE_DIR" > ~/.browsers/cached && mktemp -p "$PIP_CACHE_DIR" """
    verify = f"""test "$GIVEN" && cat deps/left && test -s ~/.browsers/cached && ! test -e ~/left && {IS_FIXED}"""
    mac.add_tools("mktemp")
    with package_index() as index:
        mac.with_dependencies(index, setup=setup, verify=verify)
        ended = mac.work(f'cat deps/settings ~/.npmrc > "$out/seen"; touch ~/left; test -d ~/.browsers && {FIX}')
    assert (ended.verify, mac.changed()) == ("pass", ["M app.txt"]), mac.loop.log()
    assert mac.loop.read("reports/w/seen").count("fund=false") == 2
    assert "private-token" not in mac.loop.read("reports/w/seen")
    assert [path.name for path in mac.home.iterdir()] == [".npmrc"]
    assert len(list(mac.loop.root.glob("repos/app/hosts/127.0.0.1:*"))) == 1  # The index was reached by the gateway.
    assert len(list(mac.loop.root.glob("repos/app/downloads/pip/*"))) == 1  # The result's setup had a copy.


def test_the_agent_finds_its_own_login_and_cache_through_its_home(mac):
    script = f"""#!/bin/sh
    cat ~/.claude/.credentials.json "$CLAUDE_CONFIG_DIR/.credentials.json" ~/.cargo/bin/tool > "$LOOOP_REPORTS_DIR/seen"
    touch ~/.claude/conversation ~/.cache/left "$TMPDIR/left" && echo '{RESULT}'"""
    (program := mac.home_file("tools/claude", script)).chmod(0o755)
    mac.home_file(".claude/.credentials.json", '{"a": 1}')
    mac.home_file(".cargo/bin/tool", "tool")
    mac.make()
    mac.loop.configure(worker_runner="cli", runners={"cli": {"kind": "claude", "program": str(program)}})
    assert mac.work("").state == "done", mac.loop.log()
    assert mac.loop.read("reports/w/seen") == '{"a": 1}{"a": 1}tool'
    assert (mac.loop.root / "workers/w/agent/conversation").exists()
    assert not [*mac.home.rglob("conversation"), *mac.home.rglob("left")]


def test_what_it_puts_in_its_temporary_folder_counts_as_disk(mac):
    mac.make()
    mac.loop.configure(sandbox={"max_disk_gb": 0.01})
    ended = mac.work('dd if=/dev/zero of="$TMPDIR/big" bs=1M count=20; sleep 30')
    assert "looop config set sandbox.max_disk_gb" in ended.detail
