"""`snapshots/DAY/ID.md`: each names its parent's digest, and the state and the journal name the newest."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from looop.host import files
from looop.model.errors import Refused
from looop.model.frozen import frozen
from looop.model.provenance import Provenance
from looop.model.seals import Head, Seal, snapshot_id
from looop.model.waiting import local_day, utc_time
from looop.snapshots import parser, provenance
from looop.snapshots.document import DIGEST_KEY, SIGNATURE_KEY, Snapshot
from looop.snapshots.keys import Keyring, signer_of
from looop.snapshots.verifying import Judgement, verify
from looop.store import commits, journal
from looop.store.profile import Profile
from looop.store.writer import Writer, state_to_show

CONTRACT = "v1.0.0"
NO_PARENT = "none"


@frozen
class Entry:
    """One file of the chain, as it was just read and judged."""

    number: int
    path: Path
    snapshot: Snapshot | None
    judgement: Judgement

    @property
    def id(self) -> str:
        return snapshot_id(self.number)

    @property
    def metadata(self) -> dict[str, str]:
        return self.snapshot.metadata if self.snapshot else {}

    @property
    def seal(self) -> Seal:
        return Seal(self.number, self.judgement.digest)

    def verified(self) -> Snapshot:
        """Raises Refused, with the reason, unless it may be acted on."""
        if self.snapshot is None or self.judgement.status != "signed":
            raise Refused(f"snapshot {self.id} is {self.judgement}")
        return self.snapshot


class Chain:
    def __init__(self, profile: Profile, head: Head | None, *, or_carried: bool = False) -> None:
        """With `or_carried`, a key that only the profile vouches for will do. That is never enough to act on."""
        self.profile, self.keyring, self.head, self._or_carried = profile, Keyring(profile), head, or_carried
        self._day: str | None = None

    @classmethod
    def to_read(cls, profile: Profile) -> "Chain":
        return cls(profile, state_to_show(profile).head, or_carried=Keyring(profile).is_new_machine)

    def path_of(self, number: int) -> Path | None:
        """Costs at most a stat for each day, however many snapshots there are."""
        name, folder = f"{snapshot_id(number)}.md", self.profile.snapshots
        if not (self._day and os.path.lexists(f"{folder}/{self._day}/{name}")):
            days = (day for day in reversed(files.names_in(folder)) if os.path.lexists(f"{folder}/{day}/{name}"))
            self._day = next(days, None)
        return folder / self._day / name if self._day else None

    def files(self) -> Iterator[tuple[int | None, Path]]:
        """Every Markdown file among the snapshots, in no order, with the number that its name gives it."""
        for day in (self.profile.snapshots / name for name in files.names_in(self.profile.snapshots)):
            with suppress(NotADirectoryError), os.scandir(day) as found:
                for name in (each.name for each in found if each.name.endswith(".md") and each.name[0] != "."):
                    yield int(name[:-3]) if re.fullmatch(r"[0-9]{6,12}\.md", name) else None, day / name

    def newest(self) -> Head | None:
        """The state's head, unless the state was lost or is older than the files."""
        if self.head and not self.path_of(self.head.number + 1):
            return self.head
        if not (number := max((number or 0 for number, _ in self.files()), default=0)):
            return None
        metadata = self.entry(number).metadata
        return Head(number, metadata.get(DIGEST_KEY, NO_PARENT), signer_of(metadata.get(SIGNATURE_KEY, "")), 0)

    def find(self, name: str) -> Entry:
        """By its id, with or without the zeros, or as "last"."""
        number = int(name) if re.fullmatch("[0-9]{1,12}", name) else 0
        if name == "last" and (head := self.newest()):
            number = head.number
        if not (number and self.path_of(number)):
            raise Refused(f"there is no snapshot {name!r}; `looop snapshot list` shows them")
        return self.entry(number)

    def latest(self) -> Iterator[Entry]:
        """Newest first."""
        head = self.newest()
        return map(self.entry, range(head.number if head else 0, 0, -1))

    def entry(self, number: int) -> Entry:
        path = self.path_of(number) or self.profile.snapshots / f"{snapshot_id(number)}.md"
        snapshot, judgement = self.judge_file(path, before=number)
        if (
            snapshot
            and not judgement.problems
            and (stated := snapshot.metadata.get("SnapshotId")) != snapshot_id(number)
        ):
            judgement = replace(
                judgement, status="invalid", problems=[f"it is out of order: it was signed as {stated}"]
            )
        return Entry(number, path, snapshot, judgement)

    def judge_file(self, path: Path, before: int | None = None) -> tuple[Snapshot | None, Judgement]:
        try:
            snapshot = parser.read(path)
            return snapshot, self.judge(snapshot, before)
        except parser.Malformed as error:
            return None, Judgement("invalid", [str(error)])

    def judge(self, snapshot: Snapshot, before: int | None = None) -> Judgement:
        """It may link to earlier snapshots. A time that the loop has already seen is never the future."""

        def is_earlier(link: str) -> bool:
            found = re.fullmatch(r"snapshot\.([0-9]{1,12})", link)
            number = int(found[1]) if found else 0
            return 0 < number < (before or number + 1) and bool(self.path_of(number))

        now = max(self.profile.clock(), self.head.latest if self.head else 0)
        return verify(snapshot, self.keyring, now, is_earlier, or_carried=self._or_carried)

    def journal_line(self, number: int) -> str | None:
        """What came of it. A snapshot is made before its effect, so only the journal knows."""
        path = self.path_of(number)
        start = files.read_from(path, 0, files.BLOCK_BYTES) if path and path.is_file() else b""
        offset = re.search(rb'JournalOffset: "?([0-9]{1,15})', start)
        return journal.sealed_line(self.profile, number, int(offset[1]) if offset else 0)


def ready_to_seal(writer: Writer) -> None:
    """Raises Halt if a decision could not be signed, and so should not be paid for."""
    chain = Chain(writer.profile, writer.state.head)
    head = chain.newest()
    chain.keyring.signing_key(head.key if head else "")


def seal(writer: Writer, account: Provenance) -> Entry:
    """Adds a snapshot to the chain with the writer's next commit. Returns it as read back and judged."""
    profile, now = writer.profile, writer.profile.clock()
    chain = Chain(profile, writer.state.head)
    parent = chain.newest() or Head(0, NO_PARENT, "", now)
    number = parent.number + 1
    metadata = {
        "Timestamp": utc_time(now),
        "KernelVersion": CONTRACT,
        "SnapshotId": snapshot_id(number),
        "ParentSnapshotId": parent.digest,
        "JournalOffset": str(files.size(profile.journal)),
    }
    text = provenance.write(
        account.masked(profile.secrets), metadata, lambda text: chain.keyring.sign(text, parent.key)
    )
    snapshot, path = parser.parse(text), profile.snapshots / str(local_day(now)) / f"{snapshot_id(number)}.md"
    key = signer_of(snapshot.metadata[SIGNATURE_KEY])
    writer.stage(commits.put(path, text))
    writer.stage(
        state=replace(writer.state, head=Head(number, snapshot.metadata[DIGEST_KEY], key, max(now, parent.latest)))
    )
    return Entry(number, path, snapshot, Chain(profile, writer.state.head).judge(snapshot, number))
