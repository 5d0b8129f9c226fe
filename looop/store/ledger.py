"""`cost.jsonl`: one row for each call, append-only. Totals are cached, so only new rows are ever read."""

import json
import math
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from looop.host import files
from looop.model.errors import BadInput
from looop.model.money import PRECISION, Allowance, Cost
from looop.model.text import digest, plural
from looop.model.waiting import local_day, utc_time
from looop.store import commits
from looop.store.profile import Profile

MAX_ROW_BYTES = 64 * 1024
MAX_CACHE_BYTES = 16 * 1024 * 1024
SEAM_BYTES = 256


def row(profile: Profile, allowance: Allowance, cost: Cost, **details: object) -> commits.Change:
    fields = {"ts": utc_time(profile.clock()), "kind": allowance.kind, "id": allowance.id, "runner": allowance.runner}
    fields |= {"id": allowance.worker, "turn": allowance.id} if allowance.worker else {}
    spend = {"cost_usd": round(cost.usd, PRECISION), "estimated": cost.estimated}
    return commits.append(profile.ledger, json.dumps(fields | spend | {k: v for k, v in details.items() if v}))


def high_water(profile: Profile, cost: Cost) -> commits.Change:
    """What has been booked today, kept apart from the ledger and its cache, so that losing both refunds nothing."""
    today = str(local_day(profile.clock()))
    return commits.put(profile.spent, {today: round(_booked_on(profile, today) + cost.usd, PRECISION)})


def _booked_on(profile: Profile, day: str) -> float:
    with suppress(ValueError, TypeError, KeyError):
        return float(json.loads(files.read_from(profile.spent, 0))[day])
    return 0.0


@dataclass
class Totals:
    days: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each local day: usd, calls, estimated_usd, and usd by kind and by runner."""
    lost: dict[str, float] = field(default_factory=dict)
    """Spend that was once in the ledger and has gone from it. It still counts against that day's cap."""
    bad_lines: int = 0
    first_bad_line: int = 0

    lines: int = 0
    offset: int = 0
    seam: str | None = None
    """A digest of the last bytes that were counted. With `written_ns`, it shows an edit of earlier rows."""
    written_ns: int = 0
    zone: str = ""

    @property
    def total_usd(self) -> float:
        return round(sum(day["usd"] for day in self.days.values()) + sum(self.lost.values()), PRECISION)

    @property
    def damage(self) -> str:
        return f"{plural(self.bad_lines, 'line')} cannot be read, the first being line {self.first_bad_line}"

    def day_usd(self, day: str) -> float:
        return float(self.days.get(day, {}).get("usd", 0.0) + self.lost.get(day, 0.0))

    def today_usd(self, now: float) -> float:
        """Rows dated tomorrow count too: they mean that the clock stepped back, which refunds nothing."""
        today = local_day(now)
        return round(self.day_usd(str(today)) + self.day_usd(str(today + timedelta(days=1))), PRECISION)

    def runner_usd(self, runner: str, now: float) -> float:
        return float(self.days.get(str(local_day(now)), {}).get("runners", {}).get(runner, 0.0))

    def count(self, line: bytes) -> None:
        self.lines += 1
        try:
            if line.strip():
                self._add(json.loads(line))
        except (ValueError, TypeError, KeyError, OverflowError, OSError, RecursionError):
            self.bad_lines += 1
            self.first_bad_line = self.first_bad_line or self.lines

    def _add(self, row: dict[str, Any]) -> None:
        usd, ts = row["cost_usd"], row["ts"]
        if isinstance(usd, bool) or not 0 <= usd < math.inf:
            raise ValueError("not an amount")
        if isinstance(ts, str):
            moment = datetime.fromisoformat(ts)
            ts = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        empty = {"usd": 0.0, "calls": 0, "estimated_usd": 0.0, "kinds": {}, "runners": {}}
        day = self.days.setdefault(str(local_day(ts)), empty)
        day["usd"] += usd
        day["calls"] += 1
        day["estimated_usd"] += usd if row.get("estimated") else 0
        for group, key in (("kinds", "kind"), ("runners", "runner")):
            name = str(row.get(key) or "unknown")
            day[group][name] = day[group].get(name, 0.0) + usd


class Ledger:
    def __init__(self, profile: Profile, *, keeps_cache: bool = True) -> None:
        self._profile, self._keeps_cache = profile, keeps_cache
        self._totals: Totals | None = None

    def totals(self) -> Totals:
        path = self._profile.ledger
        known = self._totals or self._cached()
        size = written_ns = 0
        if path.exists():
            found = path.stat()
            size, written_ns = found.st_size, found.st_mtime_ns
        zone = self._profile.zone
        if (known.offset, known.written_ns, known.zone) == (size, written_ns, zone):
            self._totals = known
            return known
        only_grew = known.zone == zone and known.offset < size and known.seam and known.seam == self._seam(known.offset)
        self._totals = None
        totals = self._read_on(known if only_grew else Totals(zone=zone))
        if not only_grew:
            today = str(local_day(self._profile.clock()))
            gone = min(known.day_usd(today) - totals.day_usd(today), known.total_usd - totals.total_usd)
            if not totals.days and not self._profile.commit.exists():
                gone = max(gone, _booked_on(self._profile, today))
            totals.lost = {today: round(gone, PRECISION)} if gone > 1e-6 else {}
        totals.written_ns, totals.seam = written_ns, self._seam(totals.offset)
        self._save(totals)
        self._totals = totals
        return totals

    def _read_on(self, totals: Totals) -> Totals:
        with suppress(FileNotFoundError), self._profile.ledger.open("rb") as file:
            file.seek(totals.offset)
            while line := file.readline(MAX_ROW_BYTES):
                totals.count(line)
                totals.offset += len(line)
        return totals

    def _seam(self, offset: int) -> str | None:
        """None inside a line: a torn row may yet be completed, so nothing can be added on from there."""
        start = max(offset - SEAM_BYTES, 0)
        before = files.read_from(self._profile.ledger, start, offset - start)
        return digest(before) if before.endswith(b"\n") else None

    def _cached(self) -> Totals:
        with suppress(BadInput, TypeError):
            check, _, text = (files.read_text(self._profile.cost_cache, MAX_CACHE_BYTES) or "").partition("\n")
            if check == digest(text):
                return Totals(**json.loads(text))
        return Totals()

    def _save(self, totals: Totals) -> None:
        """Any command may write the cache: it checks itself, and nothing depends on it."""
        if self._keeps_cache and self._profile.ledger.exists():
            with suppress(OSError):
                text = json.dumps(asdict(totals))
                files.write(self._profile.cost_cache, f"{digest(text)}\n{text}", sync=False)
