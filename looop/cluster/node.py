"""`looop node`: takes turns from Temporal's queues, and runs each under the same supervisor as a local one."""

import asyncio
import itertools
import json
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from datetime import timedelta

from temporalio import activity
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError
from temporalio.worker import Worker

from looop.cluster.heartbeats import Heartbeats
from looop.cluster.hosting import TAIL_BYTES, Hosting, accept, tidy
from looop.cluster.temporal import ACTIVITY, News, TurnWorkflow, Unreachable, connect, queue_of
from looop.model import fixes
from looop.model.errors import BadInput, LooopError, Refused, cause_of
from looop.model.settings import Cluster
from looop.sandbox.grants import why_no_sandbox
from looop.snapshots.keys import Keyring, Untrusted
from looop.store import lock
from looop.store.profile import Profile
from looop.store.settings import read_settings

LOOK_S = 0.5
RETRY_S = 3


def run_node(profile: Profile, say: Callable[[str], None]) -> None:
    settings = read_settings(profile)
    if not (cluster := settings.cluster):
        raise BadInput(f"{profile.settings}: a node needs the cluster setting; add it with {fixes.EDIT}")
    if sys.platform != "linux":
        raise Refused("a node needs Linux")
    if why_not := why_no_sandbox(profile):
        cause, fix = why_not
        raise Refused(f"a node runs nothing without the sandbox: {cause}\n{fix}")
    if "trusted" not in Keyring(profile).listing().values():
        raise Refused("it trusts no key. Give it the pulse's: `looop snapshot key export` there, and `key trust` here")
    with lock.held(profile, "node"):
        tidy(profile, settings, stop_all=True)
        asyncio.run(_Node(profile, cluster, say).serve(settings.max_workers))


class _Node:
    def __init__(self, profile: Profile, cluster: Cluster, say: Callable[[str], None]) -> None:
        self._profile, self._cluster, self._say = profile, cluster, say
        self._name = f"{socket.gethostname()}-{profile.mark[:6]}"

    async def serve(self, slots: int) -> None:
        stopping = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        if not (client := await self._connect(stopping)):
            return
        async with AsyncExitStack() as workers:
            for queue, workflows in (
                (self._cluster.task_queue, [TurnWorkflow]),
                (queue_of(self._cluster, self._name), []),
            ):
                worker = Worker(
                    client,
                    task_queue=queue,
                    workflows=workflows,
                    activities=[self._work],
                    max_concurrent_activities=max(slots, 1),
                    max_cached_workflows=0,  # So that no workflow waits for a node that is gone.
                    max_heartbeat_throttle_interval=timedelta(seconds=LOOK_S),
                    disable_eager_activity_execution=True,
                )
                await workers.enter_async_context(worker)
            self._say(f"node {self._name} takes up to {slots} turns at once from {self._cluster.address}")
            await stopping.wait()

    async def _connect(self, stopping: asyncio.Event) -> Client | None:
        for attempt in itertools.count():
            try:
                return await connect(self._profile, self._cluster)
            except Unreachable as error:
                if not attempt:
                    self._say(f"Temporal at {self._cluster.address} cannot be reached yet: {error}")
            with suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), RETRY_S)
                break
        return None

    @activity.defn(name=ACTIVITY)
    async def _work(self, snapshot: str) -> None:
        try:
            hosting = Hosting(self._profile, self._cluster, accept(self._profile, snapshot), self._name)
            self._say(f"{hosting.order.job.turn}: begun")
            self._say(f"{hosting.order.job.turn}: {await self._see_through(hosting)}")
        except (LooopError, OSError) as error:
            message = self._profile.secrets.mask(f"node {self._name}: {cause_of(error)}")
            self._say(message)
            raise ApplicationError(message, non_retryable=True) from None

    async def _see_through(self, hosting: Hosting) -> str:
        """Once cancelled, it stops the worker but still sends back what that has made."""
        lost_after = activity.info().heartbeat_timeout or timedelta(seconds=self._cluster.lost_after)
        heartbeats = Heartbeats(lost_after.total_seconds(), TAIL_BYTES, time.monotonic())
        running = asyncio.wrap_future(hosting.start())
        listening = asyncio.create_task(self._listen(hosting, heartbeats))
        while not running.done():
            beat, now = hosting.beat(), time.monotonic()
            log_end = beat.log_offset + len(beat.log)
            if heartbeats.is_due(now, log_end):
                activity.heartbeat(beat)
                heartbeats.sent(now, log_end)
            try:
                await asyncio.wait([running], timeout=LOOK_S)
            except asyncio.CancelledError:
                hosting.stop()
        listening.cancel()
        return running.result()

    async def _listen(self, hosting: Hosting, heartbeats: Heartbeats) -> None:
        handle = activity.client().get_workflow_handle(str(activity.info().workflow_id))
        while True:
            with suppress(RPCError):
                async for event in handle.fetch_history_events(wait_new_event=True):
                    self._hear(hosting, event)
                    heartbeats.stir(time.monotonic())
            heartbeats.stir(time.monotonic())  # The server may be down, and must hear from us as soon as it is back.
            await asyncio.sleep(RETRY_S)

    def _hear(self, hosting: Hosting, event: HistoryEvent) -> None:
        if event.HasField("workflow_execution_cancel_requested_event_attributes"):
            hosting.stop()  # Temporal itself would say so only in its reply to the next heartbeat.
        for payload in event.workflow_execution_signaled_event_attributes.input.payloads:
            with suppress(Untrusted, ValueError, TypeError):
                if (news := News(**json.loads(payload.data))).allowance_usd is not None:
                    hosting.lower_allowance(float(news.allowance_usd))
                elif Keyring(self._profile).check(news.signed_part(hosting.order.id), news.signature):
                    hosting.tell(news.name, news.text)
