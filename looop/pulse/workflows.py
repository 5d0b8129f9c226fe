"""Which workflow a task has. This is the one place at which the queue meets the loops."""

from looop.model.settings import Settings
from looop.model.tasks import Task
from looop.store.writer import Writer
from looop.tasks.plain import PlainWorkflow
from looop.tasks.workflow import Workflow, Workflows


def workflows(writer: Writer, settings: Settings) -> Workflows:
    plain = PlainWorkflow(writer, settings)

    def of(task: Task) -> Workflow:
        """The others are loaded only when needed, as that would slow every worker's start."""
        is_auto = settings.lands_by_itself(task.repo)
        if task.loop:
            from looop.loops.workflow import LoopWorkflow

            return LoopWorkflow(writer, task.id, lands_by_itself=is_auto)
        if is_auto:
            from looop.tasks.auto import AutoWorkflow

            return AutoWorkflow(writer, settings, task)
        return plain

    return of
