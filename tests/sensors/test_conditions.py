"""A slip in a rule never makes it fire, and never keeps it quiet."""

import pytest

TOUCH = {"action": "run_shell", "cmd": "touch fired"}
GREEN = {"state": "green", "ok": True, "count": 0, "items": [{"id": 1}, {"id": 2, "state": "done"}], "limit": 3}


def with_rule(loop, when, *later):
    loop.configure(runner="none")
    loop.signal("ci", GREEN)
    loop.rules({"name": "first", "sensor": "ci", "when": when, "do": TOUCH}, *later)


def fired(loop):
    loop.tick()
    return (loop.root / "fired").exists()


@pytest.mark.parametrize(
    ("when", "right"),
    [
        ("signal.ok == false", "write `false`"),
        ("signal.ok != True", "write `true`"),
        ("signal.x != None", "write `null`"),
        ("true", "write `true`"),
        ('signal.state != "green"', "write 'green'"),
        ('"green" != signal.state', "write 'green'"),
        ('state != "green"', "write 'green'"),
        ("signal.state != green", "write 'green'"),
        ('signal.ok && !contains(signal.state, "green")', "write 'green'"),
        ('signal.items[?state != "done"]', "write 'done'"),
        ("signal.count > 5", "backticks"),
        ("signal.state = 'red'", "=="),
        ("signal.ok and signal.count", "&&"),
        ("signal.state != \u2018green\u2019", "curly quotes"),
    ],
)
def test_a_value_that_would_be_taken_for_a_field_is_refused_with_its_right_spelling(loop, when, right):
    with_rule(loop, when)
    said = loop.cli("tick", code=2).stderr
    assert ("rules.yaml:1" in said, right in said, (loop.root / "fired").exists()) == (True, True, False), said


@pytest.mark.parametrize(
    ("when", "said"),
    [
        ("signal.stat != 'green'", "signal.stat is not in the reading"),
        ("signal.count != '0'", "is a number, 0, but is compared with text"),
        ("signal.ok == 'true'", "is a boolean"),
        ("!(signal.ok == `1`)", "is a boolean"),
    ],
)
def test_a_comparison_that_cannot_mean_what_it_says_fires_neither_that_rule_nor_the_next(loop, when, said):
    with_rule(loop, when, {"name": "otherwise", "sensor": "ci", "do": TOUCH})
    assert (fired(loop), said in loop.troubles) == (False, True), loop.troubles


@pytest.mark.parametrize(
    ("when", "fires"),
    [
        ("signal.state != 'green'", False),
        ("signal.ok == `true`", True),
        ("signal.count < signal.limit", True),
        ("signal.other && signal.other != 'x'", False),
        ("signal.other == 'x'", False),
        ("signal.other != `null`", False),
        ("signal.items[?state != 'done']", True),
        ("signal.\"state\" == 'green'", True),
        ("contains(['green', 'blue'], signal.state)", True),
    ],
)
def test_what_is_rightly_written_works(loop, when, fires):
    with_rule(loop, when)
    assert (fired(loop), loop.troubles) == (fires, "")


@pytest.mark.parametrize(
    ("when", "fires"), [("!signal.ok", False), ("signal.state != 'green'", False), ("signal.error", True)]
)
def test_a_failed_sensor_matches_only_a_rule_that_asks_about_that(loop, when, fires):
    with_rule(loop, when)
    loop.sensor("ci", "exit 3")
    assert fired(loop) is fires


@pytest.mark.parametrize(
    ("script", "when"),
    [
        ("echo red", "signal == 'red'"),
        ("printf '\\033[31m[ERROR] red\\033[0m\\r\\n'", "signal == '[ERROR] red'"),
        ("echo 1; echo 2", 'signal == `"1\\n2"`'),
        ("echo 95", "signal > `90`"),
        ("echo 95", "@ > `90`"),
        ("""echo '{"used": 95, "most": 90}'""", "used > most && signal.used == `95`"),
    ],
)
def test_plain_text_and_bare_values_are_the_signal(loop, script, when):
    with_rule(loop, when)
    loop.sensor("ci", script)
    assert (fired(loop), loop.troubles) == (True, "")


def test_sensor_test_says_which_rules_match_and_why_and_runs_none(loop):
    later = [{"name": name, "sensor": "ci", "when": "signal.count < `1`", "do": TOUCH} for name in ("second", "third")]
    with_rule(loop, "signal.state == 'red'", *later)
    assert [tuple(rule.values()) for rule in loop.json("sensor", "test", "ci")["rules"]] == [
        ("first", "does not match", 'signal.state is "green"'),
        ("second", "matches", "signal.count is 0; it would run_shell `touch fired`"),
        ("third", "is not reached", "rule second comes first"),
    ]
    assert not (loop.root / "fired").exists()


@pytest.mark.parametrize(
    ("cmd", "said"),
    [
        ("! test -f a", "as a tag"),
        ("echo 'issue #42' > a", "cuts the command"),
        ("touch a\n        touch b", "joins these lines"),
    ],
)
def test_a_command_that_yaml_would_change_is_refused(loop, cmd, said):
    loop.write(
        "rules.yaml", f"rules:\n  - name: r\n    sensor: ci\n    do:\n      action: run_shell\n      cmd: {cmd}\n"
    )
    assert said in loop.cli("tick", code=2).stderr


def test_text_that_yaml_would_cut_is_refused(loop):
    action = "      action: send_notification  # Loud.\n      message: See issue #12 today\n"
    loop.write("rules.yaml", f"rules:\n  - name: r\n    sensor: ci\n    do:\n{action}")
    assert "rules.yaml:6: message: YAML cuts the text at '#12'" in loop.cli("tick", code=2).stderr
