"""The profile's git history: a commit for each snapshot, with what its move changed, and one for a person's edits.

Commits are made by `git fast-import`, which reads no index, hook or filter, and so costs the same in a history of any
length. The index is brought up to date afterwards, in the background, only so that a person's `git status` is right.
"""

import hashlib
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from looop.host import files
from looop.host.git import GitError
from looop.host.listing import TreeListing
from looop.model.errors import BadInput, cause_of
from looop.model.frozen import frozen
from looop.model.seals import snapshot_id
from looop.model.text import clip, one_line
from looop.snapshots.chain import Chain
from looop.snapshots.parser import MAX_BYTES
from looop.snapshots.versions import KEPT, LEFT_OUT, PERSON, POLICY, Blob, Versions
from looop.store.writer import Writer

BACKLOG_AT_ONCE = 200
MAX_PACKS = 40

_LOOOP = "looop"


@frozen
class _Commit:
    author: str
    subject: str
    writes: Mapping[str, tuple[str, bytes] | None]
    """The mode and content of each path; None for one that goes."""

    def commands(self, now: float, parent: str | None) -> Iterator[bytes]:
        when = f"<looop@localhost> {int(now)} +0000"
        yield f"commit HEAD\nauthor {self.author} {when}\ncommitter {_LOOOP} {when}\n".encode()
        yield _data(f"{self.subject}\n".encode())
        yield f"from {parent}\n".encode() if parent else b""
        for path, file in sorted(self.writes.items(), key=lambda write: write[1] is not None):
            name = b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
            yield b"M %s inline %s\n%s" % (file[0].encode(), name, _data(file[1])) if file else b"D %s\n" % name


@frozen
class _Tip:
    """What the last commit holds."""

    blobs: dict[str, Blob] | None
    """None if there is no commit yet."""
    snapshot: int


class History:
    """Nothing depends on it: when git fails, the loop goes on and `error` says why."""

    def __init__(self, writer: Writer) -> None:
        self._writer, self._profile = writer, writer.profile
        self.versions = Versions(writer.profile)
        self._listing = TreeListing(writer.profile.root, KEPT, self._blob)
        self._tip: _Tip | None = None
        self._mark: str | None = None
        self._background = ThreadPoolExecutor(1, "history")
        self._tidying: Future[None] | None = None
        self.error = ""

    def keep_up(self) -> None:
        """Records whatever is new since the last call. While nothing is, this touches no file."""
        state, path = self._writer.state, self._profile.history_mark
        if self._mark is None and self.versions.exist:
            self._mark = files.read_from(path, 0, 256).decode(errors="replace")
        if (mark := f"{state.policy_hash} {state.head and state.head.number}") != self._mark and self.record():
            self._mark = mark
            with suppress(OSError):
                files.write(path, mark, sync=False)

    @contextmanager
    def recording(self, subject: str, author: str = _LOOOP) -> Iterator[None]:
        """Gives a commit of its own to what is changed meanwhile."""
        self.record()
        yield
        self.record(subject, author)

    def record(self, subject: str = "", author: str = PERSON) -> bool:
        """Returns whether all is recorded that can be."""
        if not self._profile.which("git"):
            return True
        try:
            self.error = ""
            return self._commit(self._tip if self._tip and self.versions.exist else self._open(), subject, author)
        except (GitError, BadInput, OSError) as error:
            self._tip, self.error = None, cause_of(error)
            return False

    def close(self) -> None:
        self._background.shutdown()

    def _open(self) -> _Tip:
        versions = self.versions
        if not (self._profile.git.is_file() or (self._profile.git / "HEAD").exists()):
            versions.git("init", "-q", "--template=", "--initial-branch=main")
            shown = "".join(f"!/{name}\n" for name in (*KEPT, self._profile.snapshots.name))
            files.write(self._profile.git / "info/exclude", f"/*\n{shown}.*\n*~\n__pycache__/\n")
        if not versions.git.succeeds("rev-parse", "-q", "--verify", "HEAD"):
            return _Tip(None, 0)
        return _Tip(versions.blobs("HEAD", KEPT), versions.last_snapshot())

    def _commit(self, tip: _Tip, subject: str, author: str) -> bool:
        """With a snapshot to record, what has changed is its move's doing: a person's edits were recorded before it."""
        blobs, head, was = self._listing.refresh(), self._writer.state.head, tip.blobs or {}
        changed = [] if blobs is was else sorted({path for path, _ in blobs.items() ^ was.items()})
        writes = {path: self._content(path) if path in blobs else None for path in changed}
        backlog = range(tip.snapshot + 1, head.number + 1 if head else 0)
        commits = list(self._snapshot_commits(backlog[:BACKLOG_AT_ONCE]))
        if len(backlog) == len(commits) == 1 and tip.blobs is not None:
            commits = [_Commit(_LOOOP, commits[0].subject, writes | dict(commits[0].writes))]
        elif writes or tip.blobs is None:
            edited = clip(", ".join(path for path in changed if path.partition("/")[0] in POLICY) or "keys", 200)
            title = subject or ("The policy as looop found it" if tip.blobs is None else f"Edit {edited}")
            commits.insert(0, _Commit(author, one_line(self._profile.secrets.mask(title)), writes))
        if commits:
            self._import(commits, None if tip.blobs is None else "HEAD^0")
        self._tip = _Tip(blobs, tip.snapshot + len(backlog[:BACKLOG_AT_ONCE]))
        return len(backlog) <= BACKLOG_AT_ONCE

    def _snapshot_commits(self, numbers: range) -> Iterator[_Commit]:
        chain = Chain(self._profile, self._writer.state.head)
        for number in numbers:
            if (path := chain.path_of(number)) and (data := files.read_bytes(path, MAX_BYTES)):
                subject = f"Snapshot {snapshot_id(number)}: {chain.journal_line(number) or 'no move'}"
                name = str(path.relative_to(self._profile.root))
                yield _Commit(_LOOOP, one_line(subject, 300), {name: ("100644", data)})

    def _import(self, commits: list[_Commit], parent: str | None) -> None:
        now = self._profile.clock()
        stream = (part for n, commit in enumerate(commits) for part in commit.commands(now, None if n else parent))
        self.versions.git("fast-import", "--quiet", "--done", stdin=b"".join([*stream, b"done\n"]))
        if not self._tidying or self._tidying.running() or self._tidying.done():
            self._tidying = self._background.submit(self._tidy)

    def _tidy(self) -> None:
        git = self.versions.git
        git.run("reset", "-q", "HEAD", "--", *KEPT, self._profile.snapshots.name)
        if len(list(self._profile.git.glob("objects/pack/*.pack"))) > MAX_PACKS:
            git.run("repack", "-q", "-d", "--geometric=2")

    def _content(self, name: str) -> tuple[str, bytes] | None:
        """None for what is left out: a symlink, or a file past the limit."""
        path = Path(self._profile.root, name)
        with suppress(BadInput, FileNotFoundError):
            if (data := files.read_bytes(path, MAX_BYTES, follow=False)) is not None:
                masked = self._profile.secrets.mask(data.decode("latin-1"), LEFT_OUT).encode("latin-1")
                return "100755" if path.stat().st_mode & 0o100 else "100644", masked
        return None

    def _blob(self, name: str) -> Blob | None:
        if (file := self._content(name)) is None:
            return None
        return Blob(file[0], hashlib.sha1(b"blob %d\0%s" % (len(file[1]), file[1]), usedforsecurity=False).hexdigest())


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)
