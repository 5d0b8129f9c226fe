"""The pulse: tick, sleep, and again, whatever goes wrong in a tick."""

import queue
import time
from contextlib import closing, suppress
from dataclasses import replace

from looop.host import files, memory
from looop.model.errors import cause_of
from looop.model.waiting import FRESH_ATTEMPTS, Wait
from looop.pulse.chat_keeper import ChatKeeper
from looop.pulse.pacing import Echoes, next_wake
from looop.pulse.report import report_error
from looop.pulse.session import Session
from looop.pulse.tick import tick
from looop.pulse.watcher import Watcher
from looop.store import fleet, landings, requests, syncs
from looop.store.lock import Lost
from looop.store.vitals import BEAT_S
from looop.store.worker_folder import WorkerFolder

LONGEST_RETRY_S = 30
PATIENCE_S = 5


class Pulse:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._bell: queue.SimpleQueue[None] = queue.SimpleQueue()  # Unlike an Event, safe in a signal handler.
        session.ring = lambda: self._bell.put(None)
        session.hurried = self._is_hurried
        self._watcher = Watcher(session.profile, session.ring)
        self._chat = ChatKeeper(session.profile)
        self._echoes = Echoes()
        self._stirred: set[str] = set()
        self._edited, self._began = False, 0.0
        self._moves = self._errors = 0

    def run(self) -> None:
        session = self._session
        memory.give_back_large_blocks()
        files.make_folder(session.profile.requests)
        session.log.info("pulse.start", detail=f"{session.profile.root}, runner {session.settings.runner}")
        with closing(self._watcher), closing(self._chat):
            self._chat.keep()
            self._follow()
            while not session.stopping:
                self._sleep(self._tick())
        session.log.info("pulse.stop")

    def _tick(self) -> Wait:
        session, clock = self._session, self._session.profile.clock
        try:
            began, self._began = clock(), time.monotonic()
            outcome = tick(session)
            if self._follow():
                return Wait(0, 0)
        except Lost:
            raise
        except Exception as error:
            return self._survive(error)
        if outcome.halted:
            self._errors += 1
            return Wait(began, outcome.until or began)
        self._errors, self._moves = 0, self._moves + 1 if outcome.moved else 0
        if outcome.moved:
            self._echoes = Echoes()
        waits = [*session.sensors.waits(), *session.queue.waits(session.next_recurring), *session.pulls.waits()]
        holds = (attempt.hold for attempt in landings.attempts(session.profile).values())
        waits += [hold.wait for hold in holds if hold and hold.wait.holds(clock())]
        return next_wake(outcome, self._moves, session.state, waits, began)

    def _follow(self) -> bool:
        """Whether to tick again at once: a new watch may have missed events, and a new trouble is yet to be told."""
        session, scripts = self._session, self._session.sensors.scripts
        if is_new := self._watcher.follow(scripts, session.settings.interval):
            session.sensors.again(name for name, script in scripts.items() if script.watch)
        known, session.watch_trouble = session.watch_trouble, self._watcher.trouble()
        return is_new or (known is None) != (session.watch_trouble is None)

    def _survive(self, error: Exception) -> Wait:
        """An error is logged once, however often it recurs."""
        session, now, cause = self._session, self._session.profile.clock(), cause_of(error)
        if cause != session.vitals.error:
            session.log.error("tick.error", detail=cause, exc_info=not isinstance(error, OSError))
        session.vitals = replace(session.vitals, last_tick=now, error=cause, doing="", outcome=None).written(
            session.profile
        )
        if (errors := self._errors + 1) >= FRESH_ATTEMPTS:
            report_error(session, cause)
        self._errors = errors
        return Wait(now, now + min(self._errors, session.settings.interval, LONGEST_RETRY_S))

    def _sleep(self, wait: Wait) -> None:
        """Naps are short, and the wall clock is read after each: it may have stepped, or the machine slept."""
        session = self._session
        while not session.stopping:
            session.beat()
            self._chat.keep()
            now, settles_in_s = session.profile.clock(), self._watcher.settles_in_s()
            naps = [BEAT_S, wait.until - now] if settles_in_s is None else [settles_in_s]
            if (echo_s := self._respond_to_stirring()) > 0:
                naps.append(echo_s)
            if settles_in_s == 0 or (settles_in_s is None and (not wait.holds(now) or self._has_news())):
                break
            with suppress(queue.Empty):
                self._bell.get(timeout=max(min(naps), 0))
        self._edited = self._watcher.take_edits()
        while not self._bell.empty():
            self._bell.get()

    def _has_news(self) -> bool:
        """After an error, news may be what the tick keeps failing on, so it waits for the retry."""
        session = self._session
        if self._errors:
            return not session.vitals.error and bool(requests.pending(session.profile))
        errands = [
            *landings.being_tried(session.profile),
            *syncs.under_way(session.profile, syncs.repos(session.settings)),
        ]
        has_work = (
            session.queue.is_behind or any(not folder.is_supervised() for folder in errands)
        ) and not session.paused
        return bool(
            has_work or session.sensors.has_news() or requests.pending(session.profile) or self._workers_have_news()
        )

    def _workers_have_news(self) -> bool:
        profile, alerted = self._session.profile, self._session.state.alerted
        troubles = {trouble.key for trouble in fleet.troubles(profile)}
        gone = (not WorkerFolder.of(profile, worker_id).is_supervised() for worker_id in fleet.running_ids(profile))
        return any(gone) or troubles != {key for key in alerted if key.startswith("fleet:")}

    def _respond_to_stirring(self) -> float:
        """Makes stirred sensors due, or says how long they still have to wait."""
        self._stirred |= self._watcher.take_stirred()
        if not self._stirred:
            return 0
        if (left_s := self._echoes.ready_at - time.monotonic()) > 0:
            return left_s
        self._echoes.responded(time.monotonic())
        self._session.sensors.again(self._stirred)
        self._stirred = set()
        return 0

    def _is_hurried(self) -> bool:
        """A policy edit and an approval wait for no slow sensor; its reading comes later, as news.

        A watched path waits only for its own sensor: to go on without that one would be to act on an old reading.
        """
        session = self._session
        self._stirred |= self._watcher.take_stirred()
        if time.monotonic() - self._began > PATIENCE_S and session.sensors.round_is_read:
            return True  # Nor does anything wait long for one that keeps its own time, as a test suite does.
        is_edited = self._edited or self._watcher.settles_in_s() == 0
        return bool(is_edited or session.state.approved or self._stirred - session.sensors.running)
