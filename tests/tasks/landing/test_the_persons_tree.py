"""Landing on a branch that the person has checked out, and signing as they do."""

import os
import shutil
import subprocess

import pytest

from tests.support.loop import Repo
from tests.support.machine import lacks

WORK = "echo fixed > app.txt; echo theirs > .env; git add -f .env; mkdir new; echo x > new/file"


def contents(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.relative_to(folder).parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def shell(repo, script):
    identity = {f"GIT_{who}_{what}": "t@example.test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    subprocess.run(["sh", "-c", script], cwd=repo.path, env=os.environ | identity, capture_output=True, check=False)


SIDE = "git checkout -qb side; echo s > c; git add c; git commit -qm s; git checkout -q main; echo m > c; git add c; git commit -qm m"
OBSTACLES = {
    "an edit": ("echo mine >> app.txt", "your app.txt", "git checkout app.txt"),
    "a staged edit": ("echo mine >> app.txt; git add app.txt", "your app.txt", "git reset --hard"),
    "a deletion": ("rm app.txt", "your app.txt", "git checkout app.txt"),
    "a hidden edit": (
        "git update-index --assume-unchanged app.txt; echo mine >> app.txt",
        "app.txt",
        "echo broken > app.txt; git update-index --no-assume-unchanged app.txt",
    ),
    "an ignored file": ("echo mine > .env", "your .env", "rm .env"),
    "an untracked file": ("mkdir new; echo mine > new/file", "your new/file", "rm new/file"),
    "a file in a folder's place": ("echo mine > new", "your new", "rm new"),
    "a folder in a file's place": ("mkdir .env; echo mine > .env/bin", "your .env", "rm -r .env"),
    "a merge": (f"{SIDE}; git merge side", "a merge is under way", "git merge --abort"),
    "a cherry-pick": (f"{SIDE}; git cherry-pick side", "a cherry-pick is under way", "git cherry-pick --abort"),
    "a rebase": (f"{SIDE}; git rebase side", "a rebase", "git rebase --abort"),
    "a bisection": ("git bisect start; git checkout --detach", "a bisection", "git bisect reset"),
}


@pytest.mark.parametrize(
    "name",
    [
        each if each in ("an ignored file", "a rebase") else pytest.param(each, marks=pytest.mark.slow)
        for each in OBSTACLES
    ],
)
def test_it_waits_for_what_is_in_the_way_and_keeps_its_verdict(main, name):
    make, cause, remove = OBSTACLES[name]
    main.ready(w=WORK)
    shell(main.repo, f"git config merge.autoStash true; {make}")
    before = main.tip, contents(main.repo.path)
    assert main.land("w") == {"w": "repo"}
    assert ((main.tip, contents(main.repo.path)), main.repo.git("stash", "list")) == (before, "")
    assert (cause in main.loop.troubles, main.inbox[0]) == (True, ("waits", "w")), main.loop.troubles
    shell(main.repo, remove)
    main.loop.tick(60)
    assert (main.drain(), len(main.runs), main.loop.troubles) == ({"w": "landed"}, 1, "")
    assert main.repo.git("status", "--porcelain") == ""


def test_other_edits_stay_and_no_hook_or_merge_setting_has_a_say(main):
    main.repo.commit({"other": "old", "staged": "old", "folder/a": "", "plain": ""})
    main.ready(w=f"{WORK}; git rm -qr folder plain; echo x > folder; mkdir plain; echo x > plain/b")
    for hook in ("post-merge", "reference-transaction", "post-index-change"):
        (path := main.repo.path / ".git/hooks" / hook).write_text(f'#!/bin/sh\ntouch "{main.notes}/hooked"\n')
        path.chmod(0o755)
    shell(main.repo, "echo mine > other; echo mine > staged; git add staged; mkdir new; echo mine > new/own")
    shell(
        main.repo,
        "git config branch.main.mergeOptions --squash; git config merge.ff false; git config merge.verifySignatures true",
    )
    (main.notes / "hooked").unlink()
    assert (main.land("w"), (main.notes / "hooked").exists()) == ({"w": "landed"}, False)
    assert main.repo.git("status", "--porcelain").split() == ["M", "other", "M", "staged", "??", "new/own"]


@pytest.mark.parametrize("move", ["git checkout -qb feature", "git checkout -q --detach"])
def test_a_branch_that_is_not_checked_out_moves_alone(main, move):
    main.ready(w=WORK)
    shell(main.repo, f"{move}; echo mine > app.txt")
    before = main.repo.git("rev-parse", "HEAD"), contents(main.repo.path)
    assert (main.land("w"), main.on_main("app.txt")) == ({"w": "landed"}, "fixed")
    assert (main.repo.git("rev-parse", "HEAD"), contents(main.repo.path)) == before


def test_a_branch_in_a_linked_work_tree_is_updated_there(main):
    main.ready(w=WORK)
    main.repo.git("checkout", "-qb", "feature")
    main.repo.git("worktree", "add", "-q", str(place := main.loop.folder / "linked tree"), "main")
    (place / ".env").write_text("mine")
    assert main.land("w") == {"w": "repo"}
    (place / ".env").unlink()
    assert (main.drain(), Repo.at(place).git("status", "--porcelain")) == ({"w": "landed"}, "")
    assert [(each / "app.txt").read_text() for each in (place, main.repo.path)] == ["fixed\n", "broken\n"]


def tool(main, name, *args):
    found = shutil.which(name, path=os.defpath) or lacks(name)
    return subprocess.run([found, *map(str, args)], env=main.loop.env, check=True, capture_output=True)


@pytest.mark.slow
def test_commits_are_signed_once_with_no_prompt_and_a_locked_key_costs_no_second_check(main):
    main.add_tools("ssh-keygen")
    main.ready("one", "two")
    tool(main, "ssh-keygen", "-t", "ed25519", "-N", "locked", "-f", key := main.home / "key")
    signers = main.home_file("signers", f"owner@example.test {key.with_suffix('.pub').read_text()}")
    asker = main.home_file("asker", f'#!/bin/sh\ntouch "{main.notes}/asked"\n')
    asker.chmod(0o755)
    main.loop.env |= {"SSH_ASKPASS": str(asker), "DISPLAY": ":0"}
    main.loop.restart()
    settings = {
        "commit.gpgSign": "yes",
        "gpg.format": "ssh",
        "user.signingKey": key,
        "gpg.ssh.allowedSignersFile": signers,
    }
    for name, value in settings.items():
        main.repo.git("config", name, str(value))
    assert (main.land("one", "two")["one"], "cannot be signed" in main.loop.troubles) == ("repo", True)
    assert not (main.notes / "asked").exists()

    tool(main, "ssh-keygen", "-p", "-P", "locked", "-N", "", "-f", key)
    assert set(main.land("one").values()) == {"landed"}
    main.repo.env = main.loop.env
    assert main.repo.git("log", "--format=%G?").split() == ["G", "G", "N"]
    assert main.runs == [main.repo.git("rev-parse", "main^{tree}")]
    assert main.loop.json("why", main.tip)["verified"]


def test_gpg_is_told_to_ask_for_nothing(main):
    main.ready("w")
    gpg = main.home_file("my gpg", f'#!/bin/sh\necho "$@" > "{main.notes}/gpg"; exit 2\n')
    gpg.chmod(0o755)
    main.repo.git("config", "gpg.program", str(gpg))
    main.repo.git("config", "commit.gpgSign", "true")
    assert main.land("w") == {"w": "repo"}
    assert (main.notes / "gpg").read_text().startswith("--batch --pinentry-mode error")
