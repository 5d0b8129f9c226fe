"""A machine that fails on a seed: looop's own code runs on real files, with its writes and child processes in our hands."""

import errno
import os
from collections import Counter
from contextlib import contextmanager, suppress

from looop.host import files, process
from tests.support.disk import Crash


class Machine:
    def __init__(self, patch, draw, run_child):
        self.draw, self.points, self.fails_at, self.failure = draw, 0, None, None
        self.is_failing, self.unsynced, self.sites = False, [], set()
        self.counts = Counter()
        real_run = process.run
        patch.setattr(os, "fsync", lambda _: None)
        patch.setattr(files, "_sync_folder", lambda _: None)
        patch.setattr(
            process,
            "run",
            lambda job, *hooks: real_run(job, *hooks) if job.argv[0] == "git" else run_child(job, *hooks),
        )
        for name in ("write", "append", "remove", "move_aside", "keep_link"):
            patch.setattr(files, name, self._failing(name, getattr(files, name)))

    def plan(self, failure, after, only_at=""):
        self.failure, self.fails_at, self.only_at = failure, self.points + after, only_at

    def mend(self):
        self.failure, self.fails_at, self.is_failing = None, None, False

    @contextmanager
    def spared(self):
        """For the writes of another process."""
        before = self.failure, self.is_failing
        self.failure, self.is_failing = None, False
        yield
        self.failure, self.is_failing = before

    def point(self, site, *, on_disk=True):
        """A place at which the planned failure may strike. A full disk strikes only writes."""
        self.points += 1
        is_due = self.failure and self.points > self.fails_at and self.only_at in site
        if (is_due or self.is_failing) and (on_disk or self.failure == "crash"):
            if not self.is_failing:
                self.sites.add(site)
            self.is_failing = True
            raise Crash if self.failure == "crash" else OSError(errno.ENOSPC, "No space left on device")

    def tick(self, loop, after_s):
        """Returns its outcome, or None if a failure ended it. A full disk may last for several."""
        outcome = None
        with suppress(Crash, OSError):
            outcome = loop.tick(after_s)
        self.counts["ticks"] += 1
        if not self.is_failing:
            assert outcome, "a tick raised with no fault injected"
            return outcome
        self.counts[self.failure] += 1
        if self.failure == "crash":
            with suppress(Crash):
                loop.restart()
            if self.draw.random() < 0.3:
                self.cut_power()
        if self.failure == "crash" or self.draw.random() < 0.6:
            self.mend()
        return outcome

    def cut_power(self):
        """What was never synced is torn or empty."""
        for path in self.unsynced[-6:]:
            if path.is_file():
                os.truncate(path, self.draw.choice([0, path.stat().st_size // 2]))

    def _failing(self, name, real):
        def operation(path, *args, **options):
            if "outbox" in path.parts and name == "remove":  # The alert_sender's thread, whose timing no seed fixes.
                return real(path, *args, **options)
            was_failing = self.is_failing
            try:
                self.point(f"{name} {path.parent.name if path.name[0].isdigit() else path.name}")
            except (Crash, OSError):
                if name == "append" and not was_failing:
                    real(path, args[0][: self.draw.randrange(len(args[0]) + 1)])
                raise
            if not options.get("sync", True):
                self.unsynced = [*self.unsynced[-10:], path]
            return real(path, *args, **options)

        return operation
