"""A result is exactly the work."""

import os

import pytest

from tests.support.project import FIX, IS_FIXED, doubts, with_submodule

ROT13 = "tr a-z n-za-m"


def test_workers_on_another_disk_give_that_edit_and_see_nothing_of_each_other(project, loop):
    (disk := loop.folder / "larger disk").mkdir()
    (loop.root / "workers").symlink_to(disk)
    project.make({"dir/kept.txt": "kept\n"}, verify=IS_FIXED)
    loop.configure(sandbox={"read": [str(loop.folder)]})
    found = project.work(f'{FIX}; git commit -qam Mine; ! test -e "{disk}/w/job.json"')
    assert (found.verify, project.changed()) == ("pass", ["M app.txt"]), loop.log()
    assert project.repo.git("log", "-1", "--format=%s", "looop/w") == "Mine"


def test_what_the_persons_git_ignores_is_left_out_unless_it_was_staged(project, loop):
    project.home_file(".config/git/ignore", ".env\n")
    repo = project.make({".gitignore": "*.log\n"})
    (repo.path / ".git/info/exclude").write_text("scratch/\n")
    project.work("""mkdir scratch venv env-notes; touch .env a.log wanted.log scratch/x venv/pyvenv.cfg venv/x env-notes/x ':(odd)' 'a b'
    git add -f wanted.log; git status --short > "$out/status" """)
    assert project.changed() == ["A :(odd)", "A a b", "A env-notes/x", "A wanted.log"]
    assert "left out, as git ignores it or it is no source: .env, a.log, scratch, venv" in loop.log()
    assert ".env" not in loop.read("reports/w/status")


@pytest.mark.slow
def test_a_huge_stray_file_is_held_back_and_many_files_are_large(project, loop):
    project.make(verify=IS_FIXED)
    found = project.work(f"""{FIX}; python3 -c "open('core', 'w').truncate(2**30)" """)
    assert (project.changed(), doubts(found)) == (["M app.txt"], ["large"])
    assert ("core" in found.in_words, (loop.root / "workers/w/work/core").exists()) == (True, True)
    found = project.work("mkdir many; cd many; seq 1001 | while read n; do : > $n; done", "many")
    assert (len(project.changed("many")), doubts(found)) == (1_001, ["large"])


class TestFilters:
    @pytest.fixture
    def repo(self, project):
        repo = project.make({".gitattributes": "secrets/** filter=crypt\n"})
        repo.git("config", "filter.crypt.clean", ROT13)
        repo.git("config", "filter.crypt.smudge", ROT13)
        repo.commit({"secrets/old": "old words\n"})
        return repo

    @pytest.mark.parametrize(
        "how", ["", "git add -A; git commit -qm Mine", "rm .gitattributes"], ids=["left", "committed", "rule removed"]
    )
    def test_a_new_file_is_filtered_as_the_persons_git_would(self, project, repo, how):
        project.work(f"echo plain words > secrets/new; mv secrets/old secrets/moved; {how}")
        assert repo.git("show", "looop/w:secrets/new", "looop/w:secrets/moved").split("\n") == [
            "cynva jbeqf",
            "byq jbeqf",
        ]
        assert "plain words" not in repo.git("cat-file", "--batch-all-objects", "--batch", "--buffer", errors="replace")

    @pytest.mark.parametrize("how", [("--remove-section", "filter.crypt"), ("filter.crypt.clean", "false")])
    def test_with_no_working_filter_it_is_held_back(self, project, loop, repo, how):
        repo.git("config", *how)
        found = project.work(f"{FIX}; echo plain words > secrets/new; git add -A; git commit -qm Mine")
        assert (project.changed(), repo.git("rev-list", "--count", "main..looop/w")) == (["M app.txt"], "1")
        assert "secrets/new, as git's filter crypt does not work here" in found.in_words
        assert loop.read("workers/w/work/secrets/new") == "plain words\n"

    def test_lfs_files_are_real_in_the_checkout_and_pointers_in_the_result(self, project, loop):
        project.add_tools("git-lfs")
        repo = project.make(
            {".gitattributes": "*.bin filter=lfs -text\n"}, verify="grep -q one old.bin && grep -q two new.bin"
        )
        repo.env = loop.env
        repo.git("lfs", "install", "--local", "--skip-repo")
        repo.commit({"old.bin": "one\n"})
        found = project.work('test -z "$(git status --short)" && grep one old.bin && echo two > new.bin')
        assert (found.verify, project.changed()) == ("pass", ["A new.bin"]), loop.log()
        assert "oid sha256:" in repo.git("show", "looop/w:new.bin")
        repo.git("checkout", "-q", "looop/w")
        assert (repo.path / "new.bin").read_text() == "two\n"


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("echo new > vendor/inner/new.txt", "vendor/inner/new.txt in the submodule vendor/inner"),
        ("cd vendor/inner; echo edit > data.txt; git commit -qam Inner", "data.txt in the submodule"),
        ("git checkout -q --detach; touch x; git add x; git commit -qm Lost; git checkout -q -", "other commits"),
        ("touch x; git stash -qu", "other commits"),
        ("git bisect start", "in the middle of a bisect"),
    ],
)
def test_work_that_a_branch_cannot_hold_is_kept_and_named(project, loop, script, named):
    with_submodule(project)
    found = project.work(script)
    assert (named in found.in_words, doubts(found)) == (True, ["unfinished"]), found.in_words
    loop.tick(30 * 86_400)
    assert (loop.root / "workers/w/work").exists() is ("bisect" not in script)


def test_a_submodule_is_there_for_the_worker_and_the_check_and_its_litter_is_no_work(project, loop):
    with_submodule(project, verify=f"grep -q inner vendor/inner/data.txt && {IS_FIXED}")
    found = project.work(f"git submodule status | grep '^ ' && touch vendor/inner/run.log && {FIX}")
    assert (found.verify, doubts(found), project.changed()) == ("pass", [], ["M app.txt"]), loop.log()


@pytest.mark.parametrize("rule", ["* text", "* text=auto", "* text eol=crlf"])
def test_a_file_that_it_did_not_touch_keeps_its_line_ends(project, rule):
    repo = project.make({"dos.txt": "a\r\nb\n"})
    (repo.path / ".gitattributes").write_text(rule)
    repo.git("add", ".gitattributes")
    repo.git("commit", "-qm", "Rule")
    project.work(f"{FIX}; git commit -qam Mine")
    assert project.changed() == ["M app.txt"]


def test_edits_that_are_hard_to_see_are_all_in_it(project):
    project.make(
        {"a/f": "1", "b/f": "2", "same": "aaa", "mode": "x", "dir/f": "x", "file": "x", "locked/f": "x", "sparse": "x"}
    )
    project.work("""mv a t; mv b a; mv t b; touch -r same ref; printf bbb > same; touch -r ref same; rm ref
    git update-index --chmod=+x mode; git update-index --skip-worktree sparse; rm sparse
    rm -r dir file; echo x > dir; mkdir file; echo x > file/f; echo y > locked/f; chmod 0 locked/f locked""")
    assert project.changed() == [
        "M a/f",
        "M b/f",
        "A dir",
        "D dir/f",
        "D file",
        "A file/f",
        "M locked/f",
        "M mode",
        "M same",
    ]


def test_copied_and_built_files_are_there_but_in_no_commit(project, loop):
    repo = project.make(
        {".gitignore": ".env.test\n", "version.txt": "none\n"},
        copy=[".env.test"],
        build="cp app.txt built.txt; echo built > version.txt",
        verify="grep -q local .env.test && grep -q fixed built.txt && test $MODE = test",
        env={"MODE": "test"},
    )
    (repo.path / ".env.test").write_text("local\n")
    found = project.work(f"grep local .env.test && grep broken built.txt && {FIX}; git add -f .; git commit -qm All")
    assert (found.verify, project.changed()) == ("pass", ["M app.txt"]), loop.log()
    assert repo.git("log", "--format=", "--name-only", "main..looop/w") == "app.txt"


@pytest.mark.parametrize(
    ("script", "kinds"),
    [
        ("mkdir -p .github/workflows; touch .github/workflows/ci.yml", ["human-owned"]),
        ("mkdir billing; touch billing/x", ["human-owned"]),
        ("touch uv.lock", ["changed-dependencies"]),
        (f"echo ghp_{'a' * 30} > key; git add key; git commit -qm Key; git rm -q key; touch x", ["secret"]),
    ],
)
def test_doubts_that_the_change_itself_raises(project, script, kinds):
    project.make(human_owned=["billing"])
    assert project.work(script).as_json()["doubts"] == [*kinds, "unchecked"]


def test_a_finished_worker_keeps_its_commits_and_not_its_checkout(project, loop):
    repo = project.make({"big": os.urandom(1_000_000).hex()}, verify=IS_FIXED)
    commit = project.work(FIX).as_json()["commit"]
    repo.git("merge", "-q", "--squash", "looop/w")
    repo.commit({})
    repo.git("branch", "-D", "looop/w")
    repo.git("gc", "-q", "--prune=now")
    loop.tick(30 * 86_400)
    assert sum(path.stat().st_size for path in (loop.root / "workers").rglob("*") if path.is_file()) < 50_000
    repo.git("fetch", "-q", str(loop.root / "workers/w/result.git"), "result")
    assert repo.git("rev-parse", "FETCH_HEAD") == commit
