"""Prepared environments: made once, seen through a throw-away view, and from the person's own index."""

import json
import os

import pytest

from looop.model.hosts import is_local
from looop.model.waiting import DAY_S
from looop.repos import cleanup
from looop.repos.package_settings import PackageSettings
from tests.support.packages import package_index, python_project
from tests.support.project import FIX, IS_FIXED, doubts
from tests.support.services import serving_hello

TOKEN = "a-registry-token"
FETCH = """python3 -c "import sys, urllib.request as u; u.urlopen(sys.argv[1], timeout=9)" """
MEND = "sed -i 's/n \\* 3/n * 2/' src/app.py"


def environments(loop):
    return list(loop.root.glob("repos/app/environments/*/manifest.json"))


@pytest.mark.slow
def test_it_is_made_once_and_no_write_reaches_another_view_or_the_result(project, loop, index, either_view):
    setup = "python3 install.py && pwd > deps/place && echo tool > ~/.tool && mkdir -p .venv/bin && ln -s /bin/echo .venv/bin/hi"
    intact = 'hi && grep index deps/left && grep tool ~/.tool && test "$(cat deps/place)" = "$PWD"'
    project.with_dependencies(index, setup=setup, verify=f"{intact} && {IS_FIXED}")
    spoil = "echo x > deps/left; echo x > ~/.tool; rm -r .venv; echo mine > deps/mine; git add -f .; git commit -qm All"
    for name in ("one", "two"):
        found = project.work(f"{intact} && {FIX}; {spoil}", name)
        assert (found.verify, project.changed(name)) == ("pass", ["M app.txt", "A deps/mine"]), loop.log(name)
    assert (index.seen, len(environments(loop))) == (["/files/left"], 1)
    project.start("looop ask Wait", "three")
    assert (loop.finish("three").state, loop.read("workers/three/work-notes/view").split()[0]) == (
        "waiting",
        either_view,
    )


def test_a_folder_that_the_worker_made_anew_does_not_hide_the_environment_from_the_check(project, loop):
    project.make({"src/a": ""}, setup="touch src/made", verify="test -e src/made")
    assert project.work("rm -r src; mkdir src; touch src/b").verify == "pass", loop.log()


@pytest.mark.slow
def test_it_is_made_again_when_an_input_the_command_or_a_tool_changes(project, loop, index):
    repo = project.with_dependencies(index)
    changes = [
        lambda: None,
        lambda: repo.commit({"README": "no input"}),
        lambda: repo.commit({"deep/er/package.json": "{}"}),
        lambda: repo.commit({"install.py": (repo.path / "install.py").read_text() + "# changed\n"}),
        lambda: project.set(setup="python3 install.py; true"),
        lambda: project.wrap("python3", ""),
        lambda: project.set(inputs=["README"]),
        lambda: repo.commit({"requirements.txt": "left \n"}),
    ]
    counts = [(change(), loop.cli("repo", "check", "app", code=1), len(index.seen))[-1] for change in changes]
    assert counts == [1, 1, 2, 3, 4, 5, 6, 6]


@pytest.mark.slow
def test_a_workers_new_dependency_is_installed_for_that_work_alone(project, loop, index, either_view):
    setup = 'python3 install.py && cp deps/* "$(dirname "$PIP_CACHE_DIR")"'
    project.with_dependencies(index, setup=setup, verify="cat deps/right")
    found = project.work("echo right >> requirements.txt")
    assert (found.verify, doubts(found)) == ("pass", ["changed-dependencies"]), loop.log()
    assert (len(environments(loop)), os.listdir(loop.root / "repos/app/downloads")) == (1, ["left"])
    assert not (loop.root / "workers/w/environments").exists()
    broken = project.work("echo 'exit(3)' > install.py", "broken")
    assert (broken.verify, "its setup" in broken.progress.after[0].ending) == ("fail", True)


def test_on_this_machine_set_up_reaches_only_the_persons_index_and_a_check_not_even_that(project, loop, index):
    with package_index(host="127.0.0.2") as other:
        project.with_dependencies(index, setup=f"python3 install.py && ! {FETCH} {other.url}/files/x")
        project.set(verify=f"! {FETCH} {index.url}/files/x")
        assert f"refused to connect to {other.host}" in loop.cli("repo", "check", "app").stderr
        assert (index.seen, other.seen) == (["/files/left"], [])


@pytest.mark.slow
def test_a_workers_set_up_reaches_only_the_hosts_that_the_persons_did(project, loop):
    """The person's proxy is a server on loopback, which answers for every name itself."""
    with serving_hello() as proxy:
        loop.env["https_proxy"] = f"http://{proxy.host}"
        project.make({"get.sh": f"{FETCH} http://known.test/a"}, setup="sh get.sh", verify="true")
        assert project.work(f"echo '{FETCH} http://known.test/b' > get.sh").verify == "pass", loop.log()
        assert project.work(f"echo '{FETCH} http://stranger.test/c' > get.sh").progress.refused_hosts == [
            "stranger.test:80"
        ]
        assert proxy.seen == ["known.test:80", "/a", "known.test:80", "/b"]


@pytest.mark.parametrize(
    ("host", "local"),
    [
        *((host, True) for host in ("localhost", "a.LOCALHOST.", "127.9.9.9", "::1", "0.0.0.0", "::ffff:127.0.0.1")),
        *((host, True) for host in ("169.254.1.1", "fe80::1")),
        *((host, False) for host in ("example.test", "notlocalhost", "192.0.2.1", "2001:db8::1")),
    ],
)
def test_this_machine_and_its_link_are_not_open_to_set_up(host, local):
    assert is_local(host) is local


@pytest.mark.slow
def test_a_credential_serves_the_persons_commit_alone_until_they_agree(project, loop, index):
    index.password = loop.env["NPM_TOKEN"] = TOKEN
    project.with_dependencies(
        index, setup='python3 install.py && echo "token=$NPM_TOKEN" > deps/rc', verify="cat deps/right"
    )
    found = project.work(f'! grep -r {TOKEN} . ~ && test -z "$NPM_TOKEN" && echo right >> requirements.txt')
    assert (found.state, found.verify, found.progress.branch) == ("done", None, "looop/w"), loop.log()
    [ask] = loop.json("asks")
    assert "registry credentials" in ask["summary"]
    loop.respond("approve", ask["id"])
    loop.tick()
    assert (loop.finish().verify, len(loop.costs)) == ("pass", 1), loop.log()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".npmrc", "registry=https://own.test/\n//own.test/:_authToken=${MY_TOKEN}\n"),
        (".config/pip/pip.conf", f"\ufeff[global]\r\nextra-index-url =\r\n    https://me:{TOKEN}@own.test/simple\r\n"),
        (".config/uv/uv.toml", f'[[index]]\nurl = "https://me:{TOKEN}@own.test/simple"\n'),
        (".yarnrc.yml", f'npmRegistryServer: "https://own.test"\nnpmAuthToken: "{TOKEN}"\n'),
        (".yarnrc", f'registry "https://own.test"\n"//own.test/:_authToken" "{TOKEN}"\n'),
        (".cargo/config.toml", f'[registries.own]\nindex = "sparse+https://own.test/"\ntoken = "{TOKEN}"\n'),
    ],
)
def test_each_package_managers_settings_give_its_host_and_can_be_had_without_the_credential(project, loop, name, text):
    loop.env["MY_TOKEN"] = TOKEN
    project.home_file(name, text)
    project.home_file(
        ".netrc", "machine own.test login me password own-password\nmachine bank.test login me password other\n"
    )
    found = PackageSettings.of(loop.profile)
    assert ("own.test:443" in found.hosts, found.secrets, "bank" in str(found)) == (
        True,
        {TOKEN, "own-password"},
        False,
    )
    public = found.without_credentials()
    assert (list(public.texts), "own.test" in public.texts[name], TOKEN in str(public)) == ([name], True, False)


def test_the_persons_certificate_is_there_for_set_up_and_the_rest_of_their_home_is_not(project, loop):
    project.home_file("certs/own.pem", "certificate")
    project.home_file("certs/other", "private")
    project.home_file(".npmrc", "cafile=~/certs/own.pem\nregistry=https://own.test/a-token/\nscript-shell=bash\n")
    project.make(setup="grep own.test ~/.npmrc && test $(ls ~/certs) = own.pem")
    project.set(verify="grep script-shell ~/.npmrc && ! grep own.test ~/.npmrc && ! test -e ~/certs/own.pem")
    assert "verify passes" in loop.cli("repo", "check", "app").stdout


@pytest.mark.slow
@pytest.mark.parametrize("where", ["pip.conf", "PIP_INDEX_URL"])
def test_pip_uses_the_persons_index_and_the_check_runs_the_code_of_its_commit(project, loop, index, either_view, where):
    """The first has an editable install, and the second a copy of the sources."""
    index.password = TOKEN
    url = f"http://me:{TOKEN}@{index.host}/simple"
    if where == "pip.conf":
        project.home_file(".config/pip/pip.conf", f"[global]\nindex-url = {url}\n")
        setup = "pip install -e '.[test]'"
    else:
        index.password, loop.env[where], setup = None, f"{index.url}/simple", "pip install '.[test]'"
    project.make(python_project(), setup=setup, verify="python tests/check.py")
    found = project.work(MEND)
    assert (found.verify, project.changed()) == ("pass", ["M src/app.py"]), loop.log()
    assert found.progress.after[0].output == "helper from the private index\n"
    assert loop.log().count("preparing its environment") == (1 if where == "pip.conf" else 2)


@pytest.mark.slow
def test_npm_uses_the_persons_registry(project, loop, index):
    project.add_tools("node", "npm")
    index.password = TOKEN
    project.home_file(".npmrc", f"registry={index.url}/npm/\n//{index.host}/:_authToken={TOKEN}\n")
    manifest = {
        "scripts": {"test": f"node -p 'require(`helper`).source' && {IS_FIXED}".replace("`", '"')},
        "dependencies": {"helper": "1"},
    }
    repo = project.make({"package.json": json.dumps(manifest)})
    loop.cli("repo", "add", str(repo.path))
    found = project.work(FIX)
    assert (found.verify, project.changed()) == ("pass", ["M app.txt"]), loop.log()
    assert "the private index" in found.progress.after[0].output
    assert "npm warn" not in loop.log()


@pytest.mark.parametrize(("setup", "files"), [("true pnpm", {}), ("true", {"web/pnpm-lock.yaml": ""})])
def test_an_older_pnpm_is_told_of_the_download_cache(project, loop, setup, files):
    project.make(files, setup=setup)
    project.work('echo "$npm_config_store_dir" > "$out/store"')
    assert loop.read("reports/w/store").endswith("/downloads/pnpm\n")


def test_a_set_up_that_copies_a_source_runs_again_for_each_commit(project, loop):
    project.make({"lib.sh": "false\n"}, setup="mkdir out && cp lib.sh out/", verify="cat out/lib.sh | sh")
    assert project.work("echo true > lib.sh").verify == "pass", loop.log()


def test_without_a_sandbox_set_up_runs_in_each_checkout_and_one_approval_covers_it_all(project, loop, index):
    project.wrap("bwrap", "exit 1")
    project.with_dependencies(index, {"tests/a": ""})
    project.work(f"cat deps/left && {FIX}; touch tests/b; git add -A; git commit -qm All")
    assert (project.changed(), len(index.seen)) == (["M app.txt", "A tests/b"], 1)
    loop.respond("approve", loop.json("asks")[0]["id"])
    loop.tick()
    assert (loop.finish().verify, loop.json("asks")) == ("pass", []), loop.log()


@pytest.mark.slow
def test_old_environments_go_by_age_and_size_and_one_that_is_needed_again_is_made_again(
    project, loop, index, monkeypatch
):
    repo = project.with_dependencies(index)
    ask = project.work("looop ask Now").task.ask
    repo.commit({"requirements.txt": "left right"})
    loop.cli("repo", "check", "app", code=1)
    old, new = sorted(environments(loop), key=os.path.getmtime)
    monkeypatch.setattr(cleanup, "MAX_TOTAL_BYTES", 1)
    loop.now = os.path.getmtime(old)
    loop.tick()
    assert environments(loop) == [new]
    loop.tick(15 * DAY_S)
    assert environments(loop) == []
    loop.works(f"cat deps/left && {FIX}")
    loop.respond("answer", ask, "Yes")
    loop.tick()
    assert loop.finish().verify == "pass", loop.log()
