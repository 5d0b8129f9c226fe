"""Decisions, and what their actions do to files."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from looop.model.actions import ACTIONS
from looop.model.decision import decision_schema, parse_decision
from looop.model.errors import BadInput
from tests.support.loop import NOOP, is_alive, says, shell


def write_goal(name, body="The loop's text.\n"):
    return {"action": "write_goal", "id": name, "body": body}


@pytest.mark.parametrize(
    "answer",
    [
        '{"action": "archive_goal", "id": "a"}',
        'Sure!\n```json\n{"action": "archive_goal", "id": "a"}\n```\nDone.',
        '{"decision": {"action": "archive_goal", "id": "a.md"}, "journal": null, "next_interval_s": null}',
    ],
)
def test_one_object_is_found_in_prose_a_fence_or_the_schemas_wrapper(answer):
    assert parse_decision(answer).action.headline == "archive_goal a"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("I would wait.", "no JSON object"),
        ('{"action": "run_shell", "cmd": "rm -r /srv/app/', "not exactly one whole"),
        ('{"plan": {"action": "noop"}, "but', "not exactly one whole"),
        ('{"action": "noop"} {"action": "noop"}', "not exactly one whole"),
        ('{"action": "noop"} or rather {"action": "run', "cut off"),
        ('[{"action": "noop"}]', "a list"),
        ('{"action": "noop", "action": "run_shell"}', "appears twice"),
        ('{"action": "noop", "jornal": "x"}', "jornal: unknown key"),
        ('{"action": "noop", "more": "yes"}', "more: should be a valid boolean"),
        ('{"action": "noop", "next_interval_s": true}', "next_interval_s"),
        ('{"action": "noop", "next_interval_s": 4}', "greater than or equal to 5"),
        ('{"action": "write_playbook", "body": " "}', "body: must not be empty"),
        ('{"action": "run_shell"}', "cmd: is required"),
        ('{"action": "noop", "reason": "\\ud800"}', "surrogate"),
        ('{"journal": "x"}', "action: is required"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "nested"),
        *((json.dumps(write_goal(name)), "not a usable name") for name in ("../x", "a/b", "a\nb", "\x1b", ".x", "")),
    ],
    ids=lambda value: value[:40],
)
def test_nothing_else_is_a_decision(answer, cause):
    with pytest.raises(BadInput, match=r"^\.decision\.json: ") as error:
        parse_decision(answer)
    assert cause in str(error.value)


@given(st.text(min_size=1).filter(lambda text: text.strip() and "\0" not in text), st.data())
def test_no_cut_off_decision_is_ever_taken_for_a_whole_one(cmd, data):
    whole = json.dumps(shell(cmd))
    assert parse_decision(whole).action.cmd == cmd
    with pytest.raises(BadInput):
        parse_decision(whole[: data.draw(st.integers(0, len(whole) - 1))])


def test_the_schema_has_every_action_and_keeps_to_what_strict_modes_take():
    def check(node):
        assert node.keys() <= {"type", "properties", "required", "additionalProperties", "anyOf", "enum", "items"}
        if "properties" in node:
            assert (node["required"], node["additionalProperties"]) == (list(node["properties"]), False)
        for child in (*node.get("properties", {}).values(), *node.get("anyOf", [])):
            check(child)

    check(schema := decision_schema(*ACTIONS.values()))
    assert "anyOf" not in schema
    assert [each["properties"]["action"]["enum"][0] for each in schema["properties"]["decision"]["anyOf"]] == [*ACTIONS]


def test_a_decision_file_is_consumed_once_and_filed(loop):
    loop.write(".decision.json", json.dumps(write_goal("stale")))
    loop.then("true", f"echo chatter; echo '{json.dumps(write_goal('fresh', 'x'))}' > .decision.json")
    assert [loop.tick().kind, loop.tick(60).kind] == ["failed", "acted"]
    assert [path.name for path in (loop.root / "goals").iterdir()] == ["fresh.md"]
    assert not (loop.root / ".decision.json").exists()
    assert ["fresh" in path.read_text() for path in loop.root.glob("runs/*/decision.json")] == [True]


def test_a_persons_edit_during_the_decision_stays(loop):
    loop.goal("ship")
    loop.then("echo Mine > goals/ship.md\n" + says(write_goal("ship")))
    assert loop.ticks(2) == ["refused", "acted"]
    assert loop.read("goals/ship.md") == "Mine\n"


def test_a_rewritten_goal_is_the_loops_own_until_a_person_edits_it_and_the_old_text_is_kept(loop):
    loop.goal("ship", "The person's text.\n")
    loop.then(write_goal("ship"))
    loop.tick()
    loop.tick(force=True)
    assert "goals/ship.md (your own earlier output" in loop.prompt
    assert [path.read_text() for path in loop.root.glob("replaced/goals/ship.*.md")] == ["The person's text.\n"]
    loop.goal("ship", "Edited.")
    loop.tick()
    assert "goals/ship.md (written by the person)" in loop.prompt


def test_archiving_a_name_twice_overwrites_nothing(loop):
    loop.always({"action": "archive_goal", "id": "ship"})
    for text in ("first", "second"):
        loop.goal("ship", text)
        assert loop.tick().kind == "acted"
    assert loop.tick(force=True).kind == "refused"
    assert sorted(path.read_text() for path in loop.root.glob("goals/archive/*")) == ["first", "second"]


def test_a_missing_playbook_brings_back_no_starter_files(loop):
    loop.goal("setup", "Mine.")
    (loop.root / "PLAYBOOK.md").unlink()
    loop.cli("init")
    assert loop.tick().kind == "acted"
    assert (loop.read("goals/setup.md"), loop.read("PLAYBOOK.md")) == ("Mine.", "")


@pytest.mark.parametrize("link", ["goals/ship.md", "goals"])
def test_a_symlink_out_of_the_profile_is_read_but_not_written(loop, link):
    outside = loop.folder / "outside"
    outside.mkdir()
    (outside / "ship.md").write_text("private")
    (loop.root / link).parent.mkdir(exist_ok=True)
    (loop.root / link).symlink_to(outside / "ship.md" if link.endswith(".md") else outside)
    loop.then(write_goal("ship"), {"action": "archive_goal", "id": "ship"})
    assert [loop.tick(force=True).kind for _ in range(2)] == ["refused"] * 2
    assert ("private" in loop.prompt, loop.troubles) == (True, "")
    assert [path.read_text() for path in outside.iterdir()] == ["private"]


def test_an_action_that_cannot_be_carried_out_is_a_failure(loop):
    loop.goal("ship")
    loop.write("goals/archive", "a file where the folder should be")
    loop.then({"action": "archive_goal", "id": "ship"})
    assert loop.ticks(2) == ["failed", "backoff"]
    assert loop.read("goals/ship.md")


def test_the_journal_line_says_what_ran_before_what_the_model_claims_and_is_one_line(loop):
    loop.allow("run_shell")
    loop.then(shell("true\nexit 2", journal="all\r\nwent\n- 2026-01-01 00:00 well\x1b[31m\u2028"))
    loop.tick()
    line = r"- 2026-06-15 12:00 run_shell `true exit 2`: exit 2 — all went - 2026-01-01 00:00 well\x1b[31m"
    assert loop.read("journal.md") == f"{line} [snapshot 000001 {loop.session.state.head.digest[7:19]}]\n"


def test_a_command_is_ended_with_its_tree_at_its_timeout_and_its_output_is_bounded(loop):
    loop.allow("run_shell")
    loop.configure(shell_timeout=1)
    loop.then(
        shell("(setsid sleep 600 & echo $! > pid); echo first; yes | head -c 50000000; echo last; sleep 600"), NOOP
    )
    assert "timed out" in loop.tick().detail
    assert not is_alive(loop.read("pid"))
    loop.tick()
    assert len(loop.prompt) < 20_000
    assert "    first\n" in loop.prompt
