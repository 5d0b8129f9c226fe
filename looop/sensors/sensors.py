"""The sensors: each runs in the background when it is due, and its latest reading is always at hand."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from looop.host import files
from looop.model.settings import Settings
from looop.model.waiting import Wait
from looop.model.world import Reading
from looop.sensors.reading import stored_path, stored_reading, take_reading
from looop.sensors.scripts import Script, Scripts
from looop.store.profile import Profile

MAX_PARALLEL = 32


@dataclass
class _Sensor:
    script: Script
    reading: Reading | None = None
    started: float | None = None
    """When its latest run began; None makes it due."""
    run: Future[Reading] | None = None
    outdated: bool = False
    """The run under way began before a change that it must see, so its reading is dropped."""


class Sensors:
    def __init__(self, profile: Profile, *, stores: bool = True, on_reading: Callable[[], None] = lambda: None) -> None:
        """`on_reading` is called from another thread."""
        self._profile, self._stores, self._on_reading = profile, stores, on_reading
        self._scripts = Scripts(profile)
        self._sensors: dict[str, _Sensor] = {}
        self._pool = ThreadPoolExecutor(MAX_PARALLEL, "sensor")
        self._round = Wait(0, 0)
        self._closing = self._tidy = False

    @property
    def scripts(self) -> dict[str, Script]:
        return {name: sensor.script for name, sensor in self._sensors.items()}

    @property
    def unread(self) -> set[str]:
        return self._scripts.listing.unread

    def start_due(self, settings: Settings, *, everything: bool = False) -> list[Future[Reading]]:
        """Sensors with no interval of their own run together, once a round, so that one decision sees them all."""
        self._follow_scripts()
        now = self._profile.clock()
        new_round = not 0 <= now - self._round.since < settings.interval
        began = now if new_round else self._round.since
        self._round = Wait(began, began + settings.interval)
        started = []
        for sensor in self._sensors.values():
            self._collect(sensor)
            if not sensor.run and (everything or _is_due(sensor, now, new_round=new_round)):
                sensor.started, sensor.outdated = now, False
                sensor.run = self._pool.submit(self._read, sensor.script, settings.sensor_timeout, sensor.reading)
                sensor.run.add_done_callback(lambda _: self._on_reading())
                started.append(sensor.run)
        return started

    def latest(self) -> dict[str, Reading]:
        for sensor in self._sensors.values():
            self._collect(sensor)
        return {name: sensor.reading for name, sensor in self._sensors.items() if sensor.reading}

    def again(self, names: Iterable[str], *, distrust_running: bool = False) -> None:
        """Makes these sensors due, also for a later process."""
        for sensor in filter(None, map(self._sensors.get, names)):
            sensor.started = None
            sensor.outdated |= distrust_running
            self._date_stored(sensor)

    @property
    def running(self) -> set[str]:
        return {name for name, sensor in self._sensors.items() if sensor.run and not sensor.run.done()}

    @property
    def round_is_read(self) -> bool:
        """Whether only sensors with an interval of their own are still running."""
        return all(self._sensors[name].script.interval_s for name in self.running)

    def has_news(self) -> bool:
        return any(s.run.done() if s.run else s.started is None for s in self._sensors.values())

    def waits(self) -> list[Wait]:
        """When one of these ends, a sensor is due."""
        return [self._round, *filter(None, (_own_wait(s) for s in self._sensors.values() if not s.run))]

    def close(self) -> None:
        self._closing = True
        self._pool.shutdown(cancel_futures=True)

    def _read(self, script: Script, timeout_s: float, last: Reading | None) -> Reading:
        return take_reading(self._profile, script, timeout_s, lambda: self._closing, last)

    def _follow_scripts(self) -> None:
        scripts = self._scripts.refresh()
        if self._stores and (not self._tidy or self._sensors.keys() - scripts.keys()):
            self._tidy = True
            for stored in (*self._profile.readings.glob("*"), *self._profile.sensor_memory.glob("*")):
                if stored.stem not in scripts and not stored.name.startswith("."):
                    stored.unlink(missing_ok=True)
        self._sensors = {name: self._sensors.get(name) or self._restore(script) for name, script in scripts.items()}
        for name, sensor in self._sensors.items():
            if sensor.script != scripts[name]:
                sensor.script, sensor.started, sensor.outdated = scripts[name], None, True

    def _collect(self, sensor: _Sensor) -> None:
        if not (sensor.run and sensor.run.done()):
            return
        run, sensor.run = sensor.run, None
        reading = run.result()
        if sensor.outdated:
            return
        is_new = not sensor.reading or reading.text != sensor.reading.text
        if is_new or reading.printed:  # A restored reading lacks the output, by which the next run is recognised.
            sensor.reading = reading
        if is_new and self._stores:
            with suppress(OSError):  # It is only a copy, for people and for the next start.
                files.write(stored_path(self._profile, sensor.script.name), reading.text + "\n", sync=False)
        self._date_stored(sensor)

    def _date_stored(self, sensor: _Sensor) -> None:
        """A stored reading's time says when the sensor last ran, so that its own interval outlasts this process."""
        if self._stores and sensor.script.interval_s:
            with suppress(OSError):
                os.utime(stored_path(self._profile, sensor.script.name), (sensor.started or 0,) * 2)

    def _restore(self, script: Script) -> _Sensor:
        sensor = _Sensor(script, stored_reading(self._profile, script.name))
        if sensor.reading and script.interval_s and not script.watch:
            with suppress(OSError):
                stored = stored_path(self._profile, script.name).stat()
                sensor.started = stored.st_mtime if stored.st_ctime_ns > script.path.stat().st_ctime_ns else None
        return sensor


def _is_due(sensor: _Sensor, now: float, *, new_round: bool) -> bool:
    if own := _own_wait(sensor):
        return not own.holds(now)
    return new_round or sensor.started is None


def _own_wait(sensor: _Sensor) -> Wait | None:
    if sensor.started is None or not sensor.script.interval_s:
        return None
    return Wait(sensor.started, sensor.started + sensor.script.interval_s)
