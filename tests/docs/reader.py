"""Someone who types a page's commands into a shell, and compares what comes back with what the page shows."""

import re
import subprocess
import time
from pathlib import Path

SHOWN_HOME = "/home/me"
PATIENCE_S = 60

# These only look, so they are typed again until the work in the background has got as far as the page says.
LOOKING = re.compile(r"looop (inbox|asks|status|journal|why|diff --list|task( show .*)?$|loop show)|git log|cat |ls ")

# What differs from run to run. Any text of a kind matches any other of that kind.
_VARYING = {
    "time": r"\d{4}-\d\d-\d\d \d\d:\d\d|\d{8}-\d{4}\b",
    "day": r"\d{4}-\d\d-\d\d|[A-Z][a-z]{2} \d\d [A-Z][a-z]{2}\b",
    "duration": r"\b\d+(?:\.\d+)? (?:ms|s|min|h)\b",
    "pid": r"\bpid \d+",
    "id": r"\b[0-9a-f]{7,40}\b",
    "space": r" +",
}
_PARTS = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _VARYING.items()) + r"|(?s:.)")


def ids_if_alike(shown, real):
    """Maps each id on the page to the real one, or is None if the texts differ. A line `...` stands for any lines."""
    pattern, shown_ids = "", []
    for line in shown.splitlines():
        if line == "...":
            pattern += r"(?:.*\n)*?"
            continue
        for part in _PARTS.finditer(line):
            if part.lastgroup == "id":
                shown_ids.append(part[0])
                pattern += f"({_VARYING['id']})"
            elif part.lastgroup:
                pattern += f"(?:{_VARYING[part.lastgroup]})"
            else:
                pattern += re.escape(part[0])
        pattern += r" *\n"
    if found := re.fullmatch(pattern, real):
        return dict(zip(shown_ids, found.groups(), strict=True))
    return None


class Reader:
    def __init__(self, env):
        self.env = env
        self.home = self.folder = Path(env["HOME"])
        self._real_ids = {}

    def type(self, command):
        """Returns its exit code, and its stdout and stderr together. A `cd` lasts."""
        for shown, real in self._real_ids.items():
            command = command.replace(shown, real)
        note = self.home.with_name("folder")
        done = subprocess.run(
            ["bash", "-ec", f"{command}\npwd > '{note}'"],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE_S,
        )
        if done.returncode == 0:
            self.folder = Path(note.read_text().strip())
        return done.returncode, done.stdout.replace(str(self.home), SHOWN_HOME)

    def run(self, command):
        code, output = self.type(command)
        assert code == 0, f"$ {command}\n{output}"

    def follow(self, step):
        if step.output is None:
            self.run(step.command)
        else:
            self._compare(step)

    def _compare(self, step):
        deadline = time.monotonic() + PATIENCE_S
        while True:
            code, output = self.type(step.command)
            ids = ids_if_alike(step.output, output)
            if ids is not None or not LOOKING.match(step.command) or time.monotonic() > deadline:
                break
            time.sleep(0.5)
        assert ids is not None, f"$ {step.command}\n{output}\nBut the page shows:\n{step.output}"
        assert code == 0, f"$ {step.command}\n{output}\nexit {code}"
        self._real_ids |= ids
