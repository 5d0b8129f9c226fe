"""A file in the profile is read, or is plainly litter, or is named with its fix."""

import re
import subprocess

import pytest

SENSOR = "#!/bin/sh\ntouch ran; echo 1\n"
SCHEDULE = '{"cron": "0 9 * * *", "note": "Look."}'


def failures(loop):
    return [check for check in loop.json("doctor", code=None)["checks"] if check["verdict"] == "fail"]


@pytest.mark.parametrize(
    ("name", "text", "read_as"),
    [
        ("rules.yml", "rules: []", "rules.yaml"),
        ("Rules.yaml.txt", "rules: []", "rules.yaml"),
        ("playbook.md", "Be careful.", "PLAYBOOK.md"),
        ("PLAYBOOK.md.txt", "Be careful.", "PLAYBOOK.md"),
        ("looop.jsonc", "{}", "looop.jsonc.old"),
        ("Goals/g.md", "Do it.", "goals/g.md"),
        ("sensor/s.sh", SENSOR, "sensors/s.sh"),
        ("goals/g.txt", "Do it.", "goals/g.md"),
        ("goals/it's mine.md.txt", "Do it.", "goals/it's mine.md"),
        ("goals/G.MD", "Do it.", "goals/G.md"),
        ("goals/team/g.md", "Do it.", "goals/_team/g.md"),
        ("schedules/a.yaml", SCHEDULE, "schedules/a.json"),
        ("sensors/s.py", "print(1)", "sensors/_s.py"),
        ("sensors/team/s.sh", SENSOR, "sensors/_team/s.sh"),
    ],
)
def test_one_that_is_not_read_is_named_and_its_fix_can_be_pasted(loop, name, text, read_as):
    (loop.root / "PLAYBOOK.md").unlink()
    loop.write(name, text)
    loop.tick()
    [finding] = failures(loop)
    assert finding["message"] in loop.cli("status", code=1).stdout
    subprocess.run(re.findall("`(mv .*?)`", finding["fix"])[0], shell=True, check=True)
    loop.tick()
    assert (loop.read(read_as), loop.troubles) == (text, "")


@pytest.mark.parametrize("name", ["goals/#42 fix.md", "goals/-a.md", "sensors/#1.sh", "schedules/#1.json"])
def test_one_whose_name_cannot_be_used_is_named(loop, name):
    loop.write(name, SENSOR)
    loop.tick()
    assert "not a usable name" in loop.troubles


@pytest.mark.parametrize("name", ["goals/g.md", "goals", "sensors/s.sh", "schedules/a.json", "PLAYBOOK.md"])
def test_a_symlink_that_leads_nowhere_is_named(loop, name):
    (path := loop.root / name).unlink(missing_ok=True)
    path.parent.mkdir(exist_ok=True)
    path.symlink_to(loop.folder / "unmounted")
    loop.tick()
    assert "unmounted, which is not there" in loop.troubles


def test_rules_behind_a_symlink_that_breaks_stay_in_force(loop):
    loop.signal("ci", 1)
    loop.rules(
        {"name": "r", "sensor": "ci", "when": "signal == `2`", "do": {"action": "run_shell", "cmd": "touch fired"}}
    )
    loop.tick()
    (loop.root / "rules.yaml").unlink()
    (loop.root / "rules.yaml").symlink_to("gone")
    loop.signal("ci", 2)
    loop.tick()
    assert ((loop.root / "fired").exists(), "which is not there" in loop.troubles) == (True, True)


@pytest.mark.parametrize(
    "name",
    [
        *(f"s.sh{end}" for end in (".disabled", ".old", ".OFF", ".bak", ".save.1", "~", ":Zone.Identifier")),
        *("README.md", "#s.sh#", ".s.sh.swp", "Thumbs.db", "lib/s.sh", "_parts/s.sh"),
    ],
)
def test_what_is_set_aside_is_neither_run_nor_named(loop, name):
    loop.write(f"sensors/{name}", SENSOR, 0o755)
    loop.tick()
    assert ((loop.root / "ran").exists(), loop.troubles) == (False, "")


@pytest.mark.parametrize("name", ["notes.txt", "data.json", "s.py"])
def test_a_run_bit_alone_does_not_make_text_a_shell_script(loop, name):
    loop.write(f"sensors/{name}", "touch ran\n", 0o755)
    loop.tick()
    assert ((loop.root / "ran").exists(), f"{name} is not read" in loop.troubles) == (False, True)


def test_many_are_counted_and_other_files_beside_the_policy_are_left_alone(loop):
    for number in range(50):
        loop.write(f"goals/{number}.txt", "Do it.")
    for name in ("notes.md", "rules", "loop.sh", "goals/archive/old.md"):
        loop.write(name, "Mine.")
    loop.tick()
    assert (loop.troubles.count("is not read"), "40 more" in loop.troubles) == (10, True)


@pytest.mark.parametrize(
    "saved",
    ["Sois prudent, évite ça.".encode("cp1252"), "Be careful.".encode("utf-16"), "Be careful.".encode("utf-16-le")],
    ids=["windows-1252", "utf-16", "utf-16 with no mark"],
)
def test_no_decision_is_made_without_the_playbook(loop, saved):
    loop.write("PLAYBOOK.md", saved)
    loop.goal("g")
    assert (loop.tick(force=True).kind, loop.calls, "save the file as UTF-8" in loop.troubles) == ("backoff", 0, True)
    loop.write("PLAYBOOK.md", "Be careful.")
    assert (loop.tick().kind, loop.troubles) == ("acted", "")


def test_a_playbook_in_a_dotfiles_folder_is_read_and_its_edits_are_seen(loop):
    mine = loop.home_file("dotfiles/playbook.md", "First words.")
    (loop.root / "PLAYBOOK.md").unlink()
    (loop.root / "PLAYBOOK.md").symlink_to(mine)
    loop.tick()
    mine.write_text("Second words.")
    assert (loop.tick().kind, "Second words." in loop.prompt, loop.troubles) == ("acted", True, "")


def test_what_powershell_appended_to_a_goal_is_named_and_reaches_no_model(loop):
    loop.write("goals/g.md", b"Do it.\n" + "And this.\r\n".encode("utf-16-le"))
    loop.tick()
    assert "g.md: line 2 is not UTF-8 text (it has NULs, as UTF-16 does)" in loop.troubles
    assert "\0" not in loop.prompt
    assert "x00" not in loop.prompt


def test_a_schedule_may_have_comments_and_a_trailing_comma(loop):
    loop.write("schedules/a.json", '{\n  // Each morning.\n  "cron": "0 9 * * *",\n}')
    assert (loop.json("schedule", "list")[0]["cron"], failures(loop)) == ("0 9 * * *", [])


def test_doctor_names_a_line_of_service_env_that_cannot_be_read_and_does_not_quote_it(loop):
    loop.home_file(".config/looop/service.env", "GOOD=1\nMY_KEY='private-value\n")
    [finding] = failures(loop)
    assert ("line 2" in finding["message"], "private-value" in str(finding)) == (True, False)
