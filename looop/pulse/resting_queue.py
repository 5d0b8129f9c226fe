"""The pulse's queue. It is gone through again only once something has happened that could move a task."""

from dataclasses import replace

from looop.model.admission import Later
from looop.model.settings import Settings
from looop.model.text import plural
from looop.model.waiting import Wait, next_midnight
from looop.pulse.workflows import workflows
from looop.store import tasks
from looop.store.writer import Writer
from looop.tasks.queue import Pass, Queue


class RestingQueue:
    def __init__(self, writer: Writer) -> None:
        self._writer, self.last = writer, Pass()
        self._seen: tuple[int, Settings] | None = None
        self._since = self._until = 0.0

    def advance(self, settings: Settings) -> Pass:
        writer, now = self._writer, self._writer.profile.clock()
        is_the_same = self._seen is not None and self._seen[0] == writer.commits and self._seen[1] is settings
        if is_the_same and self._since <= now < self._until and not (self.last.polls or self.last.review):
            return replace(self.last, lines=[])
        self.last = Queue(writer, settings, workflows(writer, settings)).advance()
        self._seen, self._since = (writer.commits, settings), now
        self._until = min([next_midnight(now), *(wait.until for wait in self.last.waits.values() if wait.until)])
        return self.last

    @property
    def is_behind(self) -> bool:
        """Whether something has been committed since the last pass, as by a request that came during a call."""
        return self._seen is not None and self._seen[0] != self._writer.commits and self._has_tasks()

    def _has_tasks(self) -> bool:
        return any(tasks.ids(self._writer.profile, shelf) for shelf in ("active", "queued"))

    def waits(self, next_recurring: float | None) -> list[Wait]:
        """When one of these ends, a task may be able to start."""
        now = self._writer.profile.clock()
        return [Wait(now, until) for until in (self._until, next_recurring) if until and until > now]

    def troubles(self) -> dict[str, str]:
        """One message for each kind of wait that is a trouble."""
        by_kind: dict[str, list[tuple[str, Later]]] = {}
        for task_id, wait in self.last.waits.items():
            if wait.is_trouble:
                by_kind.setdefault(wait.waits_for, []).append((task_id, wait))
        return {
            kind: f"task {task_id} waits: {wait.why}" + (f" (so do {plural(len(rest), 'other')})" if rest else "")
            for kind, ((task_id, wait), *rest) in by_kind.items()
        }
