"""What waits for the person's reply: asks, and tasks that are ready."""

import time
from contextlib import suppress
from pathlib import Path

from looop.model.asks import Ask
from looop.model.settings import Settings
from looop.model.tasks import Task
from looop.store import asks, tasks
from looop.store.profile import Profile
from looop.store.settings import settings_in_force
from looop.store.writer import read_state

COARSEST_MTIME_S = 2

Subject = Ask | Task


class Waiting:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._stamp: object = None
        self._subjects: dict[str, Subject] = {}

    def now(self) -> dict[str, Subject]:
        """Asks first, and the oldest first. A task gets a new key each time that it becomes ready."""
        profile = self._profile
        changed = [_changed(profile.asks), _changed(profile.tasks / "inbox")]
        approved = read_state(profile).approved
        if self._stamp != (changed, approved):
            may_change_unseen = abs(time.time() - max(changed)) < COARSEST_MTIME_S
            self._subjects = self._read(approved)
            self._stamp = None if may_change_unseen else (changed, approved)
        return self._subjects

    def _read(self, approved: tuple[str, ...]) -> dict[str, Subject]:
        found: dict[str, Subject] = {}
        open_asks, _ = asks.read_all(self._profile)
        for ask in open_asks:
            if ask.id not in approved:
                found[f"ask {ask.id}"] = ask
        settings = settings_in_force(self._profile)
        for task in sorted(tasks.read(self._profile, "inbox"), key=lambda task: task.seniority):
            if _awaits_a_word(task, settings):
                found[f"task {task.turn_id} {task.commit} {task.ended}"] = task
        return found


def _awaits_a_word(task: Task, settings: Settings) -> bool:
    is_pushed_unasked = settings.opens_pull_requests(task.repo) and not task.reasons_not_to_push
    return task.state == "ready" and not task.ask and not is_pushed_unasked


def _changed(folder: Path) -> float:
    with suppress(FileNotFoundError):
        return folder.stat().st_mtime
    return 0
