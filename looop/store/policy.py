"""The policy files that actions can change: the PLAYBOOK, goals, schedules and sensor scripts, by key."""

from codecs import BOM_UTF8
from pathlib import Path

from looop.host import files
from looop.model.names import is_set_aside
from looop.model.text import digest
from looop.model.world import is_document, is_schedule
from looop.store.profile import Profile

MAX_FILE_BYTES = 1024 * 1024

_OF_BINARIES = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")  # ELF, Mach-O and its universal form.


def sensor_name(file_name: str) -> str:
    return Path(file_name).stem


def is_sensor(path: Path) -> bool:
    """Some disks give every file the run bit, so one with another suffix also has to say how it is run."""
    if is_set_aside(path.name) or not path.is_file():
        return False
    if path.suffix == ".sh":
        return True
    return is_runnable(path) and (path.suffix in ("", ".bash") or _begins_as_a_program(path))


def is_runnable(path: Path) -> bool:
    return bool(path.stat().st_mode & 0o111)


def has_shebang(path: Path) -> bool:
    return files.read_from(path, 0, 5).removeprefix(BOM_UTF8).startswith(b"#!")


def _begins_as_a_program(path: Path) -> bool:
    return has_shebang(path) or files.read_from(path, 0, 4) in _OF_BINARIES


def path_of(profile: Profile, key: str) -> Path:
    if is_document(key) or is_schedule(key):
        return profile.root / key
    name = key.removeprefix("sensors/")
    same_name = (profile.sensors / each for each in files.names_in(profile.sensors) if sensor_name(each) == name)
    return next(filter(is_sensor, same_name), profile.sensors / f"{name}.sh")


def read(profile: Profile, key: str) -> str | None:
    """The file's text, or None if there is none. Raises BadInput if it cannot be used."""
    return files.read_text(path_of(profile, key), MAX_FILE_BYTES)


def digest_of(profile: Profile, key: str) -> str | None:
    text = read(profile, key)
    return None if text is None else digest(text)
