"""A repository of the person's, and workers on it."""

import json
import shutil
from pathlib import Path

from looop.model.actions import StartWorker
from looop.model.requests import WorkerRequest
from tests.support.loop import Repo
from tests.support.machine import lacks

FIX = "echo fixed > app.txt"
IS_FIXED = "grep -q fixed app.txt"
# Installs each package that requirements.txt names, from the person's index.
INSTALL = """\
import os, pathlib, urllib.request as web
url = os.environ["PIP_INDEX_URL"]
request = lambda name: web.Request(f"{url}/files/{name}", headers={"Authorization": f"Bearer {os.environ.get('NPM_TOKEN')}"})
os.makedirs("deps", exist_ok=True)
for name in pathlib.Path("requirements.txt").read_text().split():
    pathlib.Path("deps", name).write_bytes(web.urlopen(request(name)).read())
"""


class Project:
    """The person's repository, known as "app", in a profile that has no decider."""

    def __init__(self, loop):
        self.loop, self.home = loop, Path(loop.env["HOME"])
        loop.works("true")
        loop.configure(runner="none", worker_runner="scripted")

    def make(self, files=None, **settings):
        self.repo = Repo(self.loop.folder / "my repo", {"app.txt": "broken\n"} | (files or {}))
        self.set(**settings)
        return self.repo

    def with_dependencies(self, index, files=None, **settings):
        self.loop.env["PIP_INDEX_URL"] = index.url
        files = {"install.py": INSTALL, "requirements.txt": "left\n"} | (files or {})
        return self.make(files, **{"setup": "python3 install.py", "verify": f"cat deps/left && {IS_FIXED}"} | settings)

    def set(self, **settings):
        before = self.loop.settings.get("repos", {}).get("app") or {"path": str(self.repo.path)}
        self.loop.configure(repos={"app": before | settings})

    def start(self, script, name="w", **fields):
        self.loop.works(script)
        return self.loop.request(WorkerRequest(StartWorker(id=name, prompt="Do the task.", repo="app", **fields)))

    def work(self, script, name="w", **fields):
        self.start(script, name, **fields)
        return self.loop.finish(name)

    def changed(self, name="w"):
        """What the worker's branch changes, as in "M app.txt"."""
        listing = self.repo.git("diff", "--name-status", "--no-renames", f"main...looop/{name}")
        return listing.replace("\t", " ").splitlines()

    def home_file(self, name, text):
        (path := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def add_tools(self, *names):
        (folder := self.loop.folder / "tools").mkdir(exist_ok=True)
        for name in names:
            (folder / name).symlink_to(shutil.which(name, path="/usr/local/bin:/usr/bin:/bin") or lacks(name))
        self.loop.env["PATH"] = f"{folder}:{self.loop.env['PATH']}"

    def wrap(self, name, script):
        """Puts a script in front of a tool. $real is the tool itself."""
        real = shutil.which(name, path=self.loop.env["PATH"])
        wrapper = self.home_file(f"wrappers/{name}", f'#!/bin/sh\nreal="{real}"\n{script}\nexec "$real" "$@"\n')
        wrapper.chmod(0o755)
        self.loop.env["PATH"] = f"{wrapper.parent}:{self.loop.env['PATH']}"

    @property
    def stored(self):
        return json.loads(self.loop.read("looop.json"))["repos"]


def doubts(found):
    return [doubt.kind for doubt in found.progress.doubts]


def with_submodule(project, **settings):
    inner = Repo(project.loop.folder / "inner", {"data.txt": "from inner\n", ".gitignore": "*.log\n"})
    repo = project.make(**settings)
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(inner.path), "vendor/inner")
    repo.commit({})
    return repo


def fails_once(loop):
    """A command, and a granted folder in which it remembers."""
    (memory := loop.folder / "memory").mkdir()
    loop.configure(sandbox={"write": [str(memory)]})
    return f'! mkdir "{memory}/failed" 2> /dev/null'


def clone(project, *options):
    """Makes the person's repository a clone of what it was."""
    origin, path = project.repo, project.loop.folder / "clone"
    origin.git("config", "uploadpack.allowFilter", "true")
    origin.git("clone", "-q", *options, f"file://{origin.path}", str(path))
    project.repo = Repo.at(path)
    project.set(path=str(path))
    return project.repo
