"""The open tasks, kept between looks, so that a long inbox or queue costs a stat for each task and not a read."""

import threading
from functools import partial

from looop.host.listing import Listing
from looop.model.tasks import Task
from looop.store import tasks
from looop.store.profile import Profile
from looop.store.tasks import Shelf


class Shelves:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._guard = threading.Lock()
        self._listings = {shelf: Listing(profile.tasks / shelf, partial(self._load, shelf)) for shelf in tasks.SHELVES}

    def read(self, shelf: Shelf) -> list[Task]:
        with self._guard:
            return list(self._listings[shelf].refresh().values())

    def _load(self, shelf: Shelf, name: str) -> Task | None:
        return next(iter(tasks.read(self._profile, shelf, [name.removesuffix(".json")])), None)
