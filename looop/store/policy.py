"""The policy files that actions can change: the PLAYBOOK, goals, schedules and sensor scripts, by key."""

from pathlib import Path

from looop.host import files
from looop.model.errors import BadInput
from looop.model.names import is_litter
from looop.model.text import digest
from looop.model.world import is_document, is_schedule
from looop.store.profile import Profile

MAX_FILE_BYTES = 1024 * 1024


def sensor_name(file_name: str) -> str:
    return Path(file_name).stem


def is_sensor(path: Path) -> bool:
    return not is_litter(path.name) and path.is_file() and (path.suffix == ".sh" or bool(path.stat().st_mode & 0o111))


def path_of(profile: Profile, key: str) -> Path:
    if is_document(key) or is_schedule(key):
        return profile.root / key
    name = key.removeprefix("sensors/")
    same_name = (profile.sensors / each for each in files.names_in(profile.sensors) if sensor_name(each) == name)
    return next(filter(is_sensor, same_name), profile.sensors / f"{name}.sh")


def read(profile: Profile, key: str) -> str | None:
    """The file's text, or None if there is none. Raises BadInput if it cannot be used."""
    path = path_of(profile, key)
    if not profile.holds(path):
        raise BadInput(f"{path}: a symlink that leads out of the profile")
    return files.read_text(path, MAX_FILE_BYTES)


def digest_of(profile: Profile, key: str) -> str | None:
    text = read(profile, key)
    return None if text is None else digest(text)
