"""Allowances: money is set aside on disk before a call starts, and becomes a ledger row when it ends."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from looop.host import files
from looop.model.errors import BadInput
from looop.model.money import Allowance, Budget, Cost
from looop.model.settings import Settings
from looop.store import commits, ledger, records
from looop.store.ledger import Ledger
from looop.store.profile import Profile


def path_of(profile: Profile, allowance_id: str) -> Path:
    return profile.allowances / f"{allowance_id}.json"


def paths(profile: Profile) -> list[Path]:
    return [profile.allowances / name for name in files.names_in(profile.allowances)]


def keep(profile: Profile, allowance: Allowance) -> None:
    files.write(path_of(profile, allowance.id), records.dump(allowance))


def booking(profile: Profile, allowance: Allowance, cost: Cost, **details: object) -> list[commits.Change]:
    return [
        ledger.row(profile, allowance, cost, **details),
        ledger.high_water(profile, cost),
        release(profile, allowance),
    ]


def release(profile: Profile, allowance: Allowance) -> commits.Change:
    return commits.drop(path_of(profile, allowance.id))


def budget(profile: Profile, book: Ledger, settings: Settings) -> Budget:
    reserved = sum(allowance.usd for allowance in still_open(profile))
    return Budget(settings.max_daily_usd, book.totals().today_usd(profile.clock()), reserved)


def is_free(profile: Profile, book: Ledger, settings: Settings, runner_name: str) -> bool:
    """A runner that has reported spend today is not free after all."""
    runner = settings.runner_named(runner_name)
    return runner is None or (runner.flat_usd == 0 and not book.totals().runner_usd(runner_name, profile.clock()))


def budget_for(profile: Profile, book: Ledger, settings: Settings, runner_name: str) -> Budget | None:
    """None for a free runner, which needs no money."""
    return None if is_free(profile, book, settings, runner_name) else budget(profile, book, settings)


def still_open(profile: Profile) -> Iterator[Allowance]:
    """A damaged one is passed over here; recovery books it before any call is made."""
    for path in paths(profile):
        with suppress(BadInput):
            if allowance := records.load(Allowance, path):
                yield allowance
