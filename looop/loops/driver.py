"""The loops' share of a tick: one step of one run, or else one trigger."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from looop.loops.catalog import Catalog
from looop.loops.starting import fire_trigger
from looop.loops.steps import Stepper, Waits
from looop.model.errors import BadInput, OverBudget, Refused
from looop.model.loop_runs import Run
from looop.model.outcomes import Outcome
from looop.model.settings import Settings
from looop.model.world import Reading
from looop.store import loop_runs
from looop.store.writer import Writer


class Driver:
    def __init__(self, writer: Writer) -> None:
        self._writer, self.catalog = writer, Catalog(writer.profile)
        self.waiting: dict[str, Refused] = {}
        """Why each run that has a step to take cannot take it yet."""
        self.refused: dict[str, str] = {}
        """Why each loop whose trigger has fired cannot start."""

    def advance(
        self, settings: Settings, readings: Mapping[str, Reading], should_stop: Callable[[], bool]
    ) -> Outcome | None:
        self.waiting, self.refused = {}, {}
        stepper = Stepper(self._writer, settings, should_stop)
        for run in filter(
            None, (self._writer.load(Run, path) for path in loop_runs.active_paths(self._writer.profile))
        ):
            try:
                if outcome := stepper.step(run):
                    return outcome
            except Waits as waits:
                self.waiting[run.id] = waits.why
        return self._trigger(settings, readings)

    @property
    def hold(self) -> Outcome | None:
        """Why nothing happens, if that is because a run waits."""
        for run_id, why in self.waiting.items():
            return Outcome("budget" if isinstance(why, OverBudget) else "backoff", f"run {run_id} waits: {why}")
        return None

    def _trigger(self, settings: Settings, readings: Mapping[str, Reading]) -> Outcome | None:
        writer, loops = self._writer, self.catalog.loops
        timers = {
            n: t
            for n, t in writer.state.loop_timers.items()
            if n in loops and loops[n].spec.trigger.type == "scheduled"
        }
        if timers != writer.state.loop_timers:
            writer.state = replace(writer.state, loop_timers=timers)
        for name, loop in loops.items():
            try:
                if not loop_runs.active_id(writer.profile, name) and (
                    line := fire_trigger(writer, settings, loop, readings)
                ):
                    return Outcome("acted", line, action="start_loop")
            except (Refused, BadInput) as refusal:
                self.refused[name] = str(refusal)
        return None
