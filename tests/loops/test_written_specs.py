"""Specs as people write and publish them: each is read as it was meant, or refused with the cause."""

import json
import os
import re
import shlex

import pytest

from looop.loops.adding import candidate
from looop.loops.catalog import Catalog
from looop.loops.validation import read_spec, validate_spec
from looop.model.errors import BadInput
from looop.model.requests import LoopRequest
from looop.repos.globs import out_of_scope
from looop.store import seed
from looop.store.settings import read_settings
from looop.store.yaml import parse_yaml
from tests.support.specs import CHECK, Runs, spec

STARTER = seed.text_of("loops/fix-failing-test.yaml")
PUBLISHED = f"# A run\n\nSome words.\n\n```yaml\n{STARTER}```\n\n## Second thoughts\n\n"
BINDING = '{"repo": "app"}'


def report(text, source="spec.yaml"):
    return validate_spec(text, source, os.environ)


def with_command(typed):
    return report(STARTER.replace("make test", typed.replace("\n", "\n" + " " * 10)))


def final(cmd, info="yaml"):
    return f"```{info}\nverification_final:\n  deterministic:\n    - cmd: {cmd}\n```\n\n"


def commands(found):
    return [each.cmd for each in found.require().verification.deterministic]


def add(loop, source, *, replace=False):
    bound = {"repo": "app", "checker": "scripted"}
    found = candidate(loop.profile, read_settings(loop.profile), source, bound, False)
    loop.request(found.request(replace=replace))
    return found.remarks


class TestCommands:
    @pytest.mark.parametrize(
        ("typed", "cause"),
        [
            ("! grep -q TODO f", "'!' as a tag; quote it"),
            ("!grep -q TODO f", "'!grep' as a tag"),
            ("! [ -f x ]", "as a tag"),
            ("!!str make", "'!!str' as a tag"),
            ("&first make", "anchors and aliases"),
            ("*.sh", "anchors and aliases"),
            ("& make", "quote it"),
            ("true", "does not read true as text"),
            ("[ -f x ]", "as a list"),
            ("[ -f x ] && make", "quote it"),
            ("{ make; }", "as keys and values"),
            ('"$PYTHON" -m pytest', "quote it"),
            ("grep -q 'a: b' f", "quote it"),
            ("grep -q #include f", "cuts the command"),
            ("grep -q 'a # b' f", "cuts the command"),
            ("grep -q a\\ # f", "cuts the command"),
            ("make lint\nmake test", "joins these lines"),
            ("'make lint\nmake test'", "joins these lines"),
            (">\nmake lint\nmake test", "joins these lines"),
            (">-\nmake \\\n--all", "joins these lines"),
            (">\nmake # first &&\nmake test", "joins these lines"),
            ("\"grep -q '\\bword' f\"", "turns \\b into"),
            ("\"sed 's/a\\/b//' f\"", "turns \\/ into"),
            ("\"grep -q 'a\\.b' f\"", "quote it"),
        ],
    )
    def test_one_that_yaml_would_change_is_refused_at_its_line(self, typed, cause):
        [error] = with_command(typed).errors
        assert cause in error.message
        assert "cmd:" in STARTER.split("\n")[error.line - 1]

    @pytest.mark.parametrize(
        ("typed", "cmd"),
        [
            ("'! grep -q TODO f'", "! grep -q TODO f"),
            ("'true'", "true"),
            ("make test  # all of them", "make test"),
            ("test ${#A} -gt 0", "test ${#A} -gt 0"),
            ("|\n! grep ' #' f\n[ -f x ]", "! grep ' #' f\n[ -f x ]\n"),
            (">-\nmake lint &&\npytest\n--quiet", "make lint && pytest --quiet"),
            ('"grep \\"a\\\\.b\\" f"', 'grep "a\\.b" f'),
        ],
    )
    def test_any_other_is_kept(self, typed, cmd):
        assert commands(with_command(typed)) == [cmd]

    def test_an_escaped_line_break_inside_the_shells_quotes_is_pointed_out(self):
        [warning] = with_command("\"grep -q 'a\\nb' f\"").warnings
        assert "real line break" in warning.message

    def test_a_tag_or_an_anchor_is_refused_under_any_key(self):
        with pytest.raises(BadInput, match=r"f:2: .* as a tag"):
            parse_yaml("a: 1\nwhen: !signal.ok\n", "f")
        with pytest.raises(BadInput, match=r"f:1: .*'&usual' is one; write the value out"):
            parse_yaml("a: &usual {b: 1}\nc: *usual\n", "f")


class TestMarkdown:
    @pytest.mark.parametrize(
        ("rest", "expected"),
        [
            ("", "make test"),
            ("```yaml\nsome: [other, file\n```\n", "make test"),
            (final("make all"), "make all"),
            (final("make all", "YML"), "make all"),
            (final("make all", ""), "make all"),
            (final("make one") + final("make two"), "make two"),
            (final("make one") + final("make two").replace("_final", "_final_v2"), "make two"),
            ("1. At last:\n\n" + re.sub("(?m)^(?=.)", "   ", final("make all")), "make all"),
            (re.sub("(?m)^", "> ", final("make all")), "make all"),
            ("```yaml\ndeterministic_final: [{cmd: make all}]\n```", "make all"),
        ],
    )
    def test_the_last_final_checks_are_the_checks(self, rest, expected):
        found = report(PUBLISHED + rest, "run.md")
        assert commands(found) == [expected]
        assert found.spec.verification.review == report(STARTER).spec.verification.review

    def test_another_final_field_replaces_that_field_and_it_is_said(self):
        found = report(PUBLISHED + "```yaml\nexternal_sources_final: [related_issue]\n```\n", "run.md")
        assert found.spec.context.external_sources == ["related_issue"]
        assert [each.message for each in found.warnings] == ["this is used in place of loop.context.external_sources"]

    @pytest.mark.parametrize(
        ("rest", "cause", "line"),
        [
            (final("! grep x f"), "as a tag", "- cmd: ! grep x f"),
            (final("true"), "as text", "- cmd: true"),
            (final("echo $("), "bash cannot parse", "- cmd: echo $("),
            (final("make", "text"), "would not be read", "verification_final:"),
            ("<details>\n" + final("make"), "would not be read", "verification_final:"),
            (final("make").replace("_final", "-final"), "would not be read", "verification-final:"),
            (final("make").replace("_final", ""), "unclear whether", "verification:"),
            (final("make").replace("_final", "_v2"), "unclear whether", "verification_v2:"),
            (final("make").replace("verification", "checks"), "unknown key", "checks_final:"),
            ("```yaml\nverification_final: {}\n```", "unknown key", "verification_final: {}"),
            (final("make").replace("_final", "_final_really"), "unknown key", "verification_final_really:"),
            ("```yaml\nloop: {}\n```", "a second", "loop: {}"),
        ],
    )
    def test_a_later_block_that_is_unclear_is_refused_at_its_line(self, rest, cause, line):
        [error] = report(PUBLISHED + rest, "run.md").errors
        assert cause in error.message
        assert (PUBLISHED + rest).split("\n")[error.line - 1].strip() == line

    def test_a_file_that_is_not_what_its_name_says(self):
        assert "no ```yaml block" in report("# Notes\n", "run.md").errors[0].message
        assert "end the file's name with .md" in report(PUBLISHED, "run.yaml").errors[0].message

    @pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
    def test_only_utf_8_is_read(self, tmp_path, encoding):
        (path := tmp_path / "run.md").write_bytes(f"{PUBLISHED}café".encode(encoding))
        with pytest.raises(BadInput, match="not UTF-8"):
            read_spec(path)

    @pytest.mark.usefixtures("sandboxed")
    def test_a_run_runs_the_final_checks_and_not_the_first(self, loop):
        runs, first = Runs(loop), json.dumps(spec(["grep -q never src/app.txt"]), indent=1)
        text = f"\ufeff# Run\n\n```yaml\n{first}\n```\n\n".replace('{\n "loop"', "loop").replace("\n}\n", "\n")
        add(loop, loop.write("run.md", (text + final(CHECK)).replace("\n", "\r\n")))
        runs.name = "mend"
        runs.start()
        run = runs.finish()
        assert (run.state, [each.cmd for each in run.round.checks]) == ("AUTO_APPROVED", [CHECK])


class TestScopeAndTrigger:
    def test_a_plain_name_may_be_a_folder(self):
        paths = ["docs/a/b.md", "docs", "pkg/x/src/a", "docs2/a", "src/a/b"]
        assert out_of_scope(paths, ["docs", "pkg/*/src", "src/*"]) == ["docs2/a", "src/a/b"]

    @pytest.mark.parametrize(("glob", "cause"), [("!src/keys/**", "excludes nothing"), ("*.{js,ts}", "braces")])
    def test_a_glob_that_would_not_do_what_it_seems_to_is_refused(self, glob, cause):
        [error] = report(json.dumps(spec(scope={"allowed_paths": ["src/**", glob]}))).errors
        assert (error.field, cause in error.message) == ("loop.scope.allowed_paths[1]", True)

    def test_a_remark_beside_a_path_is_pointed_out(self):
        [warning] = report(json.dumps(spec(scope={"allowed_paths": ["a.md (new)"]}))).warnings
        assert "taken for one path" in warning.message

    def test_add_warns_of_a_scope_that_matches_no_file(self, loop):
        assert "matches no file" in Runs(loop).add(spec(scope={"allowed_paths": ["lib/**"]}))[0]

    @pytest.mark.parametrize(
        "trigger",
        [{"type": "scheduled"}, {"type": "scheduled", "detail": "daily at 6"}, {"type": "pr_opened", "detail": "mine"}],
    )
    def test_validate_and_add_refuse_a_trigger_in_the_same_words(self, loop, trigger):
        Runs(loop)
        path = str(loop.write("spec.yaml", json.dumps(spec(trigger=trigger))))
        said = loop.cli("loop", "validate", path, code=1).stderr
        assert "loop.trigger.detail" in said
        with pytest.raises(BadInput) as refusal:
            add(loop, loop.root / "spec.yaml")
        assert str(refusal.value) in said

    @pytest.mark.parametrize("name", ["fix-doc-links", "fix-failing-test"])
    def test_a_starter_names_no_document(self, name):
        text = seed.text_of(f"loops/{name}.yaml")
        assert (re.findall(r"[\w-]+\.md", text), report(text).errors) == ([], [])


class TestTheFolder:
    @pytest.mark.parametrize(("suffix", "text"), [(".yml", STARTER), (".md", PUBLISHED)], ids=["yml", "md"])
    def test_a_spec_that_is_dropped_in_is_named_until_it_is_added_and_then_read_in_place(self, loop, suffix, text):
        Runs(loop)
        path, catalog = loop.write(f"loops/fix-failing-test{suffix}", text), Catalog(loop.profile)
        assert (
            f"`looop loop add {shlex.quote(str(path))} --repo NAME`" in catalog.refresh().problems["fix-failing-test"]
        )
        add(loop, path)
        assert (list(catalog.refresh().loops), catalog.problems, path.read_text()) == (["fix-failing-test"], {}, text)
        loop.request(LoopRequest("remove", "fix-failing-test"))
        assert list(loop.profile.loops.iterdir()) == []

    def test_two_specs_of_one_name_are_a_problem_which_replacing_ends(self, loop):
        Runs(loop)
        for name, text in {"yaml": STARTER, "md": PUBLISHED, "json": BINDING}.items():
            loop.write(f"loops/fix-failing-test.{name}", text)
        assert "remove one" in Catalog(loop.profile).refresh().problems["fix-failing-test"]
        add(loop, loop.write("new.yaml", STARTER.replace("make test", "make all")), replace=True)
        assert (
            Catalog(loop.profile).refresh().require("fix-failing-test").spec.verification.deterministic[0].cmd
            == "make all"
        )

    def test_any_other_file_is_litter_or_a_problem(self, loop):
        litter = [
            ".l.yaml",
            "l.yaml~",
            "l.yaml.old",
            "l.yaml.disabled",
            "l.bak",
            "Thumbs.db",
            "desktop.ini",
            "README.md",
        ]
        for name in (*litter, "l.txt", "l.YAML", "l", "team/l.yaml"):
            loop.write(f"loops/{name}", STARTER)
        problems = Catalog(loop.profile).refresh().problems
        assert sorted(problems) == ["l", "l.YAML", "l.txt", "team"]
        assert all("is not read; name a spec" in why for why in problems.values())
