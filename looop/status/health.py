"""How the profile is doing, as the pulse and every view of it see it."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Self

from looop.host import files, trees
from looop.host.trees import Identity
from looop.model import fixes
from looop.model.asks import Ask
from looop.model.errors import BadInput, cause_of
from looop.model.frozen import frozen
from looop.model.money import Budget, Quota
from looop.model.settings import Cluster, Settings
from looop.model.state import State
from looop.model.troubles import Trouble
from looop.model.waiting import local_time, span
from looop.pulse.troubles import stored_troubles
from looop.store import allowances, asks, fleet, tasks
from looop.store.holder import Holder, running_pulse
from looop.store.ledger import Ledger
from looop.store.profile import Profile
from looop.store.settings import read_settings, settings_in_force
from looop.store.vitals import FROZEN_AFTER_S, Vitals
from looop.store.writer import read_state

SHOWN_TASKS = 20
MIN_FREE_BYTES = 1024 * 1024
PROBE_TIMEOUT_S = 2


@frozen
class Health:
    profile: Profile
    pulse: Identity | None
    paused: bool
    vitals: Vitals
    settings: Settings | None
    ledger: Ledger
    budget: Budget
    quotas: dict[str, list[Quota]]
    asks: list[Ask]
    """Oldest first, with those that are approved and have yet to run."""
    waiting_asks: list[str]
    task_counts: dict[str, int]
    """How many are on each shelf but the last."""
    runs: list[str]
    """The ids of the loops' runs that are under way."""
    troubles: list[Trouble]
    next_timer: tuple[float, str] | None
    """When the first schedule or follow-up is due, and which that is."""

    @property
    def healthy(self) -> bool:
        return not self.troubles

    @cached_property
    def workers(self) -> list[fleet.WorkerStatus]:
        """Those at work, and the latest others."""
        return [fleet.status_of(self.profile, task) for task in tasks.latest(self.profile, SHOWN_TASKS) if task.turns]

    @property
    def unanswered_asks(self) -> list[Ask]:
        waiting = set(self.waiting_asks)
        return [ask for ask in self.asks if ask.id in waiting]

    @property
    def knows_the_cap(self) -> bool:
        return bool(self.settings) or self.vitals.cap_usd != "unknown"

    @classmethod
    def of(cls, profile: Profile) -> Self:
        pulse, vitals, ledger = running_pulse(profile), Vitals.read(profile), Ledger(profile)
        troubles = [*_of_the_pulse(profile, pulse, vitals), *(p for p in vitals.problems if p.key != "settings")]
        settings, state = None, State()
        try:
            settings = read_settings(profile)
        except BadInput as error:
            troubles.append(
                Trouble(
                    "settings", str(error), f"mend it with {fixes.EDIT}; a running pulse keeps its last good settings"
                )
            )
        try:
            state = read_state(profile)
        except BadInput as error:
            troubles.append(Trouble("state", str(error), "the next tick sets it aside and goes on"))
        in_force = settings or settings_in_force(profile)
        open_asks, damaged_asks = asks.read_all(profile)
        troubles += stored_troubles(profile, state, in_force, ledger, damaged_asks)
        if settings and settings.cluster and all(each.key != "fleet:" for each in troubles):
            troubles += _of_the_cluster(settings.cluster)
        waiting = [ask_id for ask_id in asks.ids(profile) if ask_id not in state.approved]
        budget = allowances.budget(profile, ledger, in_force)
        timers = [(timer.due, key) for key, timer in state.timers.items()]
        timers += [(timer.due, f"loop {name}") for name, timer in state.loop_timers.items()]
        timers += [(state.follow_up.until, "another look that it asked for")] if state.follow_up else []
        vitals = vitals if Holder.live(profile) else replace(vitals, doing="")
        runs = files.stems_in(profile.active_runs, ".json")
        return cls(
            profile=profile,
            pulse=pulse,
            paused=profile.paused.exists(),
            vitals=vitals,
            settings=settings,
            ledger=ledger,
            budget=budget,
            quotas=state.current_quotas(profile.clock()),
            asks=open_asks,
            waiting_asks=waiting,
            task_counts={shelf: len(tasks.ids(profile, shelf)) for shelf in tasks.SHELVES[:-1]},
            runs=runs,
            troubles=troubles,
            next_timer=min(timers, default=None),
        )


def _of_the_cluster(cluster: Cluster) -> Iterator[Trouble]:
    import socket

    host, _, port = cluster.address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), PROBE_TIMEOUT_S).close()
    except (OSError, OverflowError) as error:
        yield Trouble(
            "cluster", f"Temporal at {cluster.address} cannot be reached: {cause_of(error)}", "new workers wait for it"
        )


def _of_the_pulse(profile: Profile, pulse: Identity | None, vitals: Vitals) -> Iterator[Trouble]:
    last_good = (
        f"the last good tick was at {local_time(vitals.last_good_tick)}"
        if vitals.last_good_tick
        else "no tick has gone well"
    )
    process = pulse and pulse.process()
    if not profile.root.is_dir():
        yield Trouble("pulse", f"there is no profile at {profile.root}", "`looop init` makes one")
        return
    if not (pulse and process):
        last = Holder.recorded(profile)
        died = last and last.role == "pulse"
        message = f"the pulse died; {last_good}" if died else "the pulse is not running"
        yield Trouble("pulse", message, "`looop up` starts it", alerts=bool(died))
    elif trees.is_suspended(process) or (vitals.pid == pulse.pid and vitals.silent_s > FROZEN_AFTER_S):
        message = f"the pulse is frozen: no sign of life for {span(vitals.silent_s)}; {last_good}"
        yield Trouble("pulse", message, "`looop down` ends it, and `looop up` starts another")
    if vitals.error:
        yield Trouble("tick", f"ticks fail: {vitals.error}; {last_good}", "see events.jsonl; it keeps trying")
    if shutil.disk_usage(profile.root).free < MIN_FREE_BYTES:
        yield Trouble("disk", f"the disk that holds {profile.root} is full", "make room; it then goes on by itself")
