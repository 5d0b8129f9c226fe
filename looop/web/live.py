"""Keeping an open tab current. A file event means only "look now"; a timer covers all that has no event."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.websockets import WebSocket, WebSocketDisconnect
from watchdog import events

from looop.pulse.watches import Folder, Watches
from looop.store import records, tasks
from looop.store.profile import Profile
from looop.web.drafts import Draft, Drafts

HEARTBEAT_S = 2.0
UNCHANGED = ""


class Changes(events.FileSystemEventHandler):
    def __init__(self, profile: Profile) -> None:
        self._profile, self._watches = profile, Watches(self)
        self._guard = threading.Lock()
        self._listeners: set[Callable[[], object]] = set()

    def renew_watches(self) -> None:
        """Each commit of the writer's passes through the state's folder, and a supervisor writes to its worker's."""
        profile = self._profile
        at_work = (profile.workers / task_id for task_id in tasks.ids(profile, "active"))
        paths = (profile.root, profile.state.parent, profile.requests, profile.goals, *at_work)
        with self._guard:
            self._watches.keep([Folder(False, path, is_crowded=True) for path in paths], retry=False)

    @contextmanager
    def setting(self, bell: asyncio.Event) -> Iterator[None]:
        loop = asyncio.get_running_loop()

        def ring() -> None:
            loop.call_soon_threadsafe(bell.set)

        self._listeners.add(ring)
        try:
            yield
        finally:
            self._listeners.remove(ring)

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        for ring in list(self._listeners):
            ring()

    def close(self) -> None:
        self._watches.close()


class _Feed:
    """Sends a tab its whole page whenever that differs, and a sign of life when it does not."""

    def __init__(self, tab: WebSocket, changes: Changes, render: Callable[[], str]) -> None:
        self._tab, self._changes, self._render = tab, changes, render
        self._bell = asyncio.Event()
        self._sent = ""

    async def run(self) -> None:
        with self._changes.setting(self._bell), suppress(WebSocketDisconnect):
            while True:
                self._bell.clear()
                began = time.monotonic()
                page = await run_in_threadpool(self._look)
                message, self._sent = UNCHANGED if page == self._sent else page, page
                await self._tab.send_text(message)
                await asyncio.sleep(time.monotonic() - began)  # A chatty worker then costs at most half a core.
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._bell.wait(), HEARTBEAT_S)

    def send_again(self) -> None:
        self._sent = ""
        self._bell.set()

    def _look(self) -> str:
        self._changes.renew_watches()
        return self._render()


async def follow(tab: WebSocket, changes: Changes, render: Callable[[], str], drafts: Drafts) -> None:
    """Until the tab is closed. All that it sends are its drafts."""
    await tab.accept()
    feed = _Feed(tab, changes, render)
    async with asyncio.TaskGroup() as group:
        feeding = group.create_task(feed.run())
        async for message in tab.iter_text():
            draft = records.parse(Draft, message, Path("a draft"))
            with suppress(OSError):  # On a full disk, the tab still has it.
                drafts.keep(draft)
            if not draft.fields:
                feed.send_again()
        feeding.cancel()
