"""An earlier release of looop, taken from this repository's history and run through its real command."""

import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.support.machine import lacks

FORMAT_ONE = "d268ee64d324bbb8ac1c949faa944602bef4a8ed"


def unpack(commit, folder):
    argv = ["git", "archive", commit, "looop", "seed"]
    archive = subprocess.run(argv, cwd=Path(__file__).parents[2], capture_output=True, check=False)
    if archive.returncode:
        lacks(f"this clone has no commit {commit}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    return folder


class Release:
    """It works on the profile of `loop`. The supervisors that it starts are its own too."""

    def __init__(self, loop, folder):
        self.loop, self.folder = loop, folder

    def cli(self, *args, code=0):
        self.loop.restart()
        argv, env = [sys.executable, "-P", "-m", "looop", *args], self.loop.env | {"PYTHONPATH": str(self.folder)}
        done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, text=True, capture_output=True, check=False)
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return done

    def json(self, *args, code=0):
        return json.loads(self.cli(*args, "--json", code=code).stdout)
