"""A worker may read from the hosts that set-up has reached, and send them nothing."""

import pytest

from tests.support.packages import package_index, python_project

pytestmark = pytest.mark.usefixtures("sandboxed")


@pytest.mark.slow
@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.2"], ids=["forwarded", "proxied"])
def test_a_worker_installs_from_a_learned_host_and_cannot_upload_to_it(loop, address):
    repo = loop.repo(**python_project())
    with package_index(host=address) as index:
        loop.env["PIP_INDEX_URL"] = f"{index.url}/simple"
        loop.configure(repos={"app": {"path": str(repo.path), "setup": "pip install -e '.[test]'"}})
        sends = ("-d {}", "-X PUT -d {}", "-X DELETE", "-X GET -d {}")
        ended = loop.work(
            f"""pip install -q another && python -c 'import another; print(another.SOURCE)' > "$out/source"
            for how in {" ".join(map(repr, sends))}; do
                curl -s -o "$out/refusal" -w '%{{http_code}} ' $how {index.url}/upload/app >> "$out/statuses"
            done""",
            repo="app",
        )
    assert loop.read("reports/w/source") == "the private index\n", loop.log()
    assert loop.read("reports/w/statuses").split() == ["403"] * len(sends)
    assert ("/upload/app" in index.seen, ended.progress.refused_hosts) == (False, [index.host])
    assert f"`looop config set sandbox.hosts --add {index.host}` grants it" in loop.read("reports/w/refusal")
