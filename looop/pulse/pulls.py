"""The repos that open pull requests. Their code is loaded only if there is one."""

from typing import TYPE_CHECKING

from looop.model.settings import Settings
from looop.model.waiting import Wait
from looop.store import syncs
from looop.store.writer import Writer

if TYPE_CHECKING:
    from looop.tasks.pulls.syncing import Syncing


class Pulls:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._by_repo: dict[str, Syncing] = {}

    def hear(self, settings: Settings) -> list[str]:
        return [line for each in self._of(settings) for line in each.hear(settings)]

    def start(self, settings: Settings, *, afresh: bool = False) -> None:
        for each in [] if self._writer.profile.paused.exists() else self._of(settings):
            if afresh:
                each.try_afresh()
            each.start(settings)

    def waits(self) -> list[Wait]:
        return [each.rest for each in self._by_repo.values() if each.rest.holds(self._writer.profile.clock())]

    def _of(self, settings: Settings) -> "list[Syncing]":
        if not (names := syncs.repos(settings)):
            return []
        from looop.pulse.replies import respond
        from looop.tasks.pulls.syncing import Syncing

        self._by_repo = {name: self._by_repo.get(name) or Syncing(self._writer, name, respond) for name in names}
        return list(self._by_repo.values())
