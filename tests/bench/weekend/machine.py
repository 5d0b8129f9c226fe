"""A machine that can lose its power: all that it runs is in a PID namespace of its own."""

import os
import subprocess
from contextlib import suppress

import psutil

_AS_ROOT = ["--map-root-user"] if os.getuid() else []
_UNSHARE = ["unshare", *_AS_ROOT, "--pid", "--fork", "--kill-child", "--mount-proc"]


class Machine:
    def __init__(self, env, log):
        self._env, self._log = env, log
        self.cpu_s = 0.0

    def boot(self, script):
        """The shell is its init, which reaps orphans. It stays up when the script has ended, unless that failed."""
        with self._log.open("a") as log:
            argv = [*_UNSHARE, "bash", "-ec", f"{script}\nsleep infinity; exit"]
            self._unshare = subprocess.Popen(argv, env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def require_up(self):
        assert self._unshare.poll() is None, self._log.read_text()

    def cut_the_power(self):
        """When its init is killed, the kernel sends SIGKILL to every other process."""
        if self._unshare.poll() is not None:
            return
        processes = psutil.Process(self._unshare.pid).children(recursive=True)
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                used = process.cpu_times()
                self.cpu_s += used.user + used.system + used.children_user + used.children_system
        processes[0].kill()
        self._unshare.wait()
