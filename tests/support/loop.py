"""A real profile with a scripted runner, driven in this process on a fake clock, or through the real command."""

import json
import os
import signal
import subprocess
import time
from contextlib import ExitStack
from datetime import UTC, datetime

import psutil

from looop.model.requests import Respond
from looop.pulse.requests import RequestHandler, apply_requests, submit
from looop.pulse.session import open_session
from looop.pulse.tick import tick
from looop.status.health import Health
from looop.store import fleet, requests
from looop.store.journal import without_seal
from looop.store.profile import Profile
from tests.support import forking

NOON = datetime(2026, 6, 15, 12, tzinfo=UTC).timestamp()
NOOP = {"action": "noop"}

# Call n keeps its prompt as prompt.n and runs step.n, or else the default step.
RUNNER = """\
n=$(($(cat "{0}/count") + 1))
cat > "{0}/prompt.$n"
echo $n > "{0}/count.new" && mv "{0}/count.new" "{0}/count"
[ -f "{0}/step.$n" ] || n=default
. "{0}/step.$n"
"""


def says(decision, cost_usd=0.01):
    """A step that reports its cost and prints `decision`."""
    text = decision if isinstance(decision, str) else json.dumps(decision)
    cost = "" if cost_usd is None else f"echo '{json.dumps({'cost_usd': cost_usd})}'\n"
    return f"{cost}cat <<'END'\n{text}\nEND\n"


def shell(cmd, **notes):
    return {"action": "run_shell", "cmd": cmd, **notes}


def until(condition, timeout_s=20, every_s=0.01):
    """Waits for something that another process will do."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(every_s)
    return value


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Repo:
    env = None

    def __init__(self, path, files):
        self.path = path
        path.mkdir()
        self.git("init", "-q", "-b", "main")
        self.commit(files)

    @classmethod
    def at(cls, path):
        repo = cls.__new__(cls)
        repo.path = path
        return repo

    def git(self, *args, **options):
        argv = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.test", *args]
        return subprocess.check_output(argv, cwd=self.path, env=self.env, text=True, **options).strip()

    def commit(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-qm", "A commit")

    @property
    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split()


class Loop:
    def __init__(self, folder):
        self.folder, self.root, self.script = folder, folder / "my profile", folder / "script"
        self.now = NOON
        self.env = {**os.environ, "HOME": str(folder / "home"), "LOOOP_DATA_DIR": str(self.root)}
        self.env.pop("PYTEST_CURRENT_TEST", None)
        self._stack, self._session, self._children = ExitStack(), None, []
        for made in (self.script, folder / "home"):
            made.mkdir()
        self.root.mkdir(mode=0o700)
        (self.script / "count").write_text("0")
        (self.script / "run").write_text(RUNNER.format(self.script))
        self.runner = {"kind": "command", "tick": f'sh "{self.script}/run"'}
        self.settings = {"runner": "scripted", "runners": {"scripted": self.runner}}
        self.configure()
        self.always(NOOP)
        self.write("PLAYBOOK.md", "Be careful.\n")

    # What a person does

    def configure(self, **settings):
        self.settings.update(settings)
        self.write("looop.json", json.dumps(self.settings))

    def allow(self, *actions):
        self.configure(permissions=self.settings.get("permissions", {}) | dict.fromkeys(actions, "allow"))

    def write(self, name, text, mode=None):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.draft")
        draft.write_bytes(text if isinstance(text, bytes) else text.encode())
        draft.chmod(mode or 0o644)
        draft.replace(path)
        return path

    def home_file(self, name, text="private", mode=0o600):
        path = self.folder / "home" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def goal(self, name, text="Do it.\n"):
        return self.write(f"goals/{name}.md", text)

    def sensor(self, name, script):
        return self.write(f"sensors/{name}.sh", f"#!/bin/sh\n{script}\n", 0o755)

    def signal(self, name, value, **beside):
        """Makes the sensor `name` give this signal from now on, without editing its script."""
        self.write(f"data/{name}.json", json.dumps({"signal": value, **beside}))
        if not (self.root / f"sensors/{name}.sh").exists():
            self.sensor(name, f"cat data/{name}.json")

    def rules(self, *rules):
        self.write("rules.yaml", json.dumps({"rules": rules}))

    def request(self, request):
        if not self._session:
            return submit(self.profile, request)
        self._session.refresh()
        requests.drop_off(self.profile, request)
        [reply] = apply_requests(
            RequestHandler(
                self._session.writer, lambda: self._session.history, lambda: self._session.settings, lambda: False
            )
        )
        assert reply.ok, reply.message
        return reply.message

    def respond(self, kind, ask, text=""):
        return self.request(Respond(kind, ask, text))

    # What the runner does

    def always(self, step):
        (self.script / "step.default").write_text(step if isinstance(step, str) else says(step))

    def then(self, *steps):
        """Scripts the next calls. A step is a decision, or shell code."""
        for number, step in enumerate(steps, self.calls + 1):
            (self.script / f"step.{number}").write_text(step if isinstance(step, str) else says(step))

    @property
    def calls(self):
        return int((self.script / "count").read_text())

    @property
    def prompt(self):
        return (self.script / f"prompt.{self.calls}").read_text()

    # Workers

    def works(self, script):
        """Sets what a worker does. Its prompt is in $prompt, and $out is its reports folder."""
        (self.script / "work").write_text(f'prompt=$(cat) out="$LOOOP_REPORTS_DIR"\n{script}\n')
        if self.runner.get("worker") != (command := f'sh "{self.script}/work"'):
            self.runner["worker"] = command
            self.configure()

    def start_worker(self, name="w", **fields):
        self.then({"action": "start_worker", "id": name, "prompt": "Do the task.", **fields})
        return self.tick(force=True)

    def worker(self, name="w"):
        return fleet.require(self.profile, name)

    def finish(self, name="w"):
        """Waits for the worker's turn to end, and ticks. A turn that this tick starts for it is waited for too."""
        until(lambda: self.worker(name).state != "running", 100)
        start_id = self.worker(name).task.start_id
        self.tick()
        found = self.worker(name)
        return self.finish(name) if found.task.turn and found.task.start_id == start_id else found

    def work(self, script, name="w", **fields):
        self.works(script)
        outcome = self.start_worker(name, **fields)
        assert outcome.kind == "acted", outcome.detail
        return self.finish(name)

    def log(self, name="w"):
        return self.read(f"workers/{name}/log.txt") + self.read(f"workers/{name}/supervisor.txt")

    def repo(self, verify=None, **files):
        """The user's repository, known to the settings as "app"."""
        repo = Repo(self.folder / "my repo", files or {"app.txt": "broken\n"})
        self.configure(repos={"app": {"path": str(repo.path), "verify": verify}})
        return repo

    # Running it

    @property
    def profile(self):
        return Profile(self.root, self.env, lambda: self.now)

    @property
    def session(self):
        if not self._session:
            self._session = self._stack.enter_context(open_session(self.profile, "tick"))
        return self._session

    def tick(self, after_s=0, *, force=False):
        """One tick, `after_s` later. Sensors with no interval of their own are all due, as on the pulse's timer."""
        self.now += after_s
        sensors = self.session.sensors
        sensors.again(name for name, script in sensors.scripts.items() if not script.interval_s)
        return tick(self.session, force=force)

    def ticks(self, count, every_s=0):
        return [self.tick(every_s).kind for _ in range(count)]

    def restart(self):
        self._stack.close()
        self._session = None

    def cli(self, *args, code=0, stdin="", **env):
        self.restart()
        if env:  # Python reads some variables only as it starts.
            done = subprocess.run(["looop", *args], env=self.env | env, input=stdin, text=True, capture_output=True)
        else:
            done = forking.run(args, self.env, stdin)
        assert "\nTraceback" not in f"\n{done.stderr}", done.stderr  # One that a check printed is indented.
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return done

    def json(self, *args, code=0):
        return json.loads(self.cli(*args, "--json", code=code).stdout)

    def start(self, *args):
        self.restart()
        (log := self.folder / "stderr").touch()
        self._children.append(forking.start(args, self.env, (os.devnull, log, log)))
        return self._children[-1]

    def pulse(self):
        """Starts a real pulse, and waits until it has gone quiet."""
        before = len(self.events("tick.unchanged"))
        child = self.start("pulse")
        until(lambda: len(self.events("tick.unchanged")) > before)
        return child

    def close(self):
        self.restart()
        for child in self._children:
            child.send_signal(signal.SIGCONT)
            child.terminate()
            child.wait(10)
            child.kill()
        if (self.root / ".lock").exists() or fleet.running_ids(self.profile):
            self.cli("down", code=None)

    # What came of it

    def read(self, name):
        path = self.root / name
        return path.read_text() if path.exists() else ""

    @property
    def journal(self):
        return [without_seal(line[19:]) for line in self.read("journal.md").splitlines()]

    @property
    def ledger(self):
        return [json.loads(line) for line in self.read("cost.jsonl").splitlines()]

    @property
    def costs(self):
        return [row["cost_usd"] for row in self.ledger]

    @property
    def troubles(self):
        """What `status` would show, apart from there being no pulse."""
        return "\n".join(trouble.message for trouble in Health.of(self.profile).troubles if trouble.key != "pulse")

    def events(self, name):
        lines = self.read("events.jsonl").split("\n")[:-1]
        return [event for event in map(json.loads, lines) if event["event"] == name]

    def everything_stored(self):
        self.restart()  # So that git's housekeeping has ended.
        own = [path for path in self.root.rglob("*") if path.is_file() and path.parent.name not in ("data", "sensors")]
        return "\n".join(path.read_text(errors="replace") for path in own)
