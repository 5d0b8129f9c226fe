"""The loops' share of a tick: a trigger that has fired adds a task."""

from collections.abc import Mapping
from dataclasses import replace

from looop.loops.catalog import Catalog
from looop.loops.starting import fire_trigger
from looop.model.errors import BadInput, Refused
from looop.model.outcomes import Outcome
from looop.model.settings import Settings
from looop.model.world import Reading
from looop.store import loop_runs
from looop.store.writer import Writer


class Triggers:
    def __init__(self, writer: Writer) -> None:
        self._writer, self.catalog = writer, Catalog(writer.profile)
        self.refused: dict[str, str] = {}
        """Why each loop whose trigger has fired cannot start."""

    def fire_one(self, settings: Settings, readings: Mapping[str, Reading]) -> Outcome | None:
        writer, loops = self._writer, self.catalog.loops
        idle = [name for name in loops if not loop_runs.active_id(writer.profile, name)]
        self.refused = {name: why for name, why in self.refused.items() if name in idle}
        scheduled = {name for name, loop in loops.items() if loop.spec.trigger.type == "scheduled"}
        if writer.state.loop_timers.keys() - scheduled:
            timers = {name: timer for name, timer in writer.state.loop_timers.items() if name in scheduled}
            writer.stage(state=replace(writer.state, loop_timers=timers))
        for name in idle:
            self.refused.pop(name, None)
            try:
                with writer.transaction():
                    outcome = fire_trigger(writer, settings, loops[name], readings)
                if outcome:
                    return outcome
            except (Refused, BadInput) as refusal:
                self.refused[name] = str(refusal)
        return None
