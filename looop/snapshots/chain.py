"""`snapshots/DAY/ID.md`: each names its parent's digest, and the state and the journal name the newest."""

import re
from collections.abc import Iterator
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
from looop.snapshots.folder import SnapshotFolder
from looop.snapshots.keys import Keyring, signer_of
from looop.snapshots.verifying import Judgement, verify
from looop.store import commits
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


class Chain(SnapshotFolder):
    def __init__(self, profile: Profile, head: Head | None, *, or_carried: bool = False) -> None:
        """With `or_carried`, a key that only the profile vouches for will do. That is never enough to act on."""
        super().__init__(profile, head)
        self.keyring, self._or_carried = Keyring(profile), or_carried

    @classmethod
    def to_read(cls, profile: Profile) -> "Chain":
        return cls(profile, state_to_show(profile).head, or_carried=Keyring(profile).is_new_machine)

    def newest(self) -> Head | None:
        if not (number := self.last_number()):
            return None
        if self.head and self.head.number == number:
            return self.head
        metadata = self.entry(number).metadata
        return Head(number, metadata.get(DIGEST_KEY, NO_PARENT), signer_of(metadata.get(SIGNATURE_KEY, "")), 0)

    def find(self, name: str) -> Entry:
        """By its id, with or without the zeros, or as "last"."""
        number = int(name) if re.fullmatch("[0-9]{1,12}", name) else 0
        if name == "last":
            number = self.last_number()
        if not (number and self.path_of(number)):
            raise Refused(f"there is no snapshot {name!r}; `looop snapshot list` shows them")
        return self.entry(number)

    def latest(self) -> Iterator[Entry]:
        """Newest first."""
        return map(self.entry, range(self.last_number(), 0, -1))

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
