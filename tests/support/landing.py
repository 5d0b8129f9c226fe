"""A repo whose check notes each tree that it is run on, and workers whose scripts are their prompts."""

import shlex
from contextlib import contextmanager

from looop.model.requests import AddTasks, NewTask
from tests.support.backlog import Backlog
from tests.support.loop import until

# It fails on a file named `bad*`, and on `left` and `right` together.
PASSES = "! ls bad* 2> /dev/null && ! ls left right 2> /dev/null"
WORKER = """\
printf %s "$prompt" > "$out/prompt"
case "$prompt" in *"could not land"*|*"Done plainly"*) . "{0}/again.$LOOOP_WORKER";; *) . "{0}/first.$LOOOP_WORKER";; esac
"""


class Landings(Backlog):
    def __init__(self, loop, files=None, passes=PASSES, **settings):
        super().__init__(loop)
        self.notes = loop.folder / "notes"
        self.notes.mkdir()
        loop.configure(sandbox={"write": [str(self.notes)]}, max_daily_usd=None)
        loop.works(WORKER.format(self.notes))
        self.home_file(".gitconfig", "[user]\nname = Owner\nemail = owner@example.test\n")
        notes = shlex.quote(str(self.notes))
        noting = f"git rev-parse HEAD^{{tree}} >> {notes}/runs; while [ -e {notes}/hold ]; do sleep 0.05; done"
        verify = f'case "$LOOOP_WORKER" in .*) {noting};; esac; {passes}'
        self.make({".gitignore": ".env\n"} | (files or {}), verify=verify, **settings)

    def queue(self, name, script=None, again="true", **fields):
        """`again` is what its worker does when landing sends it back."""
        (self.notes / f"first.{name}").write_text(script or f"echo {name} > {name}")
        (self.notes / f"again.{name}").write_text(again)
        self.loop.request(AddTasks([NewTask(f"Do {name}.", name)], **fields))

    def ready(self, *names, **scripts):
        for name, script in (dict.fromkeys(names) | scripts).items():
            self.queue(name, script)
        return self.drain()

    @property
    def runs(self):
        """The tree of each run of the check at landing."""
        path = self.notes / "runs"
        return path.read_text().split() if path.exists() else []

    @contextmanager
    def during_the_check(self, begin):
        before = len(self.runs)
        (hold := self.notes / "hold").touch()
        begin()
        until(lambda: len(self.runs) > before, 60)
        yield
        hold.unlink()

    @property
    def landed(self):
        """By the trailers on main, oldest first."""
        return self.repo.git("log", "--reverse", "--format=%(trailers:key=Looop-Task,valueonly)", "main").split()

    @property
    def tip(self):
        return self.repo.git("rev-parse", "main")

    def on_main(self, path):
        return self.repo.git("show", f"main:{path}")

    def prompt_of(self, name):
        return self.loop.read(f"reports/{name}/prompt")
