"""Verifying the whole chain, in one pass over the snapshots and the journal, holding one of each at a time."""

from collections.abc import Iterator

from looop.model.errors import LooopError
from looop.model.seals import Seal, snapshot_id
from looop.snapshots.chain import NO_PARENT, Chain, Entry
from looop.store import journal


class Broken(LooopError):
    def __init__(self, snapshot: str, cause: str) -> None:
        super().__init__(f"the chain breaks at snapshot {snapshot}: {cause}")
        self.snapshot = snapshot


def audit(chain: Chain, first: int = 1) -> Iterator[Entry]:
    """Each snapshot from `first` on, as it is found sound. Raises Broken at the first that is not."""
    named = (seal for seal in journal.seals(chain.profile) if seal.number >= first)
    witness, parent, number = next(named, None), NO_PARENT if first == 1 else None, first
    while chain.path_of(number):
        entry = _sound(chain, number, parent)
        while witness and witness.number <= number:
            _confirm(chain, witness, entry, "the journal")
            witness = next(named, None)
        if chain.head and chain.head.number == number:
            _confirm(chain, chain.head, entry, "the loop's state")
        yield entry
        parent, number = entry.judgement.digest, number + 1
    if witness or (chain.head and chain.head.number >= number):
        raise Broken(snapshot_id(number), f"it is missing, though {'the journal' if witness else 'the state'} names it")
    _find_strays(chain, first, number)


def _sound(chain: Chain, number: int, parent: str | None) -> Entry:
    entry = chain.entry(number)
    if entry.judgement.problems:
        raise Broken(entry.id, f"{entry.path} is {entry.judgement}")
    if parent and entry.metadata.get("ParentSnapshotId") != parent:
        raise Broken(entry.id, f"{entry.path} names another parent than the snapshot before it")
    return entry


def _confirm(chain: Chain, seal: Seal, current: Entry, witness: str) -> None:
    entry = current if seal.number == current.number else chain.entry(seal.number)
    if not entry.judgement.digest.startswith(seal.digest):
        raise Broken(entry.id, f"{witness} names another snapshot of that id than {entry.path}")


def _find_strays(chain: Chain, first: int, end: int) -> None:
    """A running pulse may have added to the chain meanwhile, but leaves no gap."""
    count = 0
    for number, path in chain.files():
        if not number or path.stem != snapshot_id(number):
            raise Broken(path.stem, f"{path} is no part of the chain")
        if number >= end and not chain.path_of(end):
            raise Broken(snapshot_id(end), "it is missing, though later ones are there")
        count += first <= number < end
    if count > end - first:
        twins = (n for n in range(first, end) if len(list(chain.profile.snapshots.glob(f"*/{snapshot_id(n)}.md"))) > 1)
        raise Broken(snapshot_id(next(twins)), "two files have its id")
