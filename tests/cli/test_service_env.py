"""`service.env` as people save it. No shell reads it, and no message quotes it."""

import plistlib
import subprocess

import pytest

from looop.setup import env_files
from looop.setup.service import Service
from tests.support.loop import until


@pytest.fixture
def file(loop):
    for manager in ("systemctl", "launchctl"):
        tools = loop.write(f"tools/{manager}", "#!/bin/sh\n", 0o755).parent
    loop.env["PATH"] = f"{tools}:{loop.env['PATH']}"
    (path := Service(loop.profile).secrets_file).parent.mkdir(parents=True)
    return path


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("KEY=abc\r\n", "abc"),
        ("\ufeffKEY=abc", "abc"),
        ("KEY = abc \n", "abc"),
        ("KEY=it's\n", "it's"),
        ('# mine\n\nexport KEY="a b" # why\n', "a b"),
        ("KEY=a$b#c&d;e==\n", "a$b#c&d;e=="),
        ("KEY='${HOME}'\n", "${HOME}"),
        (env_files.text_of({"KEY": "$(a) '\\n\\'\""}), "$(a) '\\n\\'\""),
    ],
)
def test_the_value_is_what_was_meant(file, text, value):
    file.write_bytes(text.encode())
    assert env_files.read(file) == ({"KEY": value}, [])


@pytest.mark.parametrize(
    "line",
    [
        "hush",
        "KEY hush",
        "KEY: hush",
        "KEY='hush",
        "MY-KEY=hush",
        "KEY=$(hush)",
        'KEY="${hush}"',
        "KEY=\u201chush\u201d",
    ],
)
def test_install_names_a_bad_line_by_its_number_alone(loop, file, line):
    file.write_text(f"A=1\n\n{line}\nB=2\n")
    said = loop.cli("service", "install", code=2).stderr
    assert ("service.env: line 3 " in said, "hush" in said, Service(loop.profile).path.exists()) == (True, False, False)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_refused(loop, file, encoding):
    file.write_bytes(("KEY=é" if encoding == "cp1252" else "KEY=a").encode(encoding))
    assert "not UTF-8" in loop.cli("service", "install", code=2).stderr


def test_a_dangling_symlink_is_refused(loop, file):
    file.symlink_to("gone")
    assert "service.env" in loop.cli("service", "install", code=2).stderr


def test_a_key_that_is_commented_out_is_still_lacking(loop, file):
    loop.runner["env"] = ["ONE", "TWO"]
    loop.configure()
    file.write_text("ONE = 1\n# TWO=2\n")
    assert "does not have TWO;" in loop.cli("service", "install").stderr


def test_the_pulse_starts_with_the_good_lines_and_logs_no_key(loop, file):
    loop.env["HTTPS_PROXY"] = "http://me:it's@127.0.0.1:9"
    loop.cli("service", "install")
    file.write_bytes("\ufeffMY_KEY = it's-hush\r\nhush\r\n".encode())
    seen = loop.folder / "seen"
    loop.sensor("env", f'printf %s "$MY_KEY $HTTPS_PROXY" > "{seen}.new"; mv "{seen}.new" "{seen}"; echo "{{}}"')
    job = plistlib.loads(loop.cli("service", "print", "--for", "launchd").stdout.encode())
    env = {"HOME": loop.env["HOME"], **job["EnvironmentVariables"]}
    with subprocess.Popen(job["ProgramArguments"], env=env, stderr=subprocess.PIPE, text=True) as pulse:
        try:
            until(seen.exists)
        finally:
            pulse.terminate()
        log = pulse.stderr.read()
    assert (seen.read_text(), "line 2" in log, "hush" in log) == ("it's-hush http://me:it's@127.0.0.1:9", True, False)
