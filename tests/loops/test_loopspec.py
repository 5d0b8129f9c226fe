"""The spec, its derivation, the arbiter, the breakers and the quotation rule: all that needs no run."""

import json
import os
from dataclasses import replace

import pytest
from ruamel.yaml import YAML

from looop.loops.arbiter import Facts, arbitrate
from looop.loops.breakers import Breakers, Ruled
from looop.loops.commands import silent_passes, split_checks
from looop.loops.derivation import derive
from looop.loops.memory import refusal
from looop.loops.packages import read_package
from looop.loops.triggers import labels_of
from looop.loops.validation import validate_spec
from looop.model.errors import BadInput
from looop.model.loopspec import Trigger
from looop.model.quarantine import Material
from looop.repos.globs import HUMAN_OWNED, human_owned, matching
from looop.store import seed
from tests.support.specs import PLAN, package, spec


def report(given):
    return validate_spec(given if isinstance(given, str) else json.dumps(given, indent=1), "spec.yaml", os.environ)


class TestValidation:
    def test_every_error_comes_at_once_with_its_field_and_line(self, loop):
        text = seed.text_of("loops/fix-failing-test.yaml")
        edits = {
            "name: fix-failing-test": "name: Fix It",
            "    exclude: []\n": "",
            "make test": 'test "$(x',
            "review:": "reviews:",
        }
        for old, new in (
            edits | {"expect_exit: 0": "expect_exit: true", "checker: reviewer": "checker: ' FIXER'"}
        ).items():
            text = text.replace(old, new)
        result = loop.json("loop", "validate", str(loop.write("spec.yaml", text)), code=1)
        found = {
            each["field"]: text.split("\n")[each["line"] - 1].split(":")[0].strip(" -") for each in result["errors"]
        }
        assert found == {
            "loop.name": "name",
            "loop.context.exclude": "context",
            "loop.actors": "actors",
            "loop.verification.deterministic[0].cmd": "cmd",
            "loop.verification.deterministic[0].expect_exit": "expect_exit",
            "loop.verification.review": "verification",
            "loop.verification.reviews": "reviews",
        }

    @pytest.mark.parametrize(
        ("sections", "field"),
        [
            ({"trigger": {"type": "hourly"}}, "trigger.type"),
            ({"goal": {"description": "  "}}, "goal.description"),
            ({"context": {"include": []}}, "context.include"),
            ({"context": {"external_sources": None}}, "context.external_sources"),
            ({"scope": None}, "scope.allowed_paths"),
            *(
                ({"scope": {"allowed_paths": [bad]}}, "scope.allowed_paths[0]")
                for bad in ("/a", "a/../b", "a//b", "a\\b", "a/")
            ),
            ({"verification": {"deterministic": ["make test"]}}, "verification.deterministic[0]"),
            ({"stopping_rule": {"terminal_state_ref": "mine.md"}}, "stopping_rule.terminal_state_ref"),
            (
                {"stopping_rule": {"round_limit_ref": "execution-runbook.md §2-(7) 上限5"}},
                "stopping_rule.round_limit_ref",
            ),
            ({"memory": {"write": []}}, "memory.write"),
            ({"escalation": {"touches_ho": "never"}}, "escalation.touches_ho"),
            ({"escalation": {"budget_ref": "arbiter-policy.md §70"}}, "escalation.budget_ref"),
            ({"cost_cap": 3}, "cost_cap"),
        ],
    )
    def test_a_bad_field_is_named(self, sections, field):
        assert [each.field for each in report(spec(**sections)).errors] == [f"loop.{field}"]

    @pytest.mark.parametrize(
        "text", ["", "[]", "loop: 3", "loop:\n  name: a\n  name: b\n", "a: &x 1\nloop: *x\n", "\tloop"]
    )
    def test_what_is_no_spec_is_handed_back(self, text):
        assert report(text).errors
        assert report(text).spec is None

    def test_free_text_may_follow_a_reference_and_nothing_is_run(self, tmp_path):
        rule = {"round_limit_ref": "execution-runbook.md §2-(7) の表（上限3）"}  # noqa: RUF001
        assert report(spec([f"touch {tmp_path}/ran $(touch {tmp_path}/ran)"], stopping_rule=rule)).spec
        assert not (tmp_path / "ran").exists()

    @pytest.mark.parametrize(
        ("cmd", "warning"),
        [
            ("grep -cF x file", "bare `grep -c`"),
            ('test "$(./links docs | grep -c BAD)" -eq 0', "if `./links` fails"),
            ("[ `git diff | wc -l` -le 1 ]", "if `git` fails"),
            ("sort a | diff - /dev/stdin <<< b", "here-string"),
            ("make test || true", "cannot fail"),
            ("! grep -q \u201cTODO\u201d f", "curly quote"),
            ("grep -q '\u201c' f", None),
            ('./links docs > out && test "$(./links docs | grep -c BAD)" -eq 0', None),
            ('test "$(grep -c x file)" -eq 2', None),
            ("echo 'a | wc -l <<<' 2>&1 | grep -q '<<<'", None),
            ("grep -q x <<< y", None),
        ],
    )
    def test_silent_passes(self, cmd, warning):
        assert [warning in each for each in silent_passes(cmd)] == ([True] if warning else [])

    def test_new_writes_a_valid_spec_once_and_the_schema_fits_it(self, loop, monkeypatch):
        monkeypatch.chdir(loop.folder)
        loop.cli("loop", "new", "my-loop", "--like", "fix-doc-links")
        made = report((loop.folder / "my-loop.yaml").read_text())
        assert (made.spec.name, made.warnings) == ("my-loop", [])
        assert "already there" in loop.cli("loop", "new", "my-loop", code=1).stderr
        assert json.loads(loop.cli("loop", "schema").stdout)["$defs"]["Spec"]["required"] == list(spec()["loop"])

    @pytest.mark.parametrize("detail", ["labels: a, B c", "labels: a and b c", "label:a かつ b c"])
    def test_labels(self, detail):
        assert labels_of(Trigger(type="pr_opened", detail=detail)) == {"a", "b c"}


class TestDerivation:
    def derived(self, tmp_path, *args, **texts):
        return derive(read_package(package(tmp_path, *args, **texts)), "m", "c", os.environ)

    def test_it_takes_only_what_the_plan_says_in_the_right_places(self, tmp_path):
        found = YAML(typ="safe").load(self.derived(tmp_path))["loop"]
        assert found["name"] == "plan-first-task-0042"
        assert found["goal"]["description"] == "Mend the app.\n\n### In detail\n\n```\n## Goal\n```"
        assert found["scope"]["allowed_paths"] == ["src/app.txt", "README.md", "docs/**"]
        assert [each["cmd"] for each in found["verification"]["deterministic"]] == [
            "grep -q fixed src/app.txt",
            'test "a && b" != ""',
        ]

    def test_the_same_bytes_come_each_time_and_however_the_plan_was_saved(self, loop):
        args = ("loop", "derive", str(package(loop.folder)), "--maker", "m", "--checker", "c")
        outputs = {loop.cli(*args, PYTHONHASHSEED="1").stdout, loop.cli(*args, PYTHONHASHSEED="2", LC_ALL="C").stdout}
        assert outputs == {self.derived(loop.folder, "\ufeff" + PLAN.replace("\n", "\r\n"))}
        assert not loop.cli(*args[:-1], "M", code=1).stdout

    @pytest.mark.parametrize(
        ("texts", "cause"),
        [
            ({"name": "TASK-42"}, "four digits"),
            ({"todo": " \n"}, "todo.md: is empty"),
            ({"todo": b"caf\xe9"}, "not UTF-8"),
            ({"review_self": "All good"}, "exactly one line"),
            ({"review_self": "C1-VERDICT: PASS MARKERC1-VERDICT: PASS MARKER"}, "exactly one line"),
            ({"review_self": "C1-VERDICT:  PASS MARKER"}, "exactly one line"),
            ({"review_self": "C1-VERDICT: pass MARKER"}, "verdict is pass"),
            ({"review_external": f"C2-VERDICT: approve plan=sha256:{'0' * 64}"}, "stale"),
            ({"plan": PLAN.replace("## Goal\n\nMend", "## Goals\n\nMend")}, "'## Goal', and has 0"),
            ({"plan": PLAN + "\n## Goal\n\nAnother\n"}, "'## Goal', and has 2"),
            ({"plan": PLAN.replace("Do not go near `secrets/key`.", "## Elsewhere")}, "no table row or list item"),
            ({"plan": PLAN.replace("`README.md`", "`../README.md`")}, "allowed_paths"),
            ({"plan": PLAN + "\nVerification Automation: `true`\n"}, "exactly one label"),
            ({"plan": PLAN.replace("Automation: `grep", "Automation: run `grep")}, "one command in backticks"),
            ({"plan": PLAN[: PLAN.index("`grep")] + "`&&`"}, "one command in backticks"),
        ],
    )
    def test_it_fails_closed(self, tmp_path, texts, cause):
        with pytest.raises(BadInput, match=cause):
            self.derived(tmp_path, **texts)

    @pytest.mark.parametrize(
        "cmd",
        ["cd x && make", "A=1 && b", "a && b || c", "(a && b)", "echo $(a && b)", 'gen && test "$(gen | wc -l)" -eq 0'],
    )
    def test_a_line_whose_pieces_need_each_other_stays_whole(self, cmd):
        assert split_checks(cmd) == [cmd]

    def test_other_lines_are_split(self):
        assert split_checks("a 2>&1 | b && && c '&&'") == ["a 2>&1 | b", "c '&&'"]


@pytest.mark.parametrize(
    ("glob", "path", "matches"),
    [
        ("a.md", "sub/a.md", False),
        ("a.md", "A.md", False),
        ("*", ".hidden", True),
        ("d/*", "d/e/f", False),
        ("d/?", "d/e", True),
        ("d/**", "d", False),
        ("d/**", "d/.e/f", True),
        ("**/x", "x", True),
        ("d/**/x", "d/x", True),
        ("d/a**", "d/a/b", False),
        ("[ab]", "a", False),
        ("p/[id]/{a,b}", "p/[id]/{a,b}", True),
        ("!a", "b", False),
        ("cafe\u0301/*", "café/a", True),
    ],
)
def test_globs(glob, path, matches):
    assert bool(matching([path], [glob])) == matches


def test_the_default_human_owned_paths_hold_in_any_case_and_folder():
    paths = [
        ".github/workflows/a.yml",
        "sub/agents.MD",
        "CLAUDE.md",
        ".claude/settings.json",
        "docs/CODEOWNERS",
        "x/approvals/1.json",
    ]
    assert human_owned([*paths, "docs/a.md", ".github/ISSUE_TEMPLATE/a.md"], HUMAN_OWNED) == paths


LITE = dict.fromkeys(("size_ok", "no_new_design", "follows_pattern", "reversible"), True)
CLEAR = Facts(["ci/**"], ["src/a"], ["src/**", "ci/**"], LITE, {"A": "approve", "B": "approve"}, None, "PASS", "pass")
YES, NO = "approve", "reject"


def votes(*verdicts, category="logic"):
    return {"verdicts": dict(zip("ABCD", verdicts, strict=False)), "reject_category": category}


# Each row with the facts that make it hold, in order of priority.
TABLE = [
    ("0", "HUMAN_ESCALATED", {"human_owned": []}),
    ("1", "HUMAN_ESCALATED", {"changed_files": ["./CI/run"]}),
    ("1.5", "HUMAN_ESCALATED", {"changed_files": ["src/a", "Src/b"]}),
    ("1.6", "HUMAN_ESCALATED", {"production": True, "plan_package": "absent"}),
    ("1.65", "BLOCKED", {"plan_package": "reviewer_mismatch"}),
    ("undecidable", "HUMAN_ESCALATED", {"undecidable": ["a symlink"]}),
    ("no-progress", "HUMAN_ESCALATED", {"changed_files": []}),
    ("1.7", "HUMAN_ESCALATED", {"gate_c1": "pass"}),
    ("1.7", "HUMAN_ESCALATED", {"gate_breakdown": None}),
    ("1.9", "HUMAN_ESCALATED", {"changed_files": ["src/a", "src/b", "src/c"], "lite": LITE}),
    ("1.95", "HUMAN_ESCALATED", {"round": 2, "round_cap": 1}),
    ("round-limit", "HUMAN_ESCALATED", {"round": 4}),
    ("2", "HUMAN_ESCALATED", {"lite": LITE | {"reversible": "true"}}),
    ("3", "HUMAN_ESCALATED", {"change_class": "merge"}),
    ("undecidable", "HUMAN_ESCALATED", votes(YES)),
    ("4", "BLOCKED", votes(NO, YES)),
    ("5a", "HUMAN_ESCALATED", votes(YES, NO, YES, YES, category="made up")),
    ("5a", "HUMAN_ESCALATED", votes(YES, NO, YES, YES, category="migration")),
    ("5b", "HUMAN_ESCALATED", votes(YES, NO, NO, YES)),
    ("5b", "HUMAN_ESCALATED", votes(YES, NO)),
    ("5c", "BLOCKED", votes(YES, NO, NO, NO, category="naming")),
    ("CB-1", "HUMAN_ESCALATED", {"breaker": "policy_suspended"}),
    ("CB-2", "HUMAN_ESCALATED", {"breaker": "policy_expired"}),
    ("CB-3", "HUMAN_ESCALATED", {"breaker": "circuit_open"}),
    ("5d", "AUTO_APPROVED", votes(YES, NO, YES, YES)),
    ("6", "AUTO_APPROVED", {"round": 3, "round_cap": 3, "changed_files": ["src/a", "src/b"]}),
]


@pytest.mark.parametrize("index", range(len(TABLE)))
def test_each_row_of_the_arbiter_rules_alone_and_over_every_later_one(index):
    rule, state, facts = TABLE[index]
    for *_, later in TABLE[index : -1 if index < len(TABLE) - 1 else None]:
        ruling = arbitrate(replace(CLEAR, **later | facts))[0]
        assert (ruling.rule, ruling.state) == (rule, state), later


@pytest.mark.parametrize("facts", [{"changed_files": ["src/../ci/x"]}, {"allowed_paths": []}, votes("maybe", YES)])
def test_the_arbiter_refuses_facts_that_it_cannot_rule_on(facts):
    with pytest.raises(BadInput):
        arbitrate(replace(CLEAR, **facts))


class TestBreakers:
    def holding(self, *records, version="v1"):
        return Breakers.of(records).holding("a", version)

    def judged(self, run, *, rejected=True):
        approved = Ruled(0, "AUTO_APPROVED", "a", "", run, "v1")
        return [approved, replace(approved, event="rejected"), Ruled(0, "reset", "a", "")] if rejected else [approved]

    def test_a_rejected_approval_suspends_the_loop_until_a_reset_whatever_its_version(self):
        approved, rejected, reset = self.judged("1")
        assert self.holding(approved, rejected, version="v2") == "policy_suspended"
        assert self.holding(approved, rejected, reset) == "none"
        assert self.holding(replace(approved, event="HUMAN_ESCALATED"), rejected) == "none"

    def test_three_in_a_row_expire_the_version_and_no_reset_helps(self):
        three = [*self.judged("1"), *self.judged("2"), *self.judged("3"), Ruled(0, "reset", "", "")]
        assert (self.holding(*three), self.holding(*three, version="v2")) == ("policy_expired", "none")
        assert self.holding(*three[:3], *self.judged("kept", rejected=False), *three[3:]) == "none"

    def test_a_sixth_escalation_in_a_day_opens_the_circuit_until_a_reset(self):
        def escalations(*hours):
            return [Ruled(hour * 3_600, "HUMAN_ESCALATED", "b", "", counts=True) for hour in hours]

        assert self.holding(*escalations(0, 1, 2, 3, 4, 24.5)) == "none"
        assert self.holding(*escalations(0, 1, 2, 3, 4), replace(*escalations(5), counts=False)) == "none"
        assert self.holding(*escalations(0, 1, 2, 3, 4, 23, 500)) == "circuit_open"
        assert self.holding(*escalations(0, 1, 2, 3, 4, 5), Ruled(0, "reset", "", ""), *escalations(6)) == "none"


BODY = "The export button throws away every row after the first thousand, and nobody is told about it."
ISSUE = Material(
    "issue:7", "Sanitized", f"title: エクスポートすると千行目より後ろの行がすべて消えてしまう\nbody: {BODY}", ""
)


@pytest.mark.parametrize(
    ("entry", "refused"),
    [
        (f"Remember: {BODY}", "copies"),
        ("the EXPORT button discards every row after the first thousand and nobody is told", "copies"),
        ("エクスポートすると千行目より後ろの行がすべて消えてしまう", "copies"),
        (f"> {BODY}", "copies"),
        (f"> [issue:7, line 1] {BODY}", "not at that place"),
        (f"> [issue:8, line 2] {BODY}", "not at that place"),
        (f"Still open.\n> [issue:7, lines 1-2] {BODY}", ""),
        ("Large exports were silently cut short; the export button now pages.", ""),
    ],
)
def test_outside_text_enters_memory_only_as_a_true_quotation(entry, refused):
    why = refusal(entry, [ISSUE])
    assert refused in why if refused else not why
