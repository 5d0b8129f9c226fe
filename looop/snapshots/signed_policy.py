"""`policy.sig`: a person's signature on the PLAYBOOK, rules, sensors and loops, byte for byte."""

import hashlib

from looop.host import files
from looop.host.listing import TreeListing
from looop.model.errors import BadInput, Halt
from looop.model.frozen import frozen
from looop.model.text import canonical, clip, printable
from looop.model.waiting import utc_time
from looop.model.world import PLAYBOOK, RULES, Change, diff
from looop.snapshots.keys import Keyring, Untrusted
from looop.store import records
from looop.store.profile import Profile

SIGNED = (PLAYBOOK, RULES, "loops", "sensors")


@frozen
class _Signature:
    ts: str
    files: dict[str, str]
    signature: str


def _message(ts: str, digests: dict[str, str]) -> str:
    return f"looop-policy/1 {canonical([ts, digests])}"


class SignedPolicy:
    def __init__(self, profile: Profile) -> None:
        self._profile, self._keyring = profile, Keyring(profile)
        self._listing = TreeListing(profile.root, SIGNED, self._digest, follow=True)

    def sign(self) -> dict[str, Change]:
        """Returns what differs from the policy as it was last signed."""
        try:
            before = self._signed()
        except Halt:
            before = {}
        ts, digests = utc_time(self._profile.clock()), self._digests()
        signed = _Signature(ts, digests, self._keyring.sign(_message(ts, digests)))
        files.write(self._profile.policy_signature, records.dump(signed))
        return diff(before, digests)

    def require(self) -> None:
        """Raises Halt, naming each file that is not as it was signed."""
        if changes := diff(self._signed(), self._digests()):
            named = clip(", ".join(f"{name} was {change}" for name, change in changes.items()), 500)
            raise Halt(f"{named} since the policy was signed; look at `looop diff`, and run `looop sign`")

    def _signed(self) -> dict[str, str]:
        path = self._profile.policy_signature
        try:
            if (signed := records.load(_Signature, path)) is None:
                named = clip(", ".join(self._digests()), 300)
                raise Halt(f"require_signed_policy is on, and the policy ({named}) is not signed; run `looop sign`")
            self._keyring.check(_message(signed.ts, signed.files), signed.signature)
        except (BadInput, Untrusted) as error:
            raise Halt(
                f"{path}: {str(error).removeprefix(f'{path}: ')}; check the policy, and run `looop sign`"
            ) from None
        return signed.files

    def _digests(self) -> dict[str, str]:
        return {printable(name): digest for name, digest in self._listing.refresh().items()}

    def _digest(self, name: str) -> str | None:
        path = self._profile.root / name
        if not path.is_file():
            return None
        with path.open("rb") as file:
            runs = " executable" if name.startswith("sensors/") and path.stat().st_mode & 0o111 else ""
            return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}{runs}"
