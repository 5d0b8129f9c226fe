"""The person's repository, on real git or on the model of it, with a record of each move that looop made of main."""

import re
import subprocess

from looop.host.git import Git
from looop.host.process import Exit
from tests.simulation.tasks.git_model import GitModel
from tests.support.loop import Repo

SHARED = "src/shared"
FIRST_FILES = {SHARED: "first\n", "notes": "first\n"}

_MOVES = ("fetch", "merge", "reset", "update-ref")
_WRITES = (*_MOVES, "commit-tree", "merge-tree", "write-tree", "pack-objects", "branch")
_IDENTITY = ("-c", "user.name=Owner", "-c", "user.email=owner@example.test")


class Repository:
    def __init__(self, patch, loop, machine, *, is_real):
        self.top, self._loop, self._machine = loop.folder / "my repo", loop, machine
        self.moves = []
        """From which commit, and to which."""
        self.before_a_call = lambda: None
        self._real_run, self._model = Git.run, None
        if is_real:
            Repo(self.top, FIRST_FILES)
        else:
            self._model = GitModel(patch, self.top, FIRST_FILES)
            loop.env["PATH"] = str(loop.script)  # With no git there, the profile keeps no history.
        patch.setattr(Git, "run", lambda git, *args, stdin="": self._run_for_looop(git, args, stdin))

    def git(self, *args):
        """For the person and the checkers. None if it fails."""
        if self._model:
            ended = self._model.run(self.top, args)
            return ended.stdout.decode().strip() if ended.ok else None
        ended = subprocess.run(["git", *_IDENTITY, *args], cwd=self.top, capture_output=True, text=True, check=False)
        return None if ended.returncode else ended.stdout.strip()

    def files(self, commit):
        """The id of each one's text, by its path."""
        listing = self.git("ls-tree", "-r", "-z", commit)
        return {path: blob for blob, path in re.findall(r"blob (\w+)\t([^\0]+)", listing)}

    def files_on_branches(self):
        listing = self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads/")
        return {path for commit in listing.split()[1::2] for path in self.files(commit)}

    def _run_for_looop(self, git, args, stdin):
        if git.folder == self._loop.root:
            return self._real_run(git, *args, stdin=stdin)
        verb, is_theirs = args[0], git.folder == self.top
        self.before_a_call()
        try:
            self._machine.point(f"before git {verb}", on_disk=verb in _WRITES)
        except OSError as error:
            return Exit(128, None, b"", error.strerror.encode())
        old = self.git("rev-parse", "main") if is_theirs and verb in _MOVES else None
        ended = self._model.run(git.folder, args, stdin) if self._model else self._real_run(git, *args, stdin=stdin)
        if old and (new := self.git("rev-parse", "main")) != old:
            self.moves.append((old, new))
        if verb in _WRITES:
            self._machine.point(f"after git {verb}", on_disk=False)
        return ended
