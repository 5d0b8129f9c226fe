"""All that the writer holds from one tick to the next."""

import concurrent.futures
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from looop.alerts.sender import AlertSender
from looop.loops.triggering import Triggers
from looop.model.errors import cause_of
from looop.model.faults import Fault
from looop.model.guards import Wake
from looop.model.rules import Rule
from looop.model.settings import Settings
from looop.model.settling import after_fault
from looop.model.state import State
from looop.model.text import clip, digest
from looop.model.troubles import Trouble
from looop.model.waiting import Wait
from looop.model.world import RULES, SETTINGS, World, script_key
from looop.policy.documents import Documents
from looop.policy.schedules import ScheduleFile, Schedules
from looop.pulse.opening import open_writer
from looop.pulse.pulls import Pulls
from looop.pulse.requests import RequestHandler, apply_requests
from looop.pulse.resting_queue import RestingQueue
from looop.sensors.sensors import Sensors
from looop.snapshots.chain import ready_to_seal
from looop.snapshots.history import History
from looop.snapshots.signed_policy import SignedPolicy
from looop.store import asks, events, lock
from looop.store.holder import Role
from looop.store.profile import Profile
from looop.store.rules import watch_rules
from looop.store.settings import watch_settings
from looop.store.vitals import BEAT_S, Vitals

SENSOR_POLL_S = 0.02
ALERT_PATIENCE_S = 3


class Session:
    def __init__(self, profile: Profile, held: lock.Lock, log: events.Log) -> None:
        """Raises BadInput for bad settings or rules: there are no last good ones to go on with."""
        self.profile, self.lock, self.log = profile, held, log
        self.settings_file, self.rules_file = watch_settings(profile), watch_rules(profile)
        self.writer = open_writer(profile)
        self.history, self._signed_policy = History(self.writer), SignedPolicy(profile)
        self.documents = Documents(profile)
        self.sensors = Sensors(profile, on_reading=lambda: self.ring())
        self.schedules = Schedules(profile)
        self.schedule_files: dict[str, ScheduleFile] = {}
        self.loops, self.queue = Triggers(self.writer), RestingQueue(self.writer)
        self.pulls = Pulls(self.writer)
        self.damaged_asks = asks.watch_for_damage(profile)
        self.alert_sender = AlertSender(profile)
        self.cleaned = self.merges_noticed = Wait(0, 0)
        self.backlog_problems: dict[str, str] = {}
        self.watch_trouble: Trouble | None = None
        self.next_recurring: float | None = None
        self.vitals = replace(Vitals.read(profile), pid=os.getpid(), error="", doing="", outcome=None).written(profile)
        self.stopping = False
        self.ring: Callable[[], None] = lambda: None
        """Wakes whoever waits between ticks."""
        self.hurried: Callable[[], bool] = lambda: False
        """Whether something has come up that should not wait for slow sensors."""
        self._world = World({}, {})

    @property
    def settings(self) -> Settings:
        return self.settings_file.value

    @property
    def rules(self) -> list[Rule]:
        return self.rules_file.value

    @property
    def state(self) -> State:
        return self.writer.state

    @property
    def paused(self) -> bool:
        return self.profile.paused.exists()

    def stop(self) -> None:
        """Safe to call from a signal handler."""
        self.stopping = True
        self.ring()

    def refresh(self) -> None:
        self.lock.confirm()
        self.settings_file.refresh()
        self.rules_file.refresh()

    def require_signed_policy(self) -> None:
        if self.settings.require_signed_policy:
            self._signed_policy.require()

    def apply_requests(self, *, between_calls: bool = True) -> bool:
        """Whether there were any."""
        handler = RequestHandler(
            self.writer, lambda: self.history, lambda: self.settings, self.attend if between_calls else None
        )
        replies = apply_requests(handler)
        for reply in replies:
            self.log.info("request", detail=clip(reply.message, 500))
        return bool(replies)

    def attend(self) -> bool:
        """What cannot wait while something slow runs: requests, and a sign of life. Returns whether to stop."""
        self.apply_requests(between_calls=False)
        self.beat()
        return self.stopping

    def beat(self) -> None:
        if self.vitals.silent_s > BEAT_S:
            self.vitals = self.vitals.written(self.profile)
            self.alert_sender.send(self.settings)

    def sense(self, *, everything: bool = False) -> World:
        running = set(self.sensors.start_due(self.settings, everything=everything))
        while running and not (self.hurried() or self.attend()):
            running = concurrent.futures.wait(running, SENSOR_POLL_S).not_done
        self.refresh()
        self.require_signed_policy()
        wiring = {script_key(name): script.digest for name, script in self.sensors.scripts.items()}
        self.schedule_files = self.schedules.refresh()
        wiring |= {key: file.digest for key, file in self.schedule_files.items()}
        wiring |= {SETTINGS: digest(self.settings_file.text or ""), RULES: digest(self.rules_file.text or "")}
        catalog = self.loops.catalog.refresh()
        world = World(self.documents.refresh(), self.sensors.latest(), wiring | catalog.digests, catalog.goals)
        if world != self._world:  # The same world keeps its hashes.
            self._world = world
        return self._world

    @contextmanager
    def deciding(self, wake: Wake) -> Iterator[None]:
        """An error after a paid call is a failure like any other, or each retry would pay again."""
        ready_to_seal(self.writer)
        self.log.info("tick.deciding", detail=", ".join(wake.causes[:10]), runner=self.settings.runner)
        self.vitals = replace(self.vitals, doing=f"asking {self.settings.runner} for a decision").written(self.profile)
        spent_usd = self.writer.ledger.totals().total_usd
        try:
            yield
        except Exception as error:
            if self.writer.ledger.totals().total_usd > spent_usd:
                fault = Fault("action", self.profile.secrets.mask(cause_of(error)))
                self.writer.stage(state=after_fault(self.state, "", wake.situation, fault, self.profile.clock()))
            raise


@contextmanager
def open_session(profile: Profile, role: Role, echo: events.Echo | None = None) -> Iterator[Session]:
    """Becomes the writer. On the way out, every process that was started meanwhile is ended."""
    with lock.held(profile, role) as held:
        session = Session(profile, held, events.open_log(profile, echo))
        try:
            yield session
        finally:
            session.sensors.close()
            session.history.close()
            session.alert_sender.close(ALERT_PATIENCE_S)
            lock.end_children(profile, held.holder)
