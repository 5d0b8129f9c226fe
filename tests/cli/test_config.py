"""`looop config`, and `looop.json` as people write it."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from looop.store import commented_json
from looop.store.settings import read_settings

COMMENTED = """\
// Mine.
{
    "max_daily_usd": 1, // a dollar
    /* Who decides. */
    "runners": {"fast": {"kind": "claude"}},
    "allow_commands": [
        "df *", // disks
        "curl http://127.0.0.1/*",
    ],
    "interval": "5m" // slowly
}
"""


class TestReading:
    def test_comments_and_trailing_commas(self, loop):
        loop.write("looop.json", COMMENTED)
        found = loop.json("config", "get")
        assert (found["max_daily_usd"], found["allow_commands"]) == (1, ["df *", "curl http://127.0.0.1/*"])
        assert loop.cli("config", "get", "runners.fast.kind").stdout == "claude\n"
        assert loop.cli("config", "get", "max_workers").stdout == "3\n"
        assert re.search(r"(?m)^sandbox.hosts +\[\]$", loop.cli("config").stdout)
        assert "did you mean 'max_workers'" in loop.cli("config", "get", "max_worker", code=2).stderr

    @pytest.mark.parametrize(
        ("text", "cause"),
        [
            ('{"max_workers": 1, // x\n"max_workers": 2}', "line 2: the key 'max_workers' appears twice"),
            ('{"max_workers": 1,\nmax_workers: 2}', "line 2: the key 'max_workers' appears twice"),
            ('{\n"max_daily_usd": NaN}', "line 2: NaN is not a finite"),
            ('{\n"max_daily_usd": 1e999}', "line 2: 1e999 is not a finite"),
            ('{\n"interval": 5m}', "line 2: 5m is not a finite number; text needs quotes"),
            ('{"interval": 1\n"max_workers": 2}', "line 2: a comma"),
            ('{"interval": 1,\n,}', "line 2: there is a comma too many"),
            ("{\n# mine\n}", "line 2: a comment begins with //"),
            ('{\n"runner": \u201cnone\u201d}', "line 2: a curly quote"),
            ('{\n"notify": "grep \\d"}', "line 2: a backslash"),
            ('{\n"notify": "C:\\users"}', "line 2: a backslash"),
            ("{}\n}", "line 2: there is more after the end"),
            ('{"interval": 1', "never closed"),
            ("// nothing\n", "the file is empty"),
        ],
    )
    def test_a_slip_is_named_with_its_line(self, loop, text, cause):
        loop.write("looop.json", text)
        assert cause in loop.cli("tick", code=2).stderr

    @pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
    def test_another_encoding_is_refused(self, loop, encoding):
        loop.profile.settings.write_bytes("{} // café".encode(encoding))
        assert "not UTF-8" in loop.cli("tick", code=2).stderr

    @pytest.mark.parametrize("command", ["tick", "init", "config get", "config set max_workers 1", "config edit"])
    @pytest.mark.parametrize(
        "make",
        [lambda path: path.symlink_to("gone.json"), lambda path: path.symlink_to(path), lambda path: path.mkdir()],
        ids=["dangling", "circular", "folder"],
    )
    def test_what_cannot_be_read_never_means_the_defaults(self, loop, make, command):
        loop.profile.settings.unlink()
        make(loop.profile.settings)
        assert "looop.json" in loop.cli(*command.split(), code=2).stderr
        assert not (loop.root / "gone.json").exists()

    def test_nor_does_a_file_that_may_not_be_read(self, loop):
        loop.profile.settings.chmod(0)
        if os.access(loop.profile.settings, os.R_OK):
            pytest.skip("root reads every file")
        assert "Permission denied" in loop.cli("tick", code=2).stderr

    def test_status_loads_no_other_parser_for_plain_json(self, loop):
        def imports():
            command = [sys.executable, "-X", "importtime", "-m", "looop", "status"]
            return subprocess.run(command, env=loop.env, capture_output=True, text=True).stderr

        assert "pyjson5" not in imports()
        loop.write("looop.json", COMMENTED)
        assert "pyjson5" in imports()

    def test_the_schema_has_the_short_forms_and_may_be_named_in_the_file(self, loop):
        schema = loop.json("config", "schema")
        assert "string" in schema["properties"]["interval"]["type"]
        assert {"type": "string"} in schema["$defs"]["Repo"]["anyOf"]
        loop.cli("config", "set", "$schema", "./looop.schema.json")
        loop.cli("tick")


class TestSetting:
    @pytest.mark.parametrize(
        ("command", "before", "after"),
        [
            ("set max_daily_usd 2.5", ": 1,", ": 2.5,"),
            ("set runners.fast.model haiku", '"claude"}', '"claude", "model": "haiku"}'),
            ("set max_workers 1", '"5m" // slowly\n', '"5m", // slowly\n    "max_workers": 1\n'),
            ("set allow_commands --add ls", '/*",\n', '/*",\n        "ls",\n'),
            ("unset allow_commands 'curl http://127.0.0.1/*'", '        "curl http://127.0.0.1/*",\n', ""),
            ("unset interval", '],\n    "interval": "5m" //', "]\n    //"),
            ("unset runners", '    "runners": {"fast": {"kind": "claude"}},\n', ""),
        ],
    )
    def test_only_that_part_of_the_text_changes(self, loop, command, before, after):
        loop.write("looop.json", COMMENTED)
        loop.cli("config", *shlex.split(command))
        assert loop.read("looop.json") == COMMENTED.replace(before, after)

    def test_a_symlink_its_mode_its_bom_and_its_line_endings_stay(self, loop):
        saved = ("\ufeff" + COMMENTED.replace("\n", "\r\n")).encode()
        (real := loop.folder / "dotfile.json").write_bytes(saved)
        real.chmod(0o640)
        loop.profile.settings.unlink()
        loop.profile.settings.symlink_to(real)
        loop.cli("config", "set", "interval", "9m")
        assert (real.read_bytes(), real.stat().st_mode & 0o777) == (saved.replace(b"5m", b"9m"), 0o640)

    @pytest.mark.parametrize(
        ("command", "value"),
        [
            ("max_daily_usd null", None),
            ("require_signed_policy true", True),
            ("repos.my.app.verify true", "true"),
            ("repos.my.app.verify '[ -f x ] && make'", "[ -f x ] && make"),
            ("repos.my.app.env.PORT 8080", "8080"),
            ("runners.claude.model 4.10", "4.10"),
            ("runners.claude.args --add --verbose", ["--verbose"]),
            ("""runners.fast '{"kind": "pi"}'""", {"kind": "pi"}),
            ("notify.desktop false", False),
        ],
    )
    def test_a_value_is_json_or_text_as_its_key_needs(self, loop, command, value):
        loop.configure(repos={"my.app": "~/app"}, notify="echo")
        assert loop.json("config", "set", *shlex.split(command))["value"] == value
        settings = read_settings(loop.profile)
        assert (settings.repos["my.app"].path, settings.notify.command) == ("~/app", "echo")

    @pytest.mark.parametrize(
        ("command", "cause"),
        [
            ("set max_daily_usd -1", "greater than or equal to 0"),
            ("set max_daily_usd NaN", "valid number"),
            ("set max_dayly_usd 1", "did you mean 'max_daily_usd'"),
            ("set runner claud", "did you mean 'claude'"),
            ("set runner.model x", "no keys inside"),
            ("set sandbox.hosts example.test", "--add example.test"),
            ("""set notify '{"urls": ['""", "not valid JSON"),
            ("unset runners.scripted", "no runner 'scripted'"),
            ("unset max_dayly_usd", "did you mean"),
        ],
    )
    def test_what_is_invalid_is_not_written(self, loop, command, cause):
        before = loop.read("looop.json")
        assert cause in loop.cli("config", *shlex.split(command), code=2).stderr
        assert loop.read("looop.json") == before

    def test_several_faults_are_mended_one_by_one(self, loop):
        loop.configure(max_workers="many", intervall=5)
        loop.cli("config", "set", "max_workers", "lots", code=2)
        assert "still to mend: intervall" in loop.cli("config", "set", "max_workers", "2").stderr
        loop.cli("config", "unset", "intervall")
        assert loop.json("config", "get", "max_workers") == 2

    def test_changes_at_the_same_time_are_all_kept(self, loop):
        for child in [loop.start("config", "set", "allow_commands", "--add", name) for name in "abcd"]:
            child.wait()
        assert sorted(loop.json("config", "get", "allow_commands")) == list("abcd")

    def test_repo_add_and_remove_keep_comments(self, loop):
        loop.repo()
        path = next(iter(read_settings(loop.profile).repos.values())).path
        loop.write("looop.json", COMMENTED)
        loop.cli("repo", "add", path, "--name", "new", "--verify", "true")
        assert loop.json("config", "get", "repos.new.verify") == "true"
        loop.cli("repo", "remove", "new")
        loop.cli("config", "unset", "repos")
        assert loop.read("looop.json") == COMMENTED

    @pytest.mark.usefixtures("sandboxed")
    def test_a_worker_cannot(self, loop):
        loop.work('"$LOOOP_BIN" config set max_daily_usd 99; true')
        assert "a worker cannot change the settings" in loop.log()
        assert loop.json("config", "get", "max_daily_usd") == 10


VALUES = st.recursive(
    st.sampled_from([None, True, 1, 0.07, "", '//,"]\\', "é\U0001f600\u2028"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", "/*"]), inner),
    max_leaves=8,
)


@given(VALUES, VALUES, st.sampled_from([None, 0, 2]), st.sampled_from(["", " // c,\n", "/* ] */"]))
def test_any_document_can_be_changed_into_any_other(old, new, indent, comment):
    text = json.dumps({"k": old}, indent=indent, separators=(f"{comment},{comment}", f":{comment}"))
    changed = commented_json.changed(f"// first\n{text}// last", {"k": new})
    assert json.dumps(commented_json.parse(changed), sort_keys=True) == json.dumps({"k": new}, sort_keys=True)
    assert (changed[:8], changed[-7:]) == ("// first", "// last")


class TestEditing:
    def edit(self, loop, script, code=0):
        loop.env["VISUAL"] = f"sh {shlex.quote(str(loop.home_file('editor', script)))}"
        return loop.cli("config", "edit", code=code).stderr

    def replacing(self, old, new):
        return f'sed "s/{old}/{new}/" "$1" > "$1.new" && mv "$1.new" "$1"'

    def test_an_invalid_edit_is_kept_and_taken_up_again(self, loop):
        loop.write("looop.json", COMMENTED)
        assert "your edit is kept" in self.edit(loop, self.replacing("5m", "9 moons"), code=2)
        assert loop.read("looop.json") == COMMENTED
        assert "earlier edit" in self.edit(loop, self.replacing(" moons", "m"))
        assert loop.read("looop.json") == COMMENTED.replace("5m", "9m")

    def test_it_mends_a_syntax_error(self, loop):
        loop.write("looop.json", '{"max_workers" = 1}')
        assert "`looop config edit`" in loop.cli("config", "set", "max_workers", "2", code=2).stderr
        self.edit(loop, self.replacing("=", ":"))
        assert loop.json("config", "get", "max_workers") == 1

    def test_a_change_made_meanwhile_and_the_edit_both_survive(self, loop):
        loop.write("looop.json", COMMENTED)
        assert "meanwhile" in self.edit(loop, f"looop config set max_workers 7; {self.replacing('5m', '9m')}", code=1)
        assert "unsaved" in self.edit(loop, "true")
        assert (loop.json("config", "get", "max_workers"), "9m" in loop.read("replaced/unsaved-looop.json")) == (
            7,
            True,
        )

    def test_an_editor_that_fails_changes_nothing(self, loop):
        loop.write("looop.json", COMMENTED)
        self.edit(loop, f"{self.replacing('5m', '9m')}; exit 1", code=1)
        assert loop.read("looop.json") == COMMENTED


@pytest.mark.parametrize(
    ("settings", "command", "complaint"),
    [
        ({"max_daily_usd": 0}, "status", "lets it go on today"),
        ({"max_tick_usd": 0}, "status", "lets it go on today"),
        ({"max_decisions_per_hour": 0}, "status", "allows more"),
        ({"runner": "none"}, "init", "only rules.yaml decides"),
        ({}, "init --runner none", "its settings were kept"),
        ({}, "task add Work.", "cannot be a worker"),
        ({"worker_runner": "pi"}, "doctor", "unset worker_runner"),
        ({"sandbox": {"write": ["~/it's gone"]}}, "doctor", "sandbox.write"),
    ],
)
def test_the_command_that_a_message_names_can_be_pasted_and_mends_it(loop, settings, command, complaint):
    def said():
        done = loop.cli(*command.split(), code=None)
        return done.stdout + done.stderr

    loop.configure(**settings)
    [line, *_] = (line for line in said().splitlines() if complaint in line)
    [fix] = re.findall(r"`(looop config [^`]+)`", line)
    subprocess.run(["sh", "-c", fix], env=loop.env, check=True)
    assert complaint not in said()
