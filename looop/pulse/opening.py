"""Becoming the writer of a profile, whatever its format."""

from contextlib import suppress

from looop.model.errors import Refused
from looop.store import lock
from looop.store.holder import running_pulse
from looop.store.profile import FORMAT, Profile
from looop.store.writer import Writer


def open_writer(profile: Profile) -> Writer:
    """The caller holds the lock."""
    writer = Writer(profile)
    if profile.check_format() != FORMAT:
        from looop.pulse.migration import migrate

        writer.refresh()
        migrate(writer)
    return writer


def upgrade(profile: Profile) -> None:
    """So that a command which only reads finds the present format too."""
    with suppress(lock.Held), lock.held(profile, "request"):
        open_writer(profile)
    if (pulse := running_pulse(profile)) and profile.check_format() != FORMAT:
        how = "`looop down --keep-workers` and then `looop up` bring it up to date"
        raise Refused(f"an older looop (pid {pulse.pid}) is running on this profile; {how}")
