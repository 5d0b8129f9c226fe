"""Becoming the writer of a profile, whatever its format."""

import time
from contextlib import suppress

from looop.model.errors import Refused
from looop.store import lock
from looop.store.holder import running_pulse
from looop.store.profile import FORMAT, Profile
from looop.store.vitals import Vitals
from looop.store.writer import Writer

PATIENCE_S = 60


def open_writer(profile: Profile) -> Writer:
    """The caller holds the lock."""
    writer = Writer(profile)
    if profile.check_format() != FORMAT:
        from looop.pulse.migration import migrate

        migrate(writer)
    return writer


def upgrade(profile: Profile) -> None:
    """So that a command which only reads finds the present format too. Another writer is waited for."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        with suppress(lock.Held), lock.held(profile, "request"):
            open_writer(profile)
        pulse, opened_by = running_pulse(profile), Vitals.read(profile).pid
        if profile.check_format() == FORMAT:  # Asked last: a pulse of this release migrates before it writes vitals.
            return
        if pulse and pulse.pid == opened_by:
            how = "`looop down --keep-workers` and then `looop up` bring it up to date"
            raise Refused(f"an older looop (pid {pulse.pid}) is running on this profile; {how}")
        if time.monotonic() > deadline:
            raise Refused(f"{profile.root} has an older format, and another looop holds its lock; try again later")
        time.sleep(0.05)
