"""Delivers the outbox from a thread of its own. A failed delivery is tried again, and only where it failed."""

import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from looop.alerts.targets import Target, deliver, targets
from looop.host import files
from looop.model.errors import BadInput
from looop.model.settings import Settings
from looop.model.text import digest
from looop.model.waiting import HOUR_S, MINUTE_S, Wait
from looop.store import outbox, records
from looop.store.outbox import Alert
from looop.store.profile import Profile

FIRST_RETRY_S = 5
MAX_WAITING = 200
PING_TIMEOUT_S = 10


class AlertSender:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._round: threading.Thread | None = None
        self._pinging: threading.Thread | None = None
        self._pinged = Wait(0, 0)
        self._closing = False

    def send(self, settings: Settings) -> None:
        """Starts a round if there is anything to deliver, and returns at once."""
        if (self._round and self._round.is_alive()) or not outbox.paths(self._profile):
            return
        self._round = threading.Thread(target=self._deliver_all, args=(settings,), daemon=True)
        self._round.start()

    def ping(self, settings: Settings) -> None:
        """Tells an outside monitor that ticks still end well, at most once a minute."""
        now = self._profile.clock()
        if settings.notify.ping and not self._pinged.holds(now):
            self._pinged = Wait(now, now + min(settings.interval, MINUTE_S) * 0.9)
            self._pinging = threading.Thread(target=_get, args=(settings.notify.ping,), daemon=True)
            self._pinging.start()

    def wait(self, timeout_s: float) -> None:
        for thread in filter(None, (self._round, self._pinging)):
            thread.join(timeout_s)

    def close(self, patience_s: float) -> None:
        """What is not delivered by then stays in the outbox for the next writer."""
        self.wait(patience_s)
        self._closing = True
        self.wait(patience_s)

    def _deliver_all(self, settings: Settings) -> None:
        wanted, seen = targets(self._profile, settings.notify), set[Path]()
        with suppress(OSError):
            while waiting := [path for path in outbox.paths(self._profile) if path not in seen]:
                seen.update(waiting)
                for path in waiting[:-MAX_WAITING]:
                    files.remove(path)
                for path in waiting[-MAX_WAITING:]:
                    self._deliver(path, wanted)

    def _deliver(self, path: Path, wanted: list[Target]) -> None:
        now = self._profile.clock()
        try:
            alert = records.load(Alert, path)
        except BadInput:
            alert = Alert("trouble", f"an alert was damaged before it could be sent: {path.name}")
        if alert is None or self._closing or (alert.retry and alert.retry.holds(now)):
            return
        errors = {
            key: deliver(self._profile, target, alert, lambda: self._closing)
            for target in wanted
            if (key := digest(target.address)[:12]) not in alert.delivered
        }
        if not any(errors.values()):
            files.remove(path)
            return
        delivered = (*alert.delivered, *(key for key, error in errors.items() if not error))
        retry = Wait(now, now + min(FIRST_RETRY_S * 2 ** min(alert.attempts, 10), HOUR_S))
        again = replace(
            alert, delivered=delivered, attempts=alert.attempts + 1, retry=retry, error=max(errors.values())
        )
        files.write(path, records.dump(again))


def _get(url: str) -> None:
    """A ping that fails is not retried: its absence is what the monitor is there to notice."""
    import urllib.request

    with suppress(Exception), urllib.request.urlopen(url, timeout=PING_TIMEOUT_S):
        pass
