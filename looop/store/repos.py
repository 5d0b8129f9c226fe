"""Reading and changing the `repos` of `looop.json`. All else in the file stays as it is."""

import re
from itertools import count
from pathlib import Path
from typing import Any

from looop.model.schema import validate
from looop.model.settings import Settings
from looop.store.profile import Profile
from looop.store.settings import read_settings
from looop.store.settings_edits import SettingsFile, editing


def name_of_path(profile: Profile, settings: Settings, path: Path) -> str | None:
    real = path.resolve()
    return next((name for name, repo in settings.repos.items() if profile.expand(repo.path).resolve() == real), None)


def name_for(profile: Profile, settings: Settings, path: Path) -> str:
    """The one that it has, or else a free one like its folder's."""
    stem = re.sub(r"[^\w-]+", "-", path.name).strip("-")[:40] or "repo"
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return name_of_path(profile, settings, path) or next(name for name in names if name not in settings.repos)


def entry_of(profile: Profile, name: str) -> dict[str, Any]:
    """As the person wrote it. Empty if there is none."""
    read_settings(profile)
    entry = SettingsFile.of(profile).document().get("repos", {}).get(name, {})
    return {"path": entry} if isinstance(entry, str) else dict(entry)


def write_entry(profile: Profile, name: str, entry: dict[str, Any] | None) -> Settings:
    """None removes it. Raises BadInput, and writes nothing, if the settings would not be valid."""
    with editing(profile) as file:
        read_settings(profile)
        old = file.document()
        repos = {key: value for key, value in (old.get("repos", {}) | {name: entry}).items() if value is not None}
        new = old | {"repos": repos}
        settings = validate(Settings, new, str(profile.settings))
        file.change_to(new)
    return settings
