"""Which workflow a task has. This is the one place at which the queue meets the loops."""

from looop.model.settings import Settings
from looop.model.tasks import Task
from looop.store.writer import Writer
from looop.tasks.plain import PlainWorkflow
from looop.tasks.workflow import Workflow, Workflows


def workflows(writer: Writer, settings: Settings) -> Workflows:
    plain = PlainWorkflow(writer, settings)

    def of(task: Task) -> Workflow:
        if not task.loop:
            return plain
        from looop.loops.workflow import LoopWorkflow  # Loading it would slow every worker's start.

        return LoopWorkflow(writer, task.id)

    return of
