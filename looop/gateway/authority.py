"""A certificate authority for one command. Only that command trusts it, and its key is never on disk in the clear."""

import ipaddress
import os
import shutil
import ssl
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from looop.host import files

_PEM = serialization.Encoding.PEM
_NAME = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "looop gateway")])
# Each of these replaces a tool's own list, and so names a bundle with the system's authorities too.
_BUNDLE_VARIABLES = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO"),
    *("CARGO_HTTP_CAINFO", "npm_config_cafile", "CODEX_CA_CERTIFICATE"),
)
_EXTRA_VARIABLE = "NODE_EXTRA_CA_CERTS"


class Authority:
    def __init__(self, environ: Mapping[str, str], certificates: Sequence[Path]) -> None:
        self._key, self._folder = ec.generate_private_key(ec.SECP256R1()), Path(tempfile.mkdtemp(prefix="looop-"))
        self._contexts: dict[str, ssl.SSLContext] = {}
        self._guard = threading.Lock()
        named = {Path(environ[name]) for name in (*_BUNDLE_VARIABLES, _EXTRA_VARIABLE) if environ.get(name)}
        self._system = _system_bundle()
        self._persons = sorted(path for path in {*named, *certificates} - {self._system} if path.is_file())

        own = self._certificate(_NAME, self._key.public_key(), _as_an_authority(self._key))
        extra = b"\n".join([own, *map(_certificates_in, self._persons)])
        self.files = [self._folder / "extra.pem", self._folder / "bundle.pem"]
        for path, text in zip(self.files, (extra, extra + b"\n" + _certificates_in(self._system)), strict=True):
            files.write(path, text, sync=False)
        self.variables = dict.fromkeys(_BUNDLE_VARIABLES, str(self.files[1])) | {_EXTRA_VARIABLE: str(self.files[0])}

    @cached_property
    def for_servers(self) -> ssl.SSLContext:
        """It checks their certificates, against the system's authorities and the person's."""
        context = ssl.create_default_context()
        for path in (self._system, *self._persons):
            with suppress(OSError):
                context.load_verify_locations(path)
        context.set_alpn_protocols(["http/1.1"])
        return context

    def as_server(self, host: str) -> ssl.SSLContext:
        with self._guard:
            if host not in self._contexts:
                self._contexts[host] = self._context_for(host)
            return self._contexts[host]

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _context_for(self, host: str) -> ssl.SSLContext:
        key, password = ec.generate_private_key(ec.SECP256R1()), os.urandom(24).hex().encode()
        subject = x509.Name([x509.NameAttribute(x509.NameOID.ORGANIZATION_NAME, "looop")])
        extensions = [
            (x509.SubjectAlternativeName([_name_of(host)]), False),
            (x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False),
            (x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), False),
        ]
        locked = key.private_bytes(
            _PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(password)
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        with tempfile.NamedTemporaryFile(dir=self._folder, buffering=0) as file:  # ssl reads keys only from files.
            file.write(self._certificate(subject, key.public_key(), extensions) + locked)
            context.load_cert_chain(file.name, password=password)
        return context

    def _certificate(
        self, subject: x509.Name, key: ec.EllipticCurvePublicKey, extensions: Sequence[tuple[x509.ExtensionType, bool]]
    ) -> bytes:
        now = datetime.now(UTC)
        draft = x509.CertificateBuilder(_NAME, subject, key, x509.random_serial_number())
        draft = draft.not_valid_before(now - timedelta(days=1)).not_valid_after(now + timedelta(days=367))
        for extension, is_critical in extensions:
            draft = draft.add_extension(extension, is_critical)
        return draft.sign(self._key, hashes.SHA256()).public_bytes(_PEM)


def _as_an_authority(key: ec.EllipticCurvePrivateKey) -> list[tuple[x509.ExtensionType, bool]]:
    unused = ("digital_signature", "content_commitment", "key_encipherment", "data_encipherment", "key_agreement")
    usage = x509.KeyUsage(
        key_cert_sign=True, **dict.fromkeys((*unused, "crl_sign", "encipher_only", "decipher_only"), False)
    )
    identifier = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    return [(x509.BasicConstraints(ca=True, path_length=0), True), (usage, True), (identifier, False)]


def _name_of(host: str) -> x509.GeneralName:
    with suppress(ValueError):
        return x509.IPAddress(ipaddress.ip_address(host))
    return x509.DNSName(host)


def _system_bundle() -> Path:
    path = ssl.get_default_verify_paths().openssl_cafile or ""
    if os.path.isfile(path):
        return Path(path).resolve()
    import certifi  # Python on macOS may have none of the system's.

    return Path(certifi.where())


def _certificates_in(path: Path) -> bytes:
    """A client's certificate may have its key in the same file."""
    blocks = files.read_from(path, 0).split(b"-----BEGIN ")
    whole = (block.partition(b"-----END CERTIFICATE-----") for block in blocks if block.startswith(b"CERTIFICATE-----"))
    return b"".join(b"-----BEGIN %s%s\n" % (body, end) for body, end, _ in whole)
