"""Starting the pulse in the background, and stopping it."""

import signal
import time
from contextlib import suppress

from looop.host import files, process, trees
from looop.model.errors import LooopError
from looop.store import fleet, landings, lock, syncs
from looop.store.holder import Holder, running_pulse
from looop.store.profile import Profile
from looop.store.vitals import Vitals

START_WITHIN_S = 30
STOP_WITHIN_S = 10


def start(profile: Profile) -> int:
    """Returns the pulse's pid once it is up."""
    files.make_folder(profile.pulse_log.parent)
    argv = process.python("looop", "pulse", "--quiet")
    child = process.detach(argv, profile.user_env, profile.pulse_log)
    deadline = time.monotonic() + START_WITHIN_S
    while time.monotonic() < deadline:
        if (pulse := running_pulse(profile)) and Vitals.read(profile).pid == pulse.pid:
            return pulse.pid
        if child.poll() is not None and not pulse:
            break
        time.sleep(0.02)
    said = files.read_from(profile.pulse_log, 0, 2_000).decode(errors="replace").strip()
    raise LooopError(f"the pulse did not start: {said or 'it gave no reason'}")


def has_helpers(profile: Profile) -> bool:
    """Workers, landers and syncers outlive the pulse."""
    return bool(fleet.running_ids(profile) or landings.being_tried(profile) or syncs.under_way(profile))


def stop(profile: Profile) -> int | None:
    """Returns the pid of the pulse that was stopped, if one ran. What a dead one left running is ended too."""
    pulse = running_pulse(profile)
    if running := pulse and pulse.process():
        trees.send([running], signal.SIGTERM)
        trees.send([running], signal.SIGCONT)
        if not trees.wait_gone([running], STOP_WITHIN_S):
            trees.send([running], signal.SIGKILL)
            trees.wait_gone([running], STOP_WITHIN_S)
    if Holder.recorded(profile):
        with suppress(lock.Held), lock.held(profile, "request"):
            pass
    return pulse.pid if pulse else None
