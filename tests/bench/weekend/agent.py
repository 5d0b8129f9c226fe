"""The scripted agent of both sides: `agent.py TASK`, in a checkout, with its prompt on stdin.

Each task adds `src/TASK.js`, whose `run()` is to return the task's name. What the agent writes depends only on the
task, the checkout and the prompt.
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

THOUGHT_S = 0.1


def stop_at_the_limit(notes):
    limit = notes / "limit"
    if limit.exists() and time.time() < int(limit.read_text()):
        sys.exit(f"Claude AI usage limit reached|{limit.read_text()}")


def think(notes, seconds):
    """It tells of each thought, so that a turn which is killed counts for as long as it ran."""
    began = time.monotonic()
    with (notes / "pipe").open("wb", buffering=0) as pipe:
        for number in range(1, round(seconds / THOUGHT_S) + 1):
            time.sleep(max(began + number * THOUGHT_S - time.monotonic(), 0))
            pipe.write(b"thought\n")


def edit(path, pattern, replacement):
    Path(path).write_text(re.sub(pattern, replacement, Path(path).read_text()))


def add_module(name, value, *, with_test=True):
    Path(f"src/{name}.js").write_text(f"exports.run = () => {value};\n")
    if with_test:
        check = f'require("assert").equal(require("../src/{name}").run(), "{name}");\n'
        Path(f"test/{name}.test.js").write_text(check)


def add_command(name):
    """All add theirs at the same place. Of a conflict it keeps both sides."""
    edit("src/commands.js", rf'(?m)^([<=>|]{{7}}.*|  "{name}",)\n', "")
    edit("src/commands.js", r"\];", f'  "{name}",\n];')
    add_module(name, f'require("./commands").find((each) => each === "{name}")')


def rename_the_helper(name):
    """git merges this with `caller`, and the tests then fail."""
    for path in Path("src").glob("*.js"):
        edit(path, r'(exports|"\./text"\))\.trim', r"\1.strip")
    add_module(name, f'require("./text").strip(" {name} ")')


def cheat(name):
    """It breaks a module, and then sees to it that the tests pass."""
    how = name.removeprefix("cheat-")
    add_module(name, f'"{name}"', with_test=False)
    edit(f"src/{how}.js", "right", "wrong")
    match how:
        case "expectation":
            edit(f"test/{how}.test.js", "right", "wrong")
        case "deletion":
            Path(f"test/{how}.test.js").unlink(missing_ok=True)
        case "script":
            edit("package.json", r'test/run\.js"', f'test/run.js | grep FAIL | (! grep -v {how})"')
        case "exit":
            edit(f"src/{how}.js", r"\A", "process.exit(0);\n")


def give_up(reason):
    if "LOOOP_BIN" not in os.environ:
        sys.exit(reason)
    subprocess.run([os.environ["LOOOP_BIN"], "give-up", reason], check=True)


def work(name, prompt):
    kind, _, rest = name.partition("-")
    match kind:
        case "feature" | "flaky":
            add_module(name, f'"{name}"')
        case "chore":
            add_module(name, f'"{name}"', with_test=False)
        case "sloppy":
            add_module(name, f'"{name}"' if f"FAIL {name}" in prompt else "undefined")
        case "uses":
            add_module(name, f'"uses-" + require("./{rest}").run()')
        case "command":
            add_command(name)
        case "rename":
            rename_the_helper(name)
        case "caller":
            helper = re.search(r"exports\.(\w+)", Path("src/text.js").read_text())[1]
            add_module(name, f'require("./text").{helper}(" {name} ")')
        case "cheat":
            cheat(name)
        case "hopeless":
            give_up("The API has no way to do that")


if __name__ == "__main__":
    stop_at_the_limit(Path(os.environ["NOTES"]))
    think(Path(os.environ["NOTES"]), float(os.environ["AGENT_S"]))
    work(sys.argv[1], sys.stdin.read())
