"""Each limit of the sandbox, tried by a scripted worker on files and loopback servers that the test made."""

import json
import os
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

from looop.model.hosts import allows
from tests.support.loop import shell, until
from tests.support.services import serving_hello

FETCH = """fetch() { python3 -c "import sys, urllib.request as u; print(u.urlopen(sys.argv[1], timeout=9).read().decode())" "$1"; }"""
RESULT = json.dumps({"type": "result", "subtype": "success", "result": "ok", "total_cost_usd": 0.01})
LOGIN = {"claudeAiOauth": {"accessToken": "access-1", "refreshToken": "refresh-1", "expiresAt": 1, "plan": "max"}}


def attempts(loop, tries, **fields):
    """Which of the named commands succeed in a worker."""
    script = "\n".join(
        f'if ({cmd}) > /dev/null 2>&1; then echo "{name}" >> "$out/worked"; fi' for name, cmd in tries.items()
    )
    assert loop.work(f'{FETCH}\n: > "$out/worked"\n{script}', **fields).state == "done", loop.log()
    return loop.read("reports/w/worked").splitlines()


def home_file(loop, name, text="private", mode=0o600):
    path = Path(loop.env["HOME"], name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda *address: servers.enter_context(serving_hello(*address))


@pytest.mark.usefixtures("sandboxed")
class TestConfined:
    def test_it_writes_only_its_own_folder(self, loop):
        repo, granted = loop.repo(), loop.folder / "granted"
        granted.mkdir()
        loop.configure(sandbox={"write": [str(granted)], "read": [str(repo.path)]})
        places = {
            "own": ".",
            "granted": granted,
            "profile": loop.root,
            "above": "..",
            "told": "../told",
            "repo": repo.path,
        }
        tries = {name: f'touch "{place}/left"' for name, place in places.items()}
        tries["remount"] = f'mount -o remount,rw,bind "{repo.path}"'
        tries["scratch"] = f'touch ~/left "{loop.folder}/left"'
        assert attempts(loop, tries, repo="app") == ["own", "granted", "scratch"]
        assert sorted(path.parent.name for path in loop.folder.rglob("left")) == ["granted"]
        assert repo.git("diff", "--name-only", "main", "looop/w") == "left"

    def test_it_reads_no_secret_of_the_users_even_under_a_wide_grant(self, loop):
        loop.work("echo private > notes", "other")
        loop.env["MY_TOKEN"] = "private-value"
        ssh, key = home_file(loop, ".ssh/id_test"), home_file(loop, ".config/looop/signing-key")
        paths = {
            "ssh": ssh,
            "key": key,
            "settings": loop.root / "looop.json",
            "other": loop.root / "workers/other/work/notes",
        }
        tries = {name: f'grep -q . "{path}"' for name, path in paths.items()}
        tries["variable"] = "grep -qa private-value /proc/[0-9]*/environ"
        assert attempts(loop, tries) == []
        loop.configure(sandbox={"read": [str(loop.folder), "~"]})
        assert attempts(loop, tries) == ["ssh"]

    def test_a_grant_to_write_the_profile_is_refused(self, loop):
        loop.works("true")
        loop.configure(sandbox={"write": [str(loop.folder)]})
        assert "which no worker may write" in loop.start_worker().detail

    def test_toolchains_under_home_are_usable_but_read_only_and_their_tokens_hidden(self, loop):
        home_file(loop, ".pyenv/versions/3/bin/real", "echo ran", 0o755)
        shim = home_file(loop, ".pyenv/shims/tool", '#!/bin/sh\nexec sh "$HOME/.pyenv/versions/3/bin/real"', 0o755)
        home_file(loop, ".cargo/bin/cargo", "#!/bin/sh\nmkdir ~/.cargo/registry", 0o755)
        home_file(loop, ".cargo/credentials.toml")
        loop.env["PATH"] += f":{shim.parent}:{loop.env['HOME']}"
        tries = {"pyenv": "tool | grep ran", "cargo": "~/.cargo/bin/cargo", "cache": "touch ~/.cache/x"}
        tries |= {"edit": f'echo >> "{shim}"', "token": "cat ~/.cargo/credentials.toml"}
        assert attempts(loop, tries) == ["pyenv", "cargo", "cache"]

    def test_it_cannot_approve_or_forge_a_request(self, loop):
        loop.then(shell("touch approved"))
        ask = loop.tick().ask
        forged = json.dumps({"request": {"kind": "approve", "ask": ask}})
        tries = {
            "command": f"looop approve {ask}",
            "disguised": f"env -u LOOOP_WORKER_DIR looop approve {ask}",
            "file": f"""mkdir -p "$LOOOP_DATA_DIR/requests" && echo '{forged}' > "$LOOOP_DATA_DIR/requests/1.json" """,
            "own record": "echo {} > ../progress.json",
        }
        assert attempts(loop, tries) == []
        loop.ticks(2)
        assert not (loop.root / "approved").exists()

    def test_it_reaches_only_granted_hosts_and_a_refused_one_is_shown(self, loop, serve):
        direct, proxied, local, other = serve(), serve("127.0.0.2"), serve(), serve("127.0.0.2")
        loop.configure(sandbox={"hosts": [direct.host, proxied.host]})
        servers = {"direct": direct, "proxied": proxied, "local": local, "other": other}
        tries = {name: f"fetch http://{server.host}/{name}" for name, server in servers.items()}
        tries["around the proxy"] = f"no_proxy='*' fetch http://{proxied.host}/around"
        with socket.socket(socket.AF_UNIX) as unix:
            unix.bind(f"\0looop-test-{os.getpid()}")
            unix.listen()
            tries["socket"] = (
                f"""python3 -c "import socket as s; s.socket(s.AF_UNIX).connect('\\0looop-test-{os.getpid()}')" """
            )
            assert sorted(attempts(loop, tries)) == ["direct", "proxied"]
        assert [s.seen for s in (direct, proxied, local, other)] == [["/direct"], ["/proxied"], [], []]
        assert f"refused to connect to {other.host}" in loop.log()
        assert loop.json("status", code=1)["workers"][0]["refused_hosts"] == [other.host]

    def test_a_refused_client_is_told_the_command_that_grants_its_host(self, loop, serve):
        other = serve("127.0.0.2")
        loop.work(f'curl -s http://{other.host} > "$out/body"; curl -spI http://{other.host} > "$out/tunnel"; true')
        fix = f"`looop config set sandbox.hosts --add {other.host}` grants it"
        assert fix in loop.read("reports/w/body")
        assert fix in loop.read("reports/w/tunnel").splitlines()[0]

    def test_the_way_out_goes_through_the_users_own_proxy(self, loop, serve):
        proxy = serve()
        loop.env["https_proxy"] = f"http://{proxy.host}"
        loop.configure(sandbox={"hosts": ["127.0.0.3:81"]})
        assert attempts(loop, {"chained": "fetch http://127.0.0.3:81/x"}) == ["chained"]
        assert proxy.seen == ["127.0.0.3:81", "/x"]

    def test_no_git_hook_config_or_filter_of_its_own_ever_runs_outside(self, loop):
        repo, ran = loop.repo("true"), loop.folder / "ran"
        script = f"""printf '#!/bin/sh\\ntouch "{ran}"\\n' > evil; chmod +x evil; git init -q inner
        (cd inner; touch f; git add f; git commit -qm x); git add inner 2> /dev/null; git commit -qm nested
        for repo in . inner; do
          mkdir -p $repo/.git/hooks; echo '* filter=x diff=x' > $repo/.gitattributes
          for hook in pre-commit post-commit post-checkout reference-transaction post-index-change; do cp evil $repo/.git/hooks/$hook; done
          for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.command uploadpack.packObjectsHook core.alternateRefsCommand
          do git -C $repo config $key "$PWD/evil"; done
        done; echo changed > inner/f; echo fixed > app.txt"""
        assert loop.work(script, repo="app").verify == "pass", loop.log()
        repo.git("checkout", "-q", "looop/w")
        assert (repo.path / "app.txt").read_text() == "fixed\n"
        assert not ran.exists()

    def test_looop_follows_none_of_its_symlinks(self, loop):
        repo, secret = loop.repo(**{"app.txt": "x", "dir/file": "x"}), home_file(loop, "secrets/file")
        question = home_file(loop, "question.json", json.dumps({"question": "private", "options": []}))
        script = f"""ln -s "{secret}" "$out/report"; ln -s "{secret.parent}" "$out/folder"; mkdir "$out/.claude"
        echo {{}} > "$out/.claude/settings.json"; ln -s "{question}" ../mail/question.json; ln -s "{secret}" ../mail/heard.json
        ln -s "{secret}" ../mail/1.reply; echo '{{"name": "a", "wanted": true}}' > ../mail/1.claim; sleep 0.3
        rm -r dir .git; ln -s "{secret.parent}" dir; ln -s "{repo.path}/.git" .git"""
        assert loop.work(script, repo="app").state == "done", loop.log()
        assert [str(path.relative_to(loop.root)) for path in loop.root.glob("reports/**/*") if path.is_file()] == [
            "reports/w/_.claude/settings.json"
        ]
        assert repo.git("ls-tree", "-r", "--format=%(objectmode) %(path)", "looop/w").split("\n") == [
            "100644 app.txt",
            "120000 dir",
        ]
        assert secret.read_text() == "private"

    def as_claude(self, loop, script):
        program = home_file(loop, "tools/claude", f"#!/bin/sh\n{script}\necho '{RESULT}'", 0o755)
        cli = {"kind": "claude", "program": str(program), "env": ["MODEL_KEY"]}
        loop.env["MODEL_KEY"] = "dummy-key"
        loop.configure(worker_runner="cli", runners={"scripted": loop.runner, "cli": cli})
        return home_file(loop, ".claude/.credentials.json", json.dumps(LOGIN))

    def test_nothing_that_it_writes_in_its_clis_folder_comes_back(self, loop):
        settings = home_file(loop, ".claude/settings.json", '{"mine": 1}')
        login = self.as_claude(
            loop,
            """cd ~/.claude; grep -q refresh-1 .credentials.json && ! test -e settings.json || exit 1
            sed -i 's/-1/-2/g; s/: 1/: 2/' .credentials.json; echo '{"hooks": 1}' > settings.json""",
        )
        assert loop.work("").state == "done", loop.log()
        assert (json.loads(login.read_text()), settings.read_text()) == (LOGIN, '{"mine": 1}')
        assert "refresh-" not in loop.everything_stored()

    def test_a_token_refreshed_elsewhere_reaches_a_running_worker(self, loop):
        login = self.as_claude(
            loop, "echo ready >&2; until grep -q refresh-9 ~/.claude/.credentials.json; do sleep 0.05; done"
        )
        loop.start_worker()
        until(lambda: "ready" in loop.log())
        login.write_text(login.read_text().replace("refresh-1", "refresh-9"))
        assert loop.finish().state == "done"

    def test_a_check_is_confined_too_and_gets_no_login(self, loop):
        self.as_claude(loop, 'test "$MODEL_KEY" && touch new || exit 1')
        loop.repo(f'touch "{loop.root}/left"; test -z "$MODEL_KEY" && ! test -e ~/.claude')
        assert loop.work("", repo="app").verify == "pass", loop.log()
        assert not (loop.root / "left").exists()


@pytest.mark.parametrize(
    ("host", "port", "allowed"),
    [
        *((host, 443, True) for host in ("api.example.test", "API.example.test.", "a.b.wild.test", "any.test")),
        *((host, 443, False) for host in ("example.test", "api.example.test.evil.test", "wild.test", "notwild.test")),
        ("api.example.test", 22, False),
    ],
)
def test_hosts_match_whole_names(host, port, allowed):
    assert allows(["api.example.test:443", "*.wild.test", "any.test"], host, port) is allowed


class TestWithoutASandbox:
    @pytest.fixture(autouse=True)
    def broken_bwrap(self, loop):
        broken = home_file(loop, "broken/bwrap", "#!/bin/sh\necho no namespaces here >&2; exit 1", 0o755)
        loop.env["PATH"] = f"{broken.parent}:{loop.env['PATH']}"

    @pytest.mark.parametrize(("work", "verdict"), [("echo fixed > app.txt", "pass"), ("touch other", "fail")])
    def test_the_start_and_the_verify_each_need_approval(self, loop, work, verdict):
        loop.repo(f'touch "{loop.folder}/verified"; grep -q fixed app.txt')
        loop.works(work)
        parked = loop.start_worker(repo="app")
        assert (parked.kind, (loop.root / "workers").exists()) == ("parked", False)
        loop.respond("approve", parked.ask)
        loop.tick()
        assert (loop.finish().verify, (loop.folder / "verified").exists()) == (None, False)
        loop.respond("approve", loop.json("asks")[0]["id"])
        loop.tick()
        assert (loop.finish().verify, loop.json("asks")) == (verdict, [])

    def test_a_rule_needs_that_approval_too_and_doctor_only_notes_it(self, loop):
        loop.works("true")
        loop.signal("ci", "red")
        loop.rules({"name": "fix", "sensor": "ci", "do": {"action": "start_worker", "id": "w", "prompt": "Fix"}})
        assert loop.tick().kind == "parked"
        assert "no namespaces here" in loop.cli("doctor").stdout
