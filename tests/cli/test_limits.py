"""Past a limit comes a clear refusal, within a cap on memory and CPU time. `docs/configuration.md` lists them."""

import json
import resource
import sys

import pytest

from tests.support import forking
from tests.support.loop import NOOP, says
from tests.support.specs import package, spec

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")

CAPS = {resource.RLIMIT_DATA: 600 * 2**20, resource.RLIMIT_CPU: 5}
HUGE = None
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


def said(loop, *args, stdin=""):
    done = forking.run(args, loop.env, stdin, CAPS)
    assert done.returncode in (0, 1, 2), "it ran into the cap"
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def write(loop, name, text):
    path = loop.write(name, text or "")
    if text is HUGE:
        with path.open("r+b") as file:
            file.truncate(8 * 2**30)
    return str(path)


@pytest.mark.parametrize(
    ("name", "text", "refusal"),
    [
        ("looop.json", HUGE, "limit of 256 KiB"),
        ("looop.json", "[" * 200_000, "nested more than 64"),
        ("looop.json", '{"interval": ' + "9" * 200_000 + "}", "looop.json"),
        ("looop.json", json.dumps({f"key{n}": 1 for n in range(15_000)}), "unknown key"),
        ("rules.yaml", HUGE, "limit of 128 KiB"),
        ("rules.yaml", "[" * 120_000, "nested more than 20"),
        ("rules.yaml", LAUGHS, "aliases are not allowed"),
        ("rules.yaml", "rules: [" + "1," * 60_000 + "]", "more than 10,000 keys and values"),
        (
            "rules.yaml",
            json.dumps({"rules": [{"name": "a", "sensor": "a", "when": "(" * 3_999, "do": NOOP}]}),
            "not JMESPath",
        ),
        ("PLAYBOOK.md", HUGE, "limit of 1024 KiB"),
        ("goals/a.md", HUGE, "limit of 1024 KiB"),
        ("schedules/a.json", HUGE, "limit of 1024 KiB"),
        ("loops/a.yaml", HUGE, "limit of 128 KiB"),
        ("sensors/a.sh", "yes", "printed too much"),
        ("sensors/a.sh", "yes >&2", "printed too much"),
        ("sensors/a.sh", "yes [ | head -4000", "did not print one JSON value"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_policy_file(loop, name, text, refusal):
    loop.write("loops/a.json", '{"repo": "app"}')
    write(loop, name, text)
    assert refusal in said(loop, "tick")


@pytest.mark.parametrize(
    ("step", "refusal"),
    [
        ("yes", "printed too much"),
        ("yes | tr -d '\\n'", "printed too much"),
        ("dd if=/dev/zero of=.decision.json bs=1 count=1 seek=8G", "limit of 256 KiB"),
        (says('{"a":' * 40_000 + "1" + "}" * 40_000), "nested more than 64"),
        (says({"action": "write_goal", "id": "a", "body": "x" * 32_001}), "at most 32000 characters"),
        (says({"action": "write_goal", "id": "a" * 151, "body": "x"}), "longer than 150 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_a_runners_answer(loop, step, refusal):
    loop.always(step)
    assert refusal in said(loop, "tick")


@pytest.mark.parametrize(
    ("command", "text", "refusal"),
    [
        ("snapshot verify", HUGE, "limit of 1024 KiB"),
        ("snapshot hash", "- a\n" * 200_000, "40,000 lines"),
        ("snapshot hash", "---\n# [Snapshot Metadata]\n---\n" + "> - " * 200_000, "nested deeper"),
        (
            "snapshot hash",
            "---\n# [Snapshot Metadata]\n---\n" + "".join("`" * n + " " for n in range(1_400)),
            "text before",
        ),
        ("snapshot key trust", HUGE, "limit of 16 KiB"),
        ("replay --playbook", HUGE, "limit of 1024 KiB"),
        ("loop validate", HUGE, "limit of 128 KiB"),
        ("loop validate", LAUGHS, "aliases are not allowed"),
        ("loop validate", json.dumps(spec(["true"] * 51)), "at most 50"),
        ("loop validate", json.dumps(spec(["$(" * 15_000])), "bash cannot parse it"),
        ("loop validate", json.dumps(spec(["x" * 32_001])), "at most 32000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_is_named_on_the_command_line(loop, command, text, refusal):
    assert refusal in said(loop, *command.split(), write(loop, "given", text))


@pytest.mark.slow
def test_a_plan(loop):
    args = ("loop", "derive", str(loop.folder / "TASK-0042"), "--maker", "a", "--checker", "b")
    package(loop.folder, "x" * 300_000)
    assert "limit of 256 KiB" in said(loop, *args)
    package(loop.folder, "[" * 100_000 + "\n" + "> " * 50_000)
    assert "exactly one heading" in said(loop, *args)


def test_text_on_standard_input(loop):
    assert "longer than 32,000" in said(loop, "goal", "write", "a", stdin="日本" * 5_000_000)


def test_a_journal_or_ledger_with_one_endless_line(loop):
    write(loop, "journal.md", HUGE)
    loop.write("cost.jsonl", "[" * 50_000_000)
    assert len(said(loop, "journal")) < 10_000_000
    assert "cannot be read" in said(loop, "cost")
    assert "acted" in said(loop, "tick")
