"""Taking in what has happened since the last tick, so that a request finds the tasks as they really are.

With no pulse, each command that shows tasks does this first. So a step loads its code only if it has work.
"""

from looop.model.settings import Settings
from looop.store import allowances, landings, tasks
from looop.store.profile import Profile
from looop.store.writer import Writer


def may_be_behind(profile: Profile) -> bool:
    return landings.has_any(profile) or any(tasks.ids(profile, shelf) for shelf in ("active", "inbox", "landing"))


def catch_up(writer: Writer, settings: Settings) -> None:
    """As `settle`, and also what a person has merged or deleted."""
    from looop.tasks.landing.noticing import notice_merges

    settle(writer, settings)
    notice_merges(writer, settings)


def settle(writer: Writer, settings: Settings) -> None:
    """Takes in the turns and the landings that have ended, and starts nothing."""
    profile = writer.profile
    if allowances.paths(profile):
        from looop.tasks.booking import book_ended_turns

        book_ended_turns(writer)
    if landings.repos(profile) or tasks.ids(profile, "landing"):
        from looop.pulse.landing import catch_up_on_landings

        catch_up_on_landings(writer, settings)
    if tasks.ids(profile, "active"):
        from looop.pulse.workflows import workflows
        from looop.tasks.queue import Queue

        Queue(writer, settings, workflows(writer, settings), may_start=False).advance()
