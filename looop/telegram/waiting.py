"""What waits for the person's reply: asks, and tasks that are ready."""

from contextlib import suppress

from looop.host.listing import Listing
from looop.model.asks import Ask
from looop.model.errors import BadInput
from looop.model.settings import Settings
from looop.model.tasks import Task
from looop.store import asks, tasks
from looop.store.profile import Profile
from looop.store.settings import settings_in_force
from looop.store.writer import read_state

Subject = Ask | Task


class Waiting:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._asks = Listing(profile.asks, self._load_ask)
        self._inbox = Listing(profile.tasks / "inbox", self._load_task)
        self._sources: object = None
        self._subjects: dict[str, Subject] = {}

    def now(self) -> dict[str, Subject]:
        """Asks first, and the oldest first. A task gets a new key each time that it becomes ready."""
        sources = self._asks.refresh(), self._inbox.refresh(), read_state(self._profile).approved
        if sources != self._sources:
            self._sources, self._subjects = sources, self._in_order(*sources)
        return self._subjects

    def _in_order(
        self, open_asks: dict[str, Ask], inbox: dict[str, Task], approved: tuple[str, ...]
    ) -> dict[str, Subject]:
        found: dict[str, Subject] = {}
        for ask in sorted(open_asks.values(), key=lambda ask: ask.ts):
            if ask.id not in approved:
                found[f"ask {ask.id}"] = ask
        settings = settings_in_force(self._profile)
        for task in sorted(inbox.values(), key=lambda task: task.seniority):
            if _awaits_a_word(task, settings):
                found[f"task {task.turn_id} {task.commit} {task.ended}"] = task
        return found

    def _load_ask(self, name: str) -> Ask | None:
        with suppress(BadInput):
            return asks.read(self._profile, name.removesuffix(".json"))
        return None

    def _load_task(self, name: str) -> Task | None:
        return next(iter(tasks.read(self._profile, "inbox", [name.removesuffix(".json")])), None)


def _awaits_a_word(task: Task, settings: Settings) -> bool:
    is_pushed_unasked = settings.opens_pull_requests(task.repo) and not task.reasons_not_to_push
    return task.state == "ready" and not task.ask and not is_pushed_unasked
