"""The one way to change `looop.json`: under a lock, through a symlink, and with the person's comments and layout."""

import codecs
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from looop.host import files
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.store.profile import Profile
from looop.store.settings import MAX_SETTINGS_BYTES, document_in


@frozen
class SettingsFile:
    path: Path
    data: bytes

    @classmethod
    def of(cls, profile: Profile) -> Self:
        data = files.read_bytes(profile.settings, MAX_SETTINGS_BYTES)
        return cls(profile.settings, b"{}\n" if data is None else data)

    @property
    def text(self) -> str:
        return files.decode(self.data, str(self.path))

    def document(self) -> dict[str, Any]:
        if not isinstance(found := document_in(self.text, self.path), dict):
            raise BadInput(f"{self.path}: should be an object of keys and values")
        return found

    def change_to(self, document: dict[str, Any]) -> None:
        from looop.store import commented_json

        if (text := commented_json.changed(self.text, document)) != self.text:
            mark = codecs.BOM_UTF8 if self.data.startswith(codecs.BOM_UTF8) else b""
            self.replace_with(mark + text.replace("\n", "\r\n" if b"\r\n" in self.data else "\n").encode())

    def replace_with(self, data: bytes) -> None:
        if len(data) > MAX_SETTINGS_BYTES:
            raise BadInput(f"{self.path}: it would pass the limit of {MAX_SETTINGS_BYTES // 1024} KiB")
        real = self.path.resolve()
        files.write(real, data, mode=stat.S_IMODE(real.stat().st_mode) if real.exists() else 0o600)


@contextmanager
def editing(profile: Profile) -> Iterator[SettingsFile]:
    with files.locked(profile.kernel_lock.with_name("settings-lock")):
        yield SettingsFile.of(profile)
