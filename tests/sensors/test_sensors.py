"""Sensors, good and bad."""

import json

import pytest

from tests.support.loop import is_alive, until


def reading(loop, name):
    return json.loads(loop.read(f"readings/{name}.json"))


def test_they_run_in_the_profile_with_the_users_environment(loop):
    loop.env["MINE"] = "yes"
    loop.sensor("where", """printf '["%s", "%s", "%s"]' "$PWD" "$MINE" "$LOOOP_DATA_DIR" """)
    loop.tick()
    assert reading(loop, "where") == [str(loop.root), "yes", str(loop.root)]


def test_the_same_output_is_parsed_only_once_also_after_a_restart(loop):
    loop.sensor("steady", "echo 1")
    loop.tick()
    loop.restart()
    loop.tick(600)
    first = loop.session.sensors.latest()["steady"]
    loop.tick(600)
    assert (first.printed, loop.session.sensors.latest()["steady"]) == (b"1\n", first)


def test_they_run_side_by_side_so_deadlines_do_not_add_up(loop):
    loop.configure(sensor_timeout=15)
    for number in range(12):
        loop.sensor(f"s{number}", f"touch up.{number}; until [ $(ls up.* | wc -l) = 12 ]; do sleep 0.05; done; echo 1")
    loop.tick()
    assert [reading(loop, f"s{number}") for number in range(12)] == [1] * 12


@pytest.mark.parametrize(
    "script",
    [
        "sleep 600 & echo $! > pid; wait",
        "trap '' TERM; sleep 600 & echo $! > pid; while :; do sleep 1; done",
        "(setsid sleep 600 & echo $! > pid); sleep 600",
        "env -i setsid /bin/sleep 600 & echo $! > pid; wait",
    ],
    ids=["hangs", "ignores SIGTERM", "forks twice", "clears its environment"],
)
def test_a_hung_one_is_ended_with_its_whole_tree(loop, script):
    loop.sensor("hung", f"# looop:timeout=0.5\n{script}")
    loop.tick()
    assert reading(loop, "hung")["signal"] == {"error": "timed out after 0.5 s"}
    until(lambda: not is_alive(loop.read("pid")))


def test_a_child_left_holding_the_pipe_is_ended_and_the_reading_is_used(loop):
    loop.sensor("leaky", "setsid sleep 600 & echo $! > pid; echo 7")
    loop.tick()
    assert reading(loop, "leaky") == 7
    assert not is_alive(loop.read("pid"))


@pytest.mark.parametrize("ending", ["", "; exit 3", " >&2; echo 1"])
def test_a_flood_is_cut_and_is_a_steady_error(loop, ending):
    loop.sensor("flood", f"yes $$ | head -c 100000000{ending}")
    assert loop.ticks(2) == ["acted", "unchanged"]
    assert "printed too much" in reading(loop, "flood")["signal"]["error"]


def test_the_limit_is_8_kib(loop):
    loop.write("data/fits", json.dumps("x" * 8190))
    loop.sensor("fits", "cat data/fits")
    loop.sensor("over", "cat data/fits; echo")
    loop.tick()
    assert len(reading(loop, "fits")) == 8190
    assert "sensors/over.sh: printed too much" in loop.troubles


@pytest.mark.parametrize(
    ("name", "script", "mode"),
    [
        ("a.sh", b"#!/bin/sh\necho 1\n", 0o644),
        ("a.sh", b"echo 1", 0o644),
        ("a.sh", b"#!/bin/sh\r\nif true; then\r\n  echo 1\r\nfi\r\n", 0o755),
        ("a.sh", b"\xef\xbb\xbf#!/usr/bin/env bash\r\n[[ $0 == */a.sh ]] && echo 1\r\n", 0o755),
        ("a.py", b"\xef\xbb\xbf#!/usr/bin/env python3\r\nprint(1)\r\n", 0o755),
        ("a", b"#!/bin/sh\nprintf '\\357\\273\\2771\\r\\n'", 0o755),
    ],
)
def test_a_script_works_as_people_really_save_it(loop, name, script, mode):
    loop.write(f"sensors/{name}", script, mode)
    loop.tick()
    assert reading(loop, "a") == 1


@pytest.mark.parametrize(
    ("name", "script", "cause"),
    [
        ("a.py", "#!/usr/bin/env python3\nprint(1)", "no run bit"),
        ("a.sh", """echo '{"signal": 1'""", "did not print one JSON value"),
        ("a.sh", """echo warning; echo '{"signal": 1}'""", "did not print one JSON value"),
        ("a.sh", """echo '{"signal": NaN}'""", "did not print one JSON value"),
        ("a.sh", "echo {signal: 1}", "did not print one JSON value"),
        ("a.sh", "true", "printed nothing"),
        ("a.sh", "echo 1; echo no route >&2; exit 4", "exit 4: no route"),
        ("a.sh", "#!/no/such/shell\necho 1", "/no/such/shell"),
        ("a.sh", "# looop:intervall=5\necho 1", "did you mean 'interval'"),
        ("a.sh", "# looop:interval=soon\necho 1", "line 1"),
        ("a.sh", "# loop:timeout=\necho 1", "is no header"),
        ("a.sh", "echo 1".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_broken_one_is_a_steady_error_that_names_the_file_and_the_cause(loop, name, script, cause):
    loop.write(f"sensors/{name}", script)
    assert loop.ticks(2) == ["acted", "unchanged"]
    assert f"sensors/{name}" in loop.troubles
    assert cause in loop.troubles


def test_two_scripts_of_one_name_are_an_error_and_other_files_are_left_alone(loop):
    loop.sensor("a", "echo 1")
    loop.write("sensors/a.py", "#!/bin/sh\necho 2", 0o755)
    loop.write("sensors/README.md", "About these")
    loop.tick()
    assert loop.troubles == "sensors/a.py: a.py and a.sh have the same name; rename one"


def test_an_interval_of_its_own_is_kept_across_restarts(loop):
    loop.sensor("rare", "# looop:interval=300\necho x >> runs.txt; echo 1")
    loop.tick()
    loop.restart()
    loop.ticks(4, every_s=60)
    assert loop.read("runs.txt") == "x\n"
    loop.tick(60)
    assert loop.read("runs.txt") == "x\nx\n"


def test_the_reading_of_a_removed_sensor_vanishes(loop):
    path = loop.sensor("gone", """echo '"old news"' """)
    loop.tick()
    loop.restart()
    path.unlink()
    loop.tick()
    assert not loop.read("readings/gone.json")
    assert "# Readings" not in loop.prompt
