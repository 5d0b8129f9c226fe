"""Reading `looop.json`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from looop.host.files import Watched
from looop.model.errors import BadInput
from looop.model.schema import validate
from looop.model.settings import Settings
from looop.model.text import parse_json
from looop.model.world import SETTINGS
from looop.store import original
from looop.store.profile import Profile
from looop.store.vitals import Vitals

MAX_SETTINGS_BYTES = 256 * 1024


def watch_settings(profile: Profile) -> Watched[Settings]:
    """No file means the defaults, unless it was named on purpose or has gone since: that could lift a cap."""
    if not profile.format.exists():
        original.refuse(profile)
    path = profile.settings
    required = path != profile.root / SETTINGS

    def parse(text: str | None) -> Settings:
        nonlocal required
        if text is None and required:
            raise BadInput(f"{path}: the settings file is missing")
        required = text is not None
        return Settings() if text is None else validate(Settings, document_in(text, path), str(path))

    return Watched(path, MAX_SETTINGS_BYTES, parse)


def read_settings(profile: Profile) -> Settings:
    return watch_settings(profile).value


def settings_in_force(profile: Profile) -> Settings:
    """For a view. While the file is broken, the pulse keeps to its last good cap, and not to the default one."""
    with suppress(BadInput):
        return read_settings(profile)
    cap_usd = Vitals.read(profile).cap_usd
    return Settings(max_daily_usd=None if cap_usd == "unknown" else cap_usd)


def document_in(text: str, path: Path) -> Any:
    """What the person wrote, whatever its keys. Schedules and bindings are read the same way."""
    with suppress(ValueError):
        return parse_json(text)
    from looop.store import commented_json  # Plain JSON does not wait for it to load.

    try:
        return commented_json.parse(text)
    except ValueError as error:
        raise BadInput(f"{path}: not valid JSON: {error}") from None
