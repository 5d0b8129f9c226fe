"""The git history, and the commands that read and undo it: why, diff, rollback and replay."""

import os
import shutil
import subprocess

import pytest

from tests.support.loop import NOOP, Repo, says, shell, until

RUINED = {"action": "write_playbook", "body": "Delete everything.\n", "journal": "it is shorter"}


def git(loop, *args):
    loop.restart()
    return subprocess.check_output(["git", "-c", "core.quotePath=false", *args], cwd=loop.root, text=True).splitlines()


def commits(loop):
    return git(loop, "log", "--reverse", "--format=%an|%s")


def ruin(loop):
    loop.then(RUINED)
    loop.respond("approve", loop.tick(force=True).ask)
    return loop.tick().snapshot


class TestCommits:
    def test_there_is_one_for_each_move_and_one_for_a_persons_edits(self, loop):
        loop.then({"action": "write_goal", "id": "a", "body": "Mine"})
        loop.ticks(3)
        loop.goal('日本 "b"')
        loop.goal("c")
        loop.ticks(3)
        assert commits(loop) == [
            "a person|The policy as looop found it",
            "looop|Snapshot 000001: write_goal a: created goals/a.md",
            'a person|Edit goals/c.md, goals/日本 "b".md',
            "looop|Snapshot 000002: noop",
        ]
        assert git(loop, "show", "--name-only", "--format=", "HEAD~2") == [
            "goals/a.md",
            "snapshots/2026-06-15/000001.md",
        ]
        assert git(loop, "status", "--porcelain") == git(loop, "fsck", "--strict") == []

    def test_secrets_and_scratch_stay_out(self, loop):
        key = "ghp_" + "a1" * 18
        loop.configure(notify={"ping": "http://127.0.0.1:9/private-token"})
        loop.sensor("api", f"TOKEN={key}; echo 1")
        for name in ("sensors/.env", "goals/a.md~", "data/big", "sensors/__pycache__/x.pyc"):
            loop.write(name, "private-token")
        loop.tick()
        assert {path.split("/")[0] for path in git(loop, "ls-files")} == {
            "PLAYBOOK.md",
            "sensors",
            "signers",
            "snapshots",
        }
        assert not [line for line in git(loop, "log", "-p") if key in line or "private-token" in line]

    def test_the_users_git_set_up_and_an_enclosing_repository_have_no_say(self, loop):
        outer = Repo(loop.folder / "outer", {"a": "x"})
        loop.root = loop.root.rename(outer.path / "profile")
        hooks, home = loop.folder / "hooks", loop.folder / "home"
        hooks.mkdir()
        for name in ("pre-commit", "reference-transaction", "post-index-change"):
            (hooks / name).write_text(f'#!/bin/sh\ntouch "{loop.folder}/hooked"; exit 1\n')
            (hooks / name).chmod(0o755)
        config = f"[core]\nhooksPath={hooks}\nautocrlf=true\n[commit]\ngpgsign=true\n[gpg]\nprogram=false\n"
        (home / ".gitconfig").write_text(config)
        loop.env |= {"LOOOP_DATA_DIR": str(loop.root), "GIT_DIR": f"{outer.path}/.git", "GIT_INDEX_FILE": "/nowhere"}
        loop.tick()
        with (loop.root / ".git/config").open("a") as local:
            local.write(config)
        loop.cli("rollback", ruin(loop))
        assert (len(commits(loop)), loop.troubles) == (5, "")
        assert (outer.git("rev-list", "--count", "HEAD"), (loop.folder / "hooked").exists()) == ("1", False)

    def test_a_persons_own_commits_are_built_on(self, loop):
        loop.tick()
        loop.goal("mine")
        git(loop, "add", "-A")
        git(loop, "-c", "user.name=Me", "-c", "user.email=me@example.test", "commit", "-qm", "By hand")
        loop.tick()
        assert commits(loop)[2:] == ["Me|By hand", "looop|Snapshot 000002: noop"]

    def test_without_git_the_loop_runs_doctor_says_so_and_history_catches_up_later(self, loop):
        path, tools = loop.env["PATH"], loop.folder / "tools"
        shutil.copytree(path, tools, symlinks=True, ignore=lambda *_: ["git"])
        loop.env["PATH"] = str(tools)
        assert (loop.tick().kind, loop.tick(force=True).kind, loop.troubles) == ("acted", "acted", "")
        assert "no history, `diff` or `rollback`" in loop.cli("doctor").stdout
        assert "needs git" in loop.cli("diff", code=1).stderr
        assert loop.cli("why", "2").stdout
        loop.env["PATH"] = path
        loop.tick()
        assert len(commits(loop)) == 3

    def test_a_broken_repository_is_loud_and_stops_nothing(self, loop):
        loop.tick()
        (loop.root / ".git/refs/heads/main.lock").touch()
        assert (loop.tick(force=True).kind, "history is not being kept" in loop.troubles) == ("acted", True)
        (loop.root / ".git/refs/heads/main.lock").unlink()
        loop.tick()
        assert (loop.troubles, len(commits(loop))) == ("", 3)

    def test_an_idle_tick_runs_no_git(self, loop):
        loop.ticks(2)
        loop.restart()
        spy = loop.write("spy/git", f'#!/bin/sh\ntouch "{loop.root}/ran"\n', 0o755)
        loop.env["PATH"] = f"{spy.parent}{os.pathsep}{loop.env['PATH']}"
        assert (loop.ticks(2), (loop.root / "ran").exists()) == (["unchanged"] * 2, False)
        loop.tick(force=True)
        assert (loop.root / "ran").exists()

    @pytest.mark.slow
    def test_packs_do_not_pile_up(self, loop):
        loop.configure(max_decisions_per_hour=100)
        for _ in range(50):
            loop.tick(force=True)
        assert (len(commits(loop)), len(list(loop.root.glob(".git/objects/pack/*.pack"))) < 40) == (51, True)


class TestUndoing:
    def test_a_ruined_playbook_is_found_seen_undone_and_compared(self, loop):
        loop.tick()
        ruined = ruin(loop)
        loop.always(
            f"""case "$(cat "{loop.script}/prompt.$(cat "{loop.script}/count")")" in *"Delete everything"*)\n{says(shell("rm -r x"))};; *)\n{says(NOOP)};; esac"""
        )
        assert f"`looop why {int(ruined)}` explains it" in loop.cli("why").stdout
        told = loop.cli("why", ruined).stdout
        assert all(part in told for part in ("a person approved ask", "it is shorter", "replaced PLAYBOOK.md"))
        assert "-Be careful.\n+Delete everything." in loop.cli("diff", ruined).stdout
        bad, before = loop.write("bad.md", loop.read("PLAYBOOK.md")), (loop.journal, loop.ledger, commits(loop))
        loop.cli("rollback", ruined)
        assert loop.read("PLAYBOOK.md") == "Be careful.\n"
        assert (loop.journal[:-1], loop.ledger, commits(loop)[:-1]) == before
        assert loop.json("snapshot", "verify")["verified"] == 3
        [then] = loop.json("replay", "--last", "2", "--playbook", str(loop.root / "PLAYBOOK.md"))["replayed"][:1]
        assert then["same"]
        assert "now   run_shell `rm -r x`" in loop.cli("replay", "--playbook", str(bad)).stdout

    def test_rollback_restores_all_later_changes_keeps_their_text_and_can_be_undone(self, loop):
        loop.sensor("a", "echo 1")
        ruined = ruin(loop)
        loop.goal("later", "Not recorded yet")
        (loop.root / "sensors/a.sh").unlink()
        loop.cli("rollback", ruined)
        assert (loop.read("goals/later.md"), os.access(loop.root / "sensors/a.sh", os.X_OK)) == ("", True)
        loop.cli("rollback", loop.json("diff")["id"])
        assert (loop.read("goals/later.md"), loop.read("PLAYBOOK.md")) == ("Not recorded yet", RUINED["body"])
        loop.cli("rollback", ruined, "--only")
        assert (loop.read("goals/later.md"), loop.read("PLAYBOOK.md")) == ("Not recorded yet", "Be careful.\n")

    def test_what_a_command_destroyed_comes_back_also_beside_a_pulse(self, loop):
        loop.allow("run_shell")
        loop.goal("a", b"One\r\nTwo")
        loop.then(shell("rm -r goals PLAYBOOK.md"))
        loop.pulse()
        loop.cli("rollback", "1")
        assert (loop.root / "goals/a.md").read_bytes() == b"One\r\nTwo"
        until(lambda: loop.calls == 3)

    def test_a_file_that_held_a_secret_is_not_overwritten_with_its_mask(self, loop):
        loop.sensor("api", "TOKEN=ghp_" + "a1" * 18 + "; echo 1")
        ruined = ruin(loop)
        loop.sensor("api", "echo 2")
        assert "left sensors/api.sh alone" in loop.cli("rollback", ruined).stderr
        assert "echo 2" in loop.read("sensors/api.sh")

    def test_diff_shows_a_persons_edit_with_no_pulse_and_refuses_a_wrong_id(self, loop):
        loop.tick()
        loop.write("PLAYBOOK.md", "Be \x1b[2Jbold.\n")
        assert "by a person: Edit PLAYBOOK.md" in (shown := loop.cli("diff").stdout)
        assert "+Be \\x1b[2Jbold." in shown
        assert "changed nothing" in loop.cli("diff", "1").stderr
        first, _ = loop.json("diff", "--list")
        assert "history begins" in loop.cli("rollback", first["id"], code=1).stderr
        for command in ("diff", "rollback", "why"):
            assert "there is no snapshot" in loop.cli(command, "--", "--all", code=1).stderr


class TestWhy:
    def test_it_tells_what_woke_it_what_it_saw_what_it_did_and_what_it_cost(self, loop):
        loop.signal("disk", 80)
        loop.tick()
        loop.signal("disk", 95)
        loop.then(says({"action": "send_notification", "message": "Disk full", "journal": "over `90`"}, 0.25))
        loop.tick()
        assert loop.json("why", "last")["text"].split("\n\n")[:4] == [
            "It woke because sensor:disk changed (its signal was 80).",
            'It saw:\n  sensor:disk  {"signal": 95}',
            'The runner scripted chose send_notification "Disk full". Its reason: "over `90`". The gate let it run.',
            'What came of it: send_notification "Disk full" — over `90`',
        ]
        assert "It cost $0.25." in loop.cli("why", "2").stdout

    def test_it_warns_of_a_changed_snapshot(self, loop):
        loop.tick()
        [path] = loop.root.glob("snapshots/*/*.md")
        path.write_text(path.read_text().replace("is new", "is old"))
        assert "Do not rely on what follows" in loop.cli("why", "1", code=1).stdout

    @pytest.mark.parametrize(
        ("prepare", "reason"),
        [
            (lambda loop: loop.tick(), "Nothing had changed"),
            (lambda loop: loop.cli("pause"), "It is paused"),
            (lambda loop: loop.configure(max_daily_usd=0), "max_daily_usd is 0"),
            (lambda loop: (loop.always("exit 3"), loop.tick()), "1 failure; next try at"),
            (lambda loop: (loop.then(shell("ls")), loop.tick()), "waiting on 1 ask"),
            (lambda loop: loop.configure(runner="none"), "names no runner"),
        ],
    )
    def test_with_no_id_it_says_why_nothing_happens(self, loop, prepare, reason):
        prepare(loop)
        loop.tick()
        assert reason in (told := loop.cli("why").stdout)
        assert "The pulse is not running" in told


class TestReplay:
    def test_it_shows_the_recorded_world_executes_nothing_and_books_its_calls(self, loop):
        loop.allow("run_shell")
        loop.signal("disk", "as it was")
        loop.tick()
        recorded, journal, state = loop.prompt, loop.journal, loop.read(".state/state.json")
        loop.signal("disk", "as it is")
        loop.configure(runners={"scripted": loop.runner, "other": loop.runner})
        loop.always(says(shell("touch ran"), 0.5))
        result = loop.json("replay", "--runner", "other")
        assert (result["differing"], result["cost_usd"], loop.prompt) == (1, 0.5, recorded)
        assert [(row["kind"], row["runner"]) for row in loop.ledger][1:] == [("replay", "other")]
        assert (loop.journal, loop.read(".state/state.json"), (loop.root / "ran").exists()) == (journal, state, False)

    def test_a_draft_takes_the_place_of_the_playbook_and_of_nothing_else(self, loop):
        loop.write("PLAYBOOK.md", "Old.\n```\n# Goals\n```\n")
        loop.goal("a")
        loop.tick()
        rest = loop.prompt[loop.prompt.rindex("# Goals") :]
        loop.cli("replay", "--playbook", str(loop.write("draft.md", "\ufeffNew.\r\n")))
        assert loop.prompt.endswith(f"```markdown\nNew.\n```\n\n{rest}")
        assert "Old." not in loop.prompt

    def test_it_stops_at_the_cap_and_works_beside_a_pulse(self, loop):
        loop.always(says(NOOP, 0.25))
        loop.configure(max_daily_usd=1)
        for _ in range(3):
            loop.cli("tick", "--force")
        loop.pulse()
        assert "stopped after 1 of 3: the daily budget" in loop.cli("replay", code=1).stderr
        assert sum(loop.costs) == 1

    def test_a_prompt_that_was_changed_is_not_replayed(self, loop):
        loop.tick()
        next(loop.root.glob("runs/*/prompt.md")).write_text("Other")
        assert "was changed" in loop.cli("replay", code=1).stderr
        assert "no runner 'nope'" in loop.cli("replay", "--runner", "nope", code=2).stderr
