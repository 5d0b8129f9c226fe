"""Rendering the page. Every value that a template prints is masked, made printable and escaped."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from looop.host import files
from looop.model.errors import BadInput
from looop.model.text import printable, usd
from looop.model.waiting import local_day, span
from looop.snapshots.chain import Chain
from looop.status.asks import waiting_asks
from looop.status.cost import today_in_words
from looop.status.health import Health
from looop.status.runs import run_in_words
from looop.status.summary import pulse_in_words
from looop.status.why import explain
from looop.store import fleet, journal, loop_runs
from looop.store.ledger import Ledger
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder

MOVES, DAYS, RUNS, WORKERS, LOG_LINES = 60, 14, 8, 12, 200


@dataclass(frozen=True)
class Chart:
    days: list[tuple[date, float]]
    cap_usd: float | None

    def share(self, amount: float) -> float:
        """Of the chart's height."""
        return amount / (1.1 * max(self.cap_usd or 0, *(spent for _, spent in self.days)) or 1)


class Page:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._templates = Environment(
            loader=PackageLoader("looop.web"),
            autoescape=True,
            undefined=StrictUndefined,
            finalize=self._as_text,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.globals |= {"usd": usd, "span": span, "run_in_words": run_in_words}

    def whole(self, token: str) -> str:
        profile, now = self._profile, self._profile.clock()
        health, totals, asks = Health.of(profile), Ledger(profile).totals(), []
        with suppress(BadInput):  # A damaged state is among the troubles.
            asks = waiting_asks(profile)[0]
        days = [local_day(now) - timedelta(days=back) for back in reversed(range(DAYS))]
        runs = [
            run
            for name in files.names_in(profile.loop_runs)
            if "." not in name
            for run in loop_runs.of_loop(profile, name, RUNS)
        ]
        return self._templates.get_template("page.html").render(
            token=token,
            root=profile.root,
            health=health,
            pulse=pulse_in_words(health, now),
            today=today_in_words(health.budget),
            chart=Chart([(day, totals.day_usd(str(day))) for day in days], health.budget.cap_usd),
            asks=asks,
            moves=[journal.fields_of(line) for line in reversed(journal.tail(profile, MOVES)) if line.strip()],
            workers=sorted(health.workers, key=lambda each: (not each.task.is_under_way, -each.task.created))[:WORKERS],
            runs=sorted(runs, key=lambda run: -run.started)[:RUNS],
        )

    def why(self, name: str) -> str:
        chain = Chain.to_read(self._profile)
        return self._templates.get_template("why.html").render(told=explain(chain, chain.find(name)))

    def log(self, worker_id: str) -> str:
        log = WorkerFolder.of(self._profile, fleet.require(self._profile, worker_id).task.id).log
        return self._templates.get_template("log.html").render(lines=files.last_lines(log, LOG_LINES, files.size(log)))

    def _as_text(self, value: Any) -> Any:
        return value if isinstance(value, Markup) else printable(self._profile.secrets.mask(str(value)))
