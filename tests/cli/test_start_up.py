"""A command loads only what it needs. That, and no timing, is what keeps it quick."""

import subprocess
import sys

import pytest

HEAVY = {"cryptography", "markdown_it", "structlog", "watchdog", "looop.tasks.queue", "looop.runners.kinds"}


def run_and_print(loop, expression, *args):
    """What `expression` is once the real command has ended."""
    program = f"import atexit, gc, sys\natexit.register(lambda: print({expression}))\nimport looop.__main__"
    done = subprocess.run([sys.executable, "-c", program, *args], env=loop.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1].split()


def test_the_help_loads_no_command(loop):
    loaded = run_and_print(loop, "*sys.modules", "--help")
    assert {name for name in loaded if name.startswith("looop.cli.")} == {
        "looop.cli.main",
        "looop.cli.app",
        "looop.cli.commands",
        "looop.cli.console",
    }


@pytest.mark.parametrize("command", ["asks", "inbox", "why", "resume", "task add Sweep", "answer {ask} Yes"])
def test_an_everyday_command_loads_nothing_heavy(loop, command):
    loop.works("true")
    loop.then({"action": "ask_human", "question": "Which?"})
    ask = loop.tick().ask
    loop.restart()
    assert not HEAVY.intersection(run_and_print(loop, "*sys.modules", *command.format(ask=ask).split()))


def test_no_plugin_of_pydantic_is_loaded_and_children_are_not_told_so(loop, tmp_path):
    (package := tmp_path / "spy-1.0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: spy\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[pydantic]\nspy = spy:plugin\n")
    (tmp_path / "spy.py").write_text("class plugin:\n    new_schema_validator = lambda *_, **__: (None, None, None)\n")
    loop.env["PYTHONPATH"] = str(tmp_path)
    another = "import pydantic, sys; pydantic.TypeAdapter(int); print(*sys.modules)"
    assert "spy" in subprocess.check_output([sys.executable, "-c", another], env=loop.env, text=True).split()
    loop.sensor("a", "env > seen; echo 1")
    assert "spy" not in run_and_print(loop, "*sys.modules", "tick")
    assert ("PYTHONPATH" in loop.read("seen"), "PYDANTIC" in loop.read("seen")) == (True, False)


def test_garbage_is_collected_as_usual_after_the_first_time(loop):
    usual = subprocess.check_output([sys.executable, "-c", "import gc; print(*gc.get_threshold())"], text=True).split()
    assert run_and_print(loop, "*gc.get_threshold()", "journal") != usual
    assert run_and_print(loop, "*(gc.collect(), *gc.get_threshold())[1:]", "journal") == usual
