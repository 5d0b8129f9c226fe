"""What each tick looks after before it chooses a move: turns that have ended, the queue, and schedules."""

from dataclasses import replace

from looop.model import schedules
from looop.model.waiting import HOUR_S, Wait
from looop.model.world import World, hash_of, with_writes
from looop.pulse.backlogs import follow_backlogs
from looop.pulse.landing import advance_landings
from looop.pulse.session import Session
from looop.repos.cleanup import remove_old_environments
from looop.store import commits
from looop.tasks import steering
from looop.tasks.booking import book_ended_turns
from looop.tasks.cleanup import clean_up
from looop.tasks.landing.noticing import notice_merges
from looop.tasks.queue import Pass
from looop.tasks.recurring import fire_due

MERGES_EVERY_S = 30


def look_after_workers(session: Session) -> None:
    writer, now = session.writer, session.profile.clock()
    book_ended_turns(writer)
    steering.hold_to_the_cap(writer, session.settings)
    steering.note_the_stuck(writer, session.settings)
    if not session.cleaned.holds(now):
        session.cleaned = Wait(now, now + min(session.settings.worker_retention, HOUR_S))
        clean_up(session.profile, session.settings.worker_retention)
        remove_old_environments(session.profile)


def advance_the_queue(session: Session) -> Pass:
    """This comes before the sensors are read, so that a free seat waits for none of them."""
    writer, settings, now = session.writer, session.settings, session.profile.clock()
    if session.paused or session.stopping:
        return Pass()
    session.next_recurring = fire_due(writer)
    if not session.merges_noticed.holds(now):
        session.merges_noticed = Wait(now, now + MERGES_EVERY_S)
        notice_merges(writer, settings)
        session.backlog_problems = follow_backlogs(writer, settings)
    heard = session.pulls.hear(settings)
    passed = session.queue.advance(settings)
    session.pulls.start(settings)
    return replace(passed, lines=[*heard, *passed.lines, *advance_landings(writer, settings)])


def fire_schedules(session: Session, world: World) -> World:
    """A one-shot's file goes in the same commit as its note. Returns the world without it."""
    profile, files = session.profile, session.schedule_files
    fired = schedules.fire(
        session.state, {key: file.schedule for key, file in files.items()}, profile.zone, profile.clock()
    )
    session.writer.stage(state=fired.state)
    for key in fired.keys:
        session.log.info("schedule.fired", detail=key)
    if spent := [key for key in fired.keys if key not in fired.state.timers]:
        world = replace(world, wiring=with_writes(world.wiring, dict.fromkeys(spent)))
        session.writer.stage(state=replace(fired.state, policy_hash=hash_of(world.policy)))
        with session.history.recording(f"Remove {', '.join(spent)}, which fell due"):
            session.writer.commit(*(commits.drop(profile.root / key) for key in spent))
    return world
