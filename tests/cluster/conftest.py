"""A real Temporal dev server on loopback, a git remote, and two nodes that share no folder with the pulse."""

import json
import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from looop.host import files
from looop.store.worker_folder import WorkerFolder
from tests.support import forking
from tests.support.loop import until

TEMPORAL = Path(__file__).parents[2] / ".temporal/bin/temporal"


def free_ports():
    """Below the range that the kernel hands out, so that nothing takes one while a server is starting or down."""
    for port in range(20_000 + os.getpid() % 1000 * 10, 32_768):
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        yield port


class Server:
    def __init__(self, folder):
        self.folder, self.port = folder, next(free_ports())
        self.start()

    def start(self):
        argv = [TEMPORAL, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(self.port)]
        with (log := self.folder / "temporal.log").open("w") as output:
            self.process = subprocess.Popen(
                [*argv, "--db-filename", self.folder / "temporal.db"], stdout=output, stderr=output
            )
        until(lambda: self.process.poll() is not None or self.answers(), 90, 0.2)
        assert self.process.returncode is None, log.read_text()

    def answers(self):
        probe = [TEMPORAL, "operator", "namespace", "describe", "-n", "default", "--address", f"127.0.0.1:{self.port}"]
        return subprocess.run(probe, capture_output=True).returncode == 0

    def kill(self):
        self.process.kill()
        self.process.wait()


class Node:
    def __init__(self, folder, loop, key_file):
        self.root, self.process = folder / "profile", None
        self.root.mkdir(parents=True)
        self.env = loop.env | {"HOME": str(folder), "LOOOP_DATA_DIR": str(self.root), "NODE": folder.name}
        self.settings, self.program = {}, ["looop"]
        self.configure(cluster=loop.settings["cluster"], max_workers=4)
        assert forking.run(["snapshot", "key", "trust", str(key_file)], self.env, "").returncode == 0

    def configure(self, **settings):
        self.settings |= settings
        (self.root / "looop.json").write_text(json.dumps(self.settings))

    def start(self):
        with (log := self.root.with_name("log")).open("w") as output:
            self.process = subprocess.Popen([*self.program, "node"], env=self.env, stderr=output)
        until(lambda: "takes up to" in log.read_text(), 60)
        return self

    @property
    def log(self):
        return self.root.with_name("log").read_text()

    @property
    def folders(self):
        return [WorkerFolder(self.root / "workers" / name) for name in files.names_in(self.root / "workers")]

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self):
        self.kill()
        for folder in self.folders:
            with suppress(OSError):
                folder.stop.write_text("the test is over")
        until(lambda: not any(folder.is_supervised() for folder in self.folders))


class Cluster:
    def __init__(self, loop):
        self.loop, self.remote = loop, loop.folder / "remote.git"
        subprocess.run(["git", "init", "-q", "--bare", self.remote], check=True)
        self.server = Server(loop.folder)
        cluster = {"address": f"127.0.0.1:{self.server.port}", "remote": f"file://{self.remote}", "lost_after": 60}
        loop.configure(runner="none", worker_runner="scripted", cluster=cluster, max_daily_usd=None)
        key_file = loop.write("key.pub", loop.cli("snapshot", "key", "export").stdout)
        self.nodes = [Node(loop.folder / name, loop, key_file) for name in ("one", "two")]

    def works(self, script):
        """The script is in the command itself, as a node has none of the pulse's files."""
        self.loop.runner |= {"worker": f'prompt=$(cat) out="$LOOOP_REPORTS_DIR"\n{script}', "env": ["NODE"]}
        self.loop.configure()

    def lost_after(self, seconds):
        self.loop.configure(cluster=self.loop.settings["cluster"] | {"lost_after": seconds})

    @property
    def refs(self):
        return subprocess.check_output(
            ["git", "for-each-ref", "--format=%(refname)"], cwd=self.remote, text=True
        ).split()


@pytest.fixture
def cluster(loop, sandboxed):
    made = Cluster(loop)
    yield made
    try:
        loop.close()
    finally:
        for node in made.nodes:
            node.close()
        made.server.kill()
