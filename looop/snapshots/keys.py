"""Ed25519 keys. The signing key and the list of trusted keys are this machine's, and lie outside every profile.

A profile carries the public keys of its signers, so that it can be checked anywhere. Carrying a key grants no trust.
"""

import base64
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from looop.host import files
from looop.model.errors import BadInput, Halt, LooopError, Refused, cause_of
from looop.model.text import clip, digest
from looop.store.profile import Profile

MAX_KEY_BYTES = 16 * 1024

KeyStatus = Literal["trusted", "revoked", "carried"]

_SIGNATURE = re.compile(r"ed25519:([0-9a-f]{16}):([A-Za-z0-9+/]{85}[AQgw]==)")


class Untrusted(LooopError):
    """A signature that proves nothing."""


def key_id(key: Ed25519PublicKey) -> str:
    return digest(key.public_bytes_raw())[:16]


def signer_of(signature: str) -> str:
    """The id of the key that a signature claims; empty if it is none."""
    found = _SIGNATURE.fullmatch(signature)
    return found[1] if found else ""


class Keyring:
    def __init__(self, profile: Profile) -> None:
        self._folder, self._carried = profile.keys, profile.signers
        self._own, self._trusted = profile.keys / "signing-key.pem", profile.keys / "trusted-keys"

    @property
    def own_id(self) -> str | None:
        key = self._read_own()
        return key_id(key.public_key()) if key else None

    @property
    def is_new_machine(self) -> bool:
        return not files.names_in(self._trusted)

    def listing(self) -> dict[str, KeyStatus]:
        """A revocation counts wherever it is found."""
        places: list[tuple[Path, KeyStatus]] = [(self._carried, "carried"), (self._trusted, "trusted")]
        found = [(Path(name), status) for folder, status in places for name in files.names_in(folder)]
        known = {name.stem: status for name, status in found if name.suffix == ".pub"}
        return known | {name.stem: "revoked" for name, _ in found if name.suffix == ".revoked"}

    def signing_key(self, after: str = "") -> Ed25519PrivateKey:
        """It is made on first use. Raises Halt rather than go on from what an unknown key, `after`, signed."""
        try:
            key, known = self._read_own(), self.listing()
            if after and known.get(after, "carried") == "carried" and after != (key and key_id(key.public_key())):
                raise Halt(f"this profile was last signed by key {after}, which {self.how_to_trust(after)}")
            if key is None:
                with suppress(FileExistsError):  # Another profile's pulse was quicker.
                    files.write(self._own, _new_key(), exclusive=True)
                return self.signing_key(after)
            if known.get(own := key_id(key.public_key())) == "revoked":
                raise Halt(f"the signing key {own} is revoked; `looop snapshot key rotate` makes a new one")
            self._publish(key.public_key(), self._trusted, self._carried)
        except (BadInput, OSError) as error:
            raise Halt(f"nothing can be signed, so nothing is done: {cause_of(error)}") from None
        return key

    def how_to_trust(self, key: str) -> str:
        return (
            f"this machine does not trust. If you moved the profile here, copy the old machine's keys to "
            f"{self._folder}, or run `looop snapshot key trust {key}` to go on signing with a new key"
        )

    def sign(self, message: str, after: str = "") -> str:
        key = self.signing_key(after)
        return f"ed25519:{key_id(key.public_key())}:{base64.b64encode(key.sign(message.encode())).decode()}"

    def check(self, message: str, signature: str, *, or_carried: bool = False) -> str:
        """The id of the key that signed `message`. Raises Untrusted unless that is a trusted one."""
        if not (found := _SIGNATURE.fullmatch(signature)):
            raise Untrusted(f"{clip(signature, 40)!r} is not 'ed25519:KEY-ID:BASE64'")
        signer, status = found[1], self.listing().get(found[1])
        if status == "revoked":
            raise Untrusted(f"it is signed by key {signer}, which is revoked")
        if status is None:
            raise Untrusted(f"it is signed by key {signer}, which is unknown")
        if status == "carried" and not or_carried:
            raise Untrusted(f"it is signed by key {signer}, which {self.how_to_trust(signer)}")
        try:
            key = _read_public((self._trusted if status == "trusted" else self._carried) / f"{signer}.pub", signer)
            key.verify(base64.b64decode(found[2]), message.encode())
        except InvalidSignature:
            raise Untrusted(f"the signature is not key {signer}'s for this content") from None
        except BadInput as error:
            raise Untrusted(str(error)) from None
        return signer

    def export(self) -> str:
        return (self._trusted / f"{key_id(self.signing_key().public_key())}.pub").read_text().strip()

    def rotate(self) -> str:
        """Replaces the signing key. What the old one signed still verifies."""
        with suppress(BadInput):
            if old := self._read_own():
                self._publish(old.public_key(), self._trusted)
        files.write(self._own, _new_key())
        return key_id(self.signing_key().public_key())

    def revoke(self, key: str) -> None:
        if key not in self.listing():
            raise Refused(f"there is no key {key!r}; `looop snapshot key list` shows them")
        for folder in (self._trusted, self._carried):
            files.write(folder / f"{key}.revoked", "")

    def trust(self, key_or_file: str) -> str:
        """Trusts a key that the profile carries, or the one in a PEM file. Returns its id."""
        carried = key_or_file in self.listing()
        key = (
            _read_public(self._carried / f"{key_or_file}.pub", key_or_file)
            if carried
            else _read_public(Path(key_or_file))
        )
        if self.listing().get(key_id(key)) == "revoked":
            raise Refused(f"key {key_id(key)} is revoked, and stays so")
        self._publish(key, self._trusted)
        return key_id(key)

    def _read_own(self) -> Ed25519PrivateKey | None:
        if (data := files.read_bytes(self._own, MAX_KEY_BYTES)) is None:
            return None
        with suppress(ValueError, TypeError, UnsupportedAlgorithm):
            if isinstance(key := pem.load_pem_private_key(data, None), Ed25519PrivateKey):
                return key
        raise BadInput(f"{self._own}: not an Ed25519 key; `looop snapshot key rotate` replaces it")

    def _publish(self, key: Ed25519PublicKey, *folders: Path) -> None:
        for path in (folder / f"{key_id(key)}.pub" for folder in folders):
            if not path.exists():
                files.write(path, key.public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo))


def _new_key() -> bytes:
    return Ed25519PrivateKey.generate().private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())


def _read_public(path: Path, named: str | None = None) -> Ed25519PublicKey:
    if (data := files.read_bytes(path, MAX_KEY_BYTES)) is None:
        raise BadInput(f"{path}: there is no such key or file")
    with suppress(ValueError, UnsupportedAlgorithm):
        if isinstance(key := pem.load_pem_public_key(data), Ed25519PublicKey) and named in (None, key_id(key)):
            return key
    raise BadInput(f"{path}: not {f'key {named}' if named else 'an Ed25519 public key'} in PEM form")
