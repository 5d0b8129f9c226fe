"""Settling what a dead writer left: its commit, the action that it had begun, and the call that it was making."""

from dataclasses import replace
from pathlib import Path

from looop.model.money import Allowance, Cost
from looop.model.moves import Move, Result
from looop.model.settings import Settings
from looop.model.text import usd
from looop.pulse.record import record
from looop.store import allowances, journal, tasks
from looop.store.writer import Writer


def recover(writer: Writer, settings: Settings) -> None:
    """No call or action of this process is under way, so whatever is open, and not a worker's, was lost."""
    profile = writer.profile
    writer.refresh()
    if profile.intent.exists():
        if move := writer.load(Move, profile.intent):
            record(writer, move, Result("unknown", "looop died while it ran"))
        else:
            writer.stage(state=replace(writer.state, approved=()))  # One of them may be the action that ran.
            writer.commit(journal.entry(profile, "an action was under way; its outcome is unknown"))
    for path in allowances.paths(profile):
        lost = writer.load(Allowance, path) or _instead_of_damaged(writer, settings, path)
        if lost.worker:
            continue
        writer.stage(state=writer.state.calling(profile.clock()))
        writer.commit(
            *allowances.booking(profile, lost, Cost(lost.if_lost_usd, estimated=True)),
            journal.entry(profile, f"looop died during a call to {lost.runner}; booked {usd(lost.if_lost_usd)} for it"),
        )


def _instead_of_damaged(writer: Writer, settings: Settings, path: Path) -> Allowance:
    """The most that it can have been. A worker's is put back, so that its turn is booked when it ends."""
    for task in tasks.read(writer.profile, "active"):
        if task.turn and task.turn_id == path.stem:
            limit = settings.max_worker_usd
            restored = Allowance(task.turn_id, "worker", task.runner, limit, limit, task.id)
            allowances.keep(writer.profile, restored)
            return restored
    return Allowance(path.stem, "tick", settings.runner, settings.max_tick_usd, settings.max_tick_usd)
