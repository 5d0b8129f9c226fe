"""`repos/NAME/`: what looop keeps for one repo."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import psutil

from looop.host import files
from looop.model.frozen import frozen
from looop.model.text import digest
from looop.store.profile import Below, Profile


@frozen
class RepoFolder:
    root: Path

    mirror = Below("mirror.git")
    mirror_lock = Below("mirror.lock")
    fetch_lock = Below("fetch.lock")
    source = Below("source.git")
    """On a node, this stands in for the person's repository."""
    downloads = Below("downloads")
    environments = Below("environments")
    hosts = Below("hosts")
    """A file for each host that `setup` has reached on the person's own commits."""
    tried = Below("tried")
    """A file for each command that has been seen to run in the sandbox."""
    verdicts = Below("verdicts")
    spare = Below("spare")
    spare_lock = Below("spare.lock")
    scratches = Below("scratch")

    @classmethod
    def of(cls, profile: Profile, name: str) -> Self:
        return cls(profile.repos / name)

    def learned_hosts(self) -> list[str]:
        return files.names_in(self.hosts)

    def learn(self, hosts: Iterable[str]) -> None:
        for host in set(hosts) - set(self.learned_hosts()):
            files.write(self.hosts / host, "")

    def has_run(self, cmd: str) -> bool:
        return (self.tried / digest(cmd)[:32]).exists()

    def note_run(self, cmd: str) -> None:
        files.write(self.tried / digest(cmd)[:32], cmd)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder that is removed afterwards, or by the next user if this process is killed."""
        files.make_folder(self.scratches)
        for name in files.names_in(self.scratches):
            with suppress(ValueError, OSError):
                if not psutil.pid_exists(int(name.partition("-")[0])):
                    files.remove_tree(self.scratches / name)
        folder = Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=self.scratches))
        try:
            yield folder
        finally:
            files.remove_tree(folder)
