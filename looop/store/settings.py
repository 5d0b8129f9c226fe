"""Reading `looop.json`."""

from looop.host.files import Watched
from looop.model.errors import BadInput
from looop.model.schema import validate_json
from looop.model.settings import Settings
from looop.model.world import SETTINGS
from looop.store import original
from looop.store.profile import Profile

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
        return Settings() if text is None else validate_json(Settings, text, str(path))

    return Watched(path, MAX_SETTINGS_BYTES, parse)


def read_settings(profile: Profile) -> Settings:
    return watch_settings(profile).value
