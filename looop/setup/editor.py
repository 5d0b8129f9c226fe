"""Editing the settings by hand, in a copy that takes their place once it is valid."""

import shlex
import subprocess
from pathlib import Path

from looop.host import files
from looop.model.errors import BadInput, Refused
from looop.model.schema import validate
from looop.model.settings import Settings
from looop.store.profile import Profile
from looop.store.settings import MAX_SETTINGS_BYTES, document_in
from looop.store.settings_edits import SettingsFile, editing


class Draft:
    """It stays until it is saved, so that the next edit goes on with it."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.path = profile.kernel_lock.with_name("editing") / profile.settings.name
        self._base = self.path.with_name(f"{self.path.name}.before")

    def begin(self) -> str:
        """Returns what to tell the person of an earlier edit."""
        present, remark = SettingsFile.of(self._profile).data, ""
        if self.path.exists() and self.path.read_bytes() not in (present, files.read_from(self._base, 0)):
            if files.read_from(self._base, 0) == present:
                return "going on with your earlier edit, which was not saved"
            kept = files.move_aside(self.path, self._profile.replaced / f"unsaved-{self.path.name}")
            remark = f"the settings have changed since your unsaved edit, which is now {kept}"
        files.write(self._base, present)
        files.write(self.path, present)
        return remark

    def open_in_an_editor(self) -> None:
        environ = self._profile.environ
        editor = environ.get("VISUAL") or environ.get("EDITOR") or "vi"
        command = ["/bin/sh", "-c", f"{editor} {shlex.quote(str(self.path))}"]
        if code := subprocess.run(command, env=environ, check=False).returncode:
            raise Refused(
                f"the editor ({editor}) ended with exit code {code}, so nothing was changed; "
                f"$VISUAL or $EDITOR names another. Your copy is {self.path}"
            )

    def save(self) -> bool:
        """Returns whether anything changed. Raises BadInput if it is invalid, and Refused if it is overtaken."""
        data = _valid(self.path)
        with editing(self._profile) as file:
            if has_changed := data != (base := files.read_from(self._base, 0)):
                if file.data != base:
                    raise Refused(f"{file.path} changed meanwhile, so it is left alone; your edit is in {self.path}")
                file.replace_with(data)
        files.remove(self.path)
        files.remove(self._base)
        return has_changed


def _valid(path: Path) -> bytes:
    if (data := files.read_bytes(path, MAX_SETTINGS_BYTES)) is None:
        raise BadInput(f"{path}: the copy is gone")
    name = Path(path.name)
    validate(Settings, document_in(files.decode(data, path.name), name), path.name)
    return data
