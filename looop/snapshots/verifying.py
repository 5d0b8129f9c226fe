"""Whether a snapshot may be acted on: the checklist, then the digest, then the signature."""

import re
from dataclasses import field
from itertools import islice
from typing import Literal

from looop.model.frozen import frozen
from looop.model.schema import MAX_ERRORS
from looop.model.text import clip
from looop.snapshots.canonical import FORM, semantic_hash
from looop.snapshots.checklist import Registry, low_trust, problems_of
from looop.snapshots.document import DIGEST_KEY, SIGNATURE_KEY, Snapshot
from looop.snapshots.keys import Keyring, Untrusted


@frozen
class Judgement:
    status: Literal["signed", "digest-only", "unsigned", "invalid"]
    """Only `signed` is executed."""
    problems: list[str]
    digest: str = ""
    key: str = ""
    low_trust_lines: list[int] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.status}: {'; '.join(self.problems)}" if self.problems else f"signed by key {self.key}"


def signed_message(digest: str) -> str:
    return f"{FORM} {digest}"


def verify(
    snapshot: Snapshot, keyring: Keyring, now: float, registry: Registry, *, or_carried: bool = False
) -> Judgement:
    problems, digest = list(islice(problems_of(snapshot, now, registry), MAX_ERRORS)), semantic_hash(snapshot)
    stated, signature = snapshot.metadata.get(DIGEST_KEY), snapshot.metadata.get(SIGNATURE_KEY)
    if not stated:
        problems.append(f"the required key {DIGEST_KEY} is missing or empty")
        return Judgement("invalid" if signature else "unsigned", problems, digest)
    if not re.fullmatch("sha256:[0-9a-f]{64}", stated):
        problems.append(f"{DIGEST_KEY} {clip(stated, 40)!r} is not a whole digest: 'sha256:' and 64 hex digits")
    elif stated != digest:
        problems.append(f"it was changed after it was signed: {DIGEST_KEY} does not match")
    if problems:
        return Judgement("invalid", problems, digest)
    if not signature:
        return Judgement("digest-only", ["anyone can compute a digest, and it has no Signature"], digest)
    try:
        key = keyring.check(signed_message(digest), signature, or_carried=or_carried)
    except Untrusted as error:
        return Judgement("invalid", [str(error)], digest)
    return Judgement("signed", [], digest, key, low_trust(snapshot))
