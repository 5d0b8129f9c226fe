"""A checkout looks like the person's own, and comes from whatever git works in."""

import os
import subprocess

import pytest

from tests.support.loop import Repo
from tests.support.project import FIX, IS_FIXED, clone
from tests.support.specs import CHECK, MEND, Runs, spec

NO_NEW_TODO = "! git diff origin/main...HEAD | grep TODO"


@pytest.mark.parametrize("state", [("checkout", "-qb", "side", "HEAD~"), ("bisect", "start", "HEAD", "HEAD~2")])
def test_work_starts_from_the_branch_whatever_is_checked_out(project, state):
    repo = project.make()
    for text in ("one", "two"):
        repo.commit({"more": text})
    repo.git(*state)
    project.work(FIX)
    assert repo.git("rev-parse", "looop/w~") == repo.git("rev-parse", "main")


def test_the_branch_is_the_one_in_the_settings_or_else_origins_default(project, loop):
    origin = project.make()
    origin.git("checkout", "-qb", "develop")
    origin.commit({"on-develop": ""})
    repo = clone(project)
    repo.git("checkout", "-q", "main")
    assert project.work("test -e on-develop").state == "done"
    project.set(branch="main")
    assert project.work("! test -e on-develop").state == "done"
    project.set(branch="mian")
    assert "did you mean 'main'?" in loop.cli("worker", "start", "w", "Go", "--repo", "app", code=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("has_origin", [True, False])
def test_a_check_that_compares_with_origin_can_fail(project, has_origin):
    project.make(verify=NO_NEW_TODO)
    if has_origin:
        clone(project)
    assert [project.work(f"echo {text} > app.txt").verify for text in ("TODO", "done")] == ["fail", "pass"]


@pytest.mark.slow
def test_so_can_a_loops(loop, sandboxed):
    runs = Runs(loop)
    runs.makes(f"{MEND}; echo TODO >> src/app.txt")
    run = runs.run(spec([CHECK, NO_NEW_TODO]))
    assert (run.state, [result.passed for result in run.rounds[0].checks]) == ("HUMAN_ESCALATED", [True, False])


def test_it_has_tags_and_origin_but_no_stash_private_branch_token_or_copy_of_the_history(project, loop):
    project.make().git("tag", "-am", "One", "v1")
    repo = clone(project)
    repo.git("remote", "set-url", "origin", "https://me:a-token@git.example.test/app.git")
    repo.git("checkout", "-qb", "private")
    repo.commit({"private": "private"})
    (repo.path / "app.txt").write_text("stashed")
    repo.git("stash", "-q")
    script = """git describe; git remote get-url origin; git for-each-ref --format='%(refname)'; git count-objects
    git cat-file --batch-all-objects --batch | grep -ac 'private\\|stashed'; git fsck 2>&1; git status --short"""
    assert project.work(script).progress.last_words.splitlines() == [
        "v1",
        "https://git.example.test/app.git",
        *(
            "refs/heads/looop/w",
            "refs/heads/main",
            "refs/remotes/origin/HEAD",
            "refs/remotes/origin/main",
            "refs/tags/v1",
        ),
        "0 objects, 0 kilobytes",
        "0",
    ]


def test_a_waiting_worker_survives_the_persons_rewrite_and_prune(project, loop):
    repo = project.make(verify=IS_FIXED)
    ask = project.work("looop ask Now").task.ask
    repo.git("checkout", "-q", "--orphan", "fresh")
    repo.commit({"app.txt": "other"})
    repo.git("branch", "-M", "main")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")
    loop.works(f"git log -p | grep broken && {FIX}")
    loop.respond("answer", ask, "Yes")
    loop.tick()
    assert (loop.finish().verify, repo.git("show", "looop/w~:app.txt")) == ("pass", "broken"), loop.log()


@pytest.mark.parametrize(
    "options",
    [
        ("--depth=1",),
        ("--filter=blob:none",),
        ("--filter=blob:none", "--no-checkout"),
        ("--filter=tree:0",),
        ("--bare",),
    ],
    ids=" ".join,
)
def test_any_kind_of_clone_works(project, loop, options):
    project.make({"dir/gone": "old"}, verify=IS_FIXED).commit({"dir/gone": "new"})
    repo = clone(project, *options)
    found = project.work(f"git log --oneline && {FIX} && git commit -qam Mine")
    assert (found.verify, repo.git("show", "looop/w:app.txt")) == ("pass", "fixed"), loop.log()


def test_a_linked_work_tree_sha256_and_an_old_malformed_commit_work(project, loop):
    (path := loop.folder / "odd").mkdir()
    project.repo = repo = Repo.at(path)
    repo.git("init", "-q", "-b", "main", "--object-format=sha256")
    malformed = f"tree {repo.git('write-tree')}\nauthor nobody\ncommitter nobody\n\nOld\n"
    repo.git("update-ref", "HEAD", repo.git("hash-object", "-wt", "commit", "--literally", "--stdin", input=malformed))
    repo.commit({"app.txt": "broken\n"})
    repo.git("worktree", "add", "-q", "../linked")
    project.set(path=str(loop.folder / "linked"), verify=IS_FIXED)
    assert (project.work(FIX).verify, project.changed()) == ("pass", ["M app.txt"]), loop.log()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a repository to another user")
def test_a_repo_that_needs_safe_directory_works_once_the_person_has_said_so(project, loop):
    repo = project.make(verify=IS_FIXED)
    subprocess.run(["/bin/chown", "-R", "nobody", repo.path], check=True)
    assert "safe.directory" in loop.cli("worker", "start", "w", "Go", "--repo", "app", code=1).stderr
    project.home_file(".gitconfig", f"[safe]\ndirectory = {repo.path}\n")
    found = project.work(FIX)
    assert (found.verify, found.progress.branch) == ("pass", "looop/w"), loop.log()


def test_an_empty_repo_or_a_stray_folder_is_refused_at_once(project, loop):
    (stray := project.make().path / "untracked").mkdir()
    (empty := loop.folder / "empty").mkdir()
    Repo.at(empty).git("init", "-q")
    for path, why in ((empty, "has no commit"), (stray, "tracks nothing in it"), (loop.script, "git does not work")):
        project.set(path=str(path))
        assert why in loop.cli("worker", "start", "w", "Go", "--repo", "app", code=1).stderr
        assert why in loop.cli("repo", "add", str(path), code=2).stderr
    assert not (loop.root / "workers").exists()


def test_a_package_of_a_monorepo_is_worked_on_and_checked_in_its_folder(project, loop):
    repo = project.make(
        {"packages/one/app.txt": "broken\n"}, verify=f"{IS_FIXED} && test -e ../../made", setup="touch ../../made"
    )
    project.set(path=str(repo.path / "packages/one"))
    assert (project.work(FIX).verify, project.changed()) == ("pass", ["M packages/one/app.txt"]), loop.log()
