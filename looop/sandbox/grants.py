"""What the settings open to every confined command, and whether commands are confined at all."""

import os
from pathlib import Path

from looop.host import bubblewrap
from looop.model.errors import BadInput
from looop.model.settings import Settings
from looop.model.workers import Grants
from looop.store.profile import Profile


def sandbox_works(profile: Profile) -> bool:
    return not bubblewrap.why_not(profile.search_path)


def would_be_confined(profile: Profile, settings: Settings) -> bool:
    """Whether a worker that starts now gets looop's sandbox. On a node, each does."""
    return bool(settings.cluster) or sandbox_works(profile)


def grants(profile: Profile, settings: Settings) -> Grants:
    """Raises BadInput for a grant that would let a worker write what governs it."""
    read = [os.path.realpath(profile.expand(path)) for path in settings.sandbox.read]
    write = [os.path.realpath(profile.expand(path)) for path in settings.sandbox.write]
    for path in map(Path, write):
        for guarded in (*profile.real_folders, profile.keys.resolve(), profile.settings.resolve()):
            if guarded.is_relative_to(path) or path.is_relative_to(guarded):
                raise BadInput(
                    f"{profile.settings}: sandbox.write: {path} overlaps {guarded}, which no worker may write"
                )
        if not path.exists():
            raise BadInput(f"{profile.settings}: sandbox.write: there is no {path}")
    return Grants(read, write, settings.sandbox.hosts)
