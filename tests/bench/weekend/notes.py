"""What the agent and the tests tell the benchmark, and what it tells them.

They write to a pipe, so that a sandbox has to be granted nothing that it could change.
"""

import math
import os
import threading
import time
from collections import Counter
from contextlib import contextmanager

from tests.bench.weekend.agent import THOUGHT_S


class Notes:
    def __init__(self, folder):
        self.folder, self.heard = folder, Counter()
        folder.mkdir(parents=True)
        os.mkfifo(folder / "pipe")

    @property
    def agent_s(self):
        return self.heard["thought"] * THOUGHT_S

    @contextmanager
    def listening(self):
        listener = threading.Thread(target=self._listen, daemon=True)
        listener.start()
        with (self.folder / "pipe").open("w"):  # The pipe ends when this, its last writer, is closed.
            yield
        listener.join()

    def impose_a_limit(self, seconds):
        """It ends on a whole second, as its message says. Returns how long it lasts."""
        resets_at = math.ceil(time.time() + seconds)
        (self.folder / "limit.new").write_text(str(resets_at))
        (self.folder / "limit.new").replace(self.folder / "limit")
        return resets_at - time.time()

    def _listen(self):
        with (self.folder / "pipe").open() as pipe:
            for word in map(str.strip, pipe):
                self.heard[word] += 1
                if word.startswith("flaky-"):  # It has had its one failure.
                    (self.folder / word).touch()
