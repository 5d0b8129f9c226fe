"""What the settings open to every confined command, and whether commands are confined at all."""

import os
import re
from pathlib import Path

from looop.host import bubblewrap, self_test
from looop.model import fixes
from looop.model.errors import BadInput
from looop.model.settings import Settings
from looop.model.workers import Grants
from looop.sandbox import seatbelt
from looop.store.profile import Profile

APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")

_NO_NAMESPACES = re.compile(r"RTM_NEW(ADDR|LINK)|[ug]id map|namespace")
_INSTALL = "sudo apt-get install bubblewrap  # or with dnf, zypper or pacman"
_ALLOW_IN_APPARMOR = (
    "sudo apt-get install -y bubblewrap apparmor-profiles"
    " && sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/"
    " && sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
)
_ALLOW_NAMESPACES = "sudo sysctl -w user.max_user_namespaces=15000  # in a container, its runtime has to allow them"


def sandbox_works(profile: Profile) -> bool:
    return not _why_not(profile)


def why_no_sandbox(profile: Profile) -> tuple[str, str] | None:
    """The cause, and a command to paste: the fix, or where none is known, one that shows more."""
    if not (cause := _why_not(profile)):
        return None
    if is_forbidden_by_apparmor(profile):
        return f"AppArmor forbids user namespaces: {cause}", _ALLOW_IN_APPARMOR
    if cause == self_test.NO_BASH:
        return cause, _INSTALL.replace("bubblewrap", "bash")
    if seatbelt.is_installed():
        return cause, f"{seatbelt.PROGRAM} -p '(version 1) (allow default)' /usr/bin/true  # fails in another sandbox"
    if _NO_NAMESPACES.search(cause):
        return cause, _ALLOW_NAMESPACES
    if cause == bubblewrap.NOT_INSTALLED:
        return cause, _INSTALL
    return cause, "type -a bwrap; bwrap --version  # the first has to be bubblewrap 0.6 or later"


def is_forbidden_by_apparmor(profile: Profile) -> bool:
    """The agent CLIs' own sandboxes then fail too."""
    cause = _why_not(profile)
    may_be_its_doing = cause == bubblewrap.NOT_INSTALLED or _NO_NAMESPACES.search(cause)
    try:
        return bool(may_be_its_doing) and APPARMOR_SWITCH.read_text().strip() == "1"
    except OSError:
        return False


def _why_not(profile: Profile) -> str:
    why_not = seatbelt.why_not if seatbelt.is_installed() else bubblewrap.why_not
    return why_not(profile.search_path)


def would_be_confined(profile: Profile, settings: Settings) -> bool:
    """Whether a worker that starts now gets looop's sandbox. On a node, each does."""
    return bool(settings.cluster) or sandbox_works(profile)


def grants(profile: Profile, settings: Settings) -> Grants:
    """Raises BadInput for a grant that would let a worker write what governs it."""
    read = [os.path.realpath(profile.expand(path)) for path in settings.sandbox.read]
    write = [os.path.realpath(profile.expand(path)) for path in settings.sandbox.write]
    for entry, path in zip(settings.sandbox.write, map(Path, write), strict=True):
        fix = f"{fixes.to_unset('sandbox.write', entry)} removes it"
        for guarded in (*profile.real_folders, profile.keys.resolve(), profile.settings.resolve()):
            if guarded.is_relative_to(path) or path.is_relative_to(guarded):
                raise BadInput(
                    f"{profile.settings}: sandbox.write: {path} overlaps {guarded}, which no worker may write; {fix}"
                )
        if not path.exists():
            raise BadInput(f"{profile.settings}: sandbox.write: there is no {path}; {fix}")
    given = settings.sandbox
    return Grants(read, write, given.hosts, given.max_memory_gb, given.max_processes, given.max_disk_gb)
