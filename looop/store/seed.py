"""Setting up a profile from `seed/`. Starter files go only into an empty profile, and overwrite nothing."""

import json
import os
from importlib import resources

from looop.host import files
from looop.model.settings import AGENT_KINDS, NO_RUNNER, Settings
from looop.store import original
from looop.store.profile import FORMAT, Profile

STARTER_FILES = ("PLAYBOOK.md", "goals/setup.md", "sensors/today.sh")


def text_of(name: str) -> str:
    return (resources.files("looop") / "seed" / name).read_text(encoding="utf-8")


def is_empty(profile: Profile) -> bool:
    used = any(map(os.path.lexists, (profile.playbook, profile.rules, profile.journal)))
    return not (used or files.names_in(profile.goals) or files.names_in(profile.sensors))


def installed_agents(profile: Profile) -> list[str]:
    return [kind for kind in AGENT_KINDS if profile.which(kind)]


def set_up(profile: Profile, runner: str | None = None, *, bare: bool = False) -> list[str]:
    """Makes whatever the profile lacks to run, and returns the names of those files. `bare` adds no goal."""
    profile.check_format()
    original.refuse(profile)
    files.make_folder(profile.root)
    made = []
    if is_empty(profile):
        profile.root.chmod(0o700)
        for name in STARTER_FILES[: 1 if bare else None]:
            files.write(profile.root / name, text_of(name), mode=0o700 if name.endswith(".sh") else 0o600)
            made.append(name)
    if not os.path.lexists(profile.settings):
        runner = runner or next(iter(installed_agents(profile)), NO_RUNNER)
        settings = {"runner": runner, "max_daily_usd": Settings().max_daily_usd}
        files.write(profile.settings, json.dumps(settings, indent=2) + "\n")
        made.append(profile.settings.name)
    if not (profile.format.exists() or profile.state.exists()):
        files.write(profile.format, f"{FORMAT}\n")
    return made
