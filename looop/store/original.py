"""Telling a profile of the original looop, a tool of the same name, from one of ours."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from looop.host import files
from looop.model.errors import BadInput
from looop.model.text import parse_json
from looop.store.profile import Profile

MAX_BYTES = 256 * 1024

_ITS_KEYS = {"default", "busy_interval", "active_interval", "session_ttl", "tick_command", "worker_command"}


def settings_of(profile: Profile) -> tuple[Path, dict[str, Any]] | None:
    """The original's settings, if this profile has those and none of ours."""
    path = profile.settings if profile.settings.exists() else profile.root / "config.json"
    with suppress(BadInput, ValueError):
        if isinstance(given := parse_json(files.read_text(path, MAX_BYTES) or ""), dict) and "runner" not in given:
            runners = given["runners"].values() if isinstance(given.get("runners"), dict) else []
            if _ITS_KEYS & given.keys() or any(isinstance(each, dict) and "interactive" in each for each in runners):
                return path, given
    return None


def refuse(profile: Profile) -> None:
    if found := settings_of(profile):
        raise BadInput(f"{found[0]}: these are settings of the original looop; `looop init` converts them")
