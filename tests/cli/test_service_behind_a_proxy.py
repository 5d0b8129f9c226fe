"""The service gets the person's proxy, and nobody else gets its password."""

import plistlib

import pytest

from looop.setup.service import Service

PASSWORD = "pa$$'w@rd/ `id`"
VARIABLES = {
    "HTTPS_PROXY": f"http://me:{PASSWORD}@127.0.0.1:9",
    "PIP_PROXY": f"me:{PASSWORD}@127.0.0.1:9",
    "http_proxy": "http://127.0.0.1:9",
    "NO_PROXY": "localhost,.example.test",
    "no_proxy": "localhost",
    "SSL_CERT_DIR": "/etc/ours",
    "REQUESTS_CA_BUNDLE": "/etc/ours/ca.pem",
}


@pytest.fixture(autouse=True)
def _behind_a_proxy(loop):
    for manager in ("systemctl", "launchctl"):
        tools = loop.write(f"tools/{manager}", "#!/bin/sh\n", 0o755).parent
    loop.env |= VARIABLES | {"PATH": f"{tools}:{loop.env['PATH']}"}


def environment_of_the_pulse(loop):
    job = plistlib.loads(loop.cli("service", "print", "--for", "launchd").stdout.encode())
    variables, problems = Service(loop.profile).private_variables()
    assert not problems
    return job["EnvironmentVariables"] | variables


def test_it_has_each_variable_and_only_a_private_file_has_the_password(loop):
    runs = [loop.cli("service", *args) for args in (["install"], ["print"], ["print", "--for", "launchd"])]
    assert environment_of_the_pulse(loop).items() >= VARIABLES.items()
    assert [("w@rd" in run.stdout + run.stderr, "does not have" in run.stderr) for run in runs] == [(False, False)] * 3
    assert "HTTPS_PROXY, PIP_PROXY" in runs[1].stderr
    [holder] = (path for path in loop.folder.rglob("*") if path.is_file() and b"w@rd" in path.read_bytes())
    assert holder.stat().st_mode & 0o777 == 0o600
    loop.cli("service", "uninstall")
    assert not holder.exists()


def test_the_persons_own_file_has_the_last_word(loop):
    loop.cli("service", "install")
    Service(loop.profile).secrets_file.write_text("HTTPS_PROXY=mine\n")
    assert environment_of_the_pulse(loop)["HTTPS_PROXY"] == "mine"


def test_installing_again_with_no_proxy_forgets_it(loop):
    loop.cli("service", "install")
    del loop.env["HTTPS_PROXY"], loop.env["PIP_PROXY"]
    loop.cli("service", "install")
    assert "HTTPS_PROXY" not in environment_of_the_pulse(loop)
