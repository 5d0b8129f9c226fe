"""Reading the policy's past from the profile's git history."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from looop.host.git import Git
from looop.model.errors import Refused
from looop.model.frozen import frozen
from looop.model.seals import snapshot_id
from looop.model.world import PLAYBOOK, RULES
from looop.store.profile import Profile

POLICY = (PLAYBOOK, RULES, "goals", "loops", "schedules", "sensors")
KEPT = (*POLICY, "policy.sig", "signers")
"""All else stays out, the settings too: `notify` may hold a token, and no rollback should lift a cap."""
LEFT_OUT = "[secret, left out of history]"
PERSON = "a person"

_SNAPSHOT = re.compile(r"Snapshot (\d+): (.*)")
# A pack for each commit is two files to sync, where loose objects would be five.
_CONFIG = ("core.quotePath=false", "core.fsync=committed", "fastimport.unpackLimit=0")


class Blob(NamedTuple):
    mode: str
    id: str


@frozen
class Version:
    commit: str
    ts: float
    author: str
    subject: str

    @property
    def id(self) -> str:
        """The snapshot's, or else the commit's. No commit's is taken for a snapshot's, which is shorter."""
        found = _SNAPSHOT.match(self.subject)
        return found[1] if found else self.commit[:10]

    @property
    def summary(self) -> str:
        found = _SNAPSHOT.match(self.subject)
        return found[2] if found else self.subject


class Versions:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.git = Git(profile.root, profile.user_env, profile.git, _CONFIG)

    @property
    def exist(self) -> bool:
        return self._profile.git.exists()

    def changes(self, count: int) -> list[Version]:
        """The latest that changed the policy, newest first."""
        self._require()
        return self._log(count, "HEAD", "--", *POLICY)

    def find(self, name: str) -> Version:
        """By a snapshot's id, or a commit's."""
        self._require()
        found = []
        if re.fullmatch("[0-9]{1,9}", name):
            found = self._log(1, f"--grep=^Snapshot {snapshot_id(int(name))}: ", "HEAD")
        if (
            not found
            and re.fullmatch("[0-9a-f]{7,64}", name)
            and self.git.succeeds("cat-file", "-e", f"{name}^{{commit}}")
        ):
            found = self._log(1, name)
        if not found:
            raise Refused(
                f"there is no snapshot or commit {name!r} in the history; `looop diff --list` shows the changes"
            )
        return found[0]

    def last_snapshot(self) -> int:
        return next((int(version.id) for version in self._log(1, "--grep=^Snapshot [0-9][0-9]*: ", "HEAD")), 0)

    def diff(self, version: Version) -> str:
        return self.git("diff-tree", "-p", "-M", "--root", "--no-commit-id", version.commit, "--", *POLICY)

    def blobs(self, commit: str, roots: Iterable[str] = POLICY) -> dict[str, Blob]:
        entries = re.findall(r"(100\d+) blob (\w+)\t([^\0]+)", self.git("ls-tree", "-r", "-z", commit, "--", *roots))
        return {path: Blob(mode, blob) for mode, blob, path in entries}

    def content(self, blob: Blob) -> bytes:
        return self.git.output("cat-file", "blob", blob.id)

    def _require(self) -> None:
        if not self.exist:
            raise Refused(f"{self._profile.root} has no history yet; it needs git on PATH, and a first tick")

    def _log(self, count: int, *args: str) -> list[Version]:
        printed = self.git("rev-list", f"-n{count}", "--basic-regexp", "--format=%H %ct %an%x09%s", *args)
        rows = re.findall(r"(?m)^(\w+) (\d+) (.*?)\t(.*)$", printed)
        return [Version(commit, int(ts), author, subject) for commit, ts, author, subject in rows]
