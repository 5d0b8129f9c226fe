"""What a remote supervisor and a node say to each other through Temporal."""

import asyncio
from datetime import timedelta

from temporalio import workflow
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, TLSConfig
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, TimeoutError, TimeoutType
from temporalio.service import RPCError

from looop.model.errors import BadInput, LooopError
from looop.model.frozen import frozen
from looop.model.settings import Cluster, Tls
from looop.model.text import one_line
from looop.store.profile import Profile

ACTIVITY = "looop-work"


class Unreachable(LooopError):
    pass


@frozen
class Parcel:
    snapshot: str
    lost_after_s: float
    node_queue: str | None


@frozen
class News:
    """From the remote supervisor to a turn under way: a signed message, or a lower allowance."""

    name: str = ""
    text: str = ""
    signature: str = ""
    allowance_usd: float | None = None

    def signed_part(self, order_id: str) -> str:
        return f"looop-tell/1 {order_id} {self.name} {self.text}"


@frozen
class Beat:
    """From the node, as the details of its heartbeat."""

    node: str
    progress: str
    log_offset: int
    log: str
    """The log's end, in Latin-1 so that offsets count bytes."""


@workflow.defn(name="looop-turn", sandboxed=False)
class TurnWorkflow:
    @workflow.run
    async def run(self, parcel: Parcel) -> None:
        """The node that has the conversation gets the first chance. A turn that has begun is never tried again."""
        for queue in (*filter(None, [parcel.node_queue]), None):
            try:
                return await workflow.execute_activity(  # type: ignore[no-any-return]
                    ACTIVITY,
                    parcel.snapshot,
                    task_queue=queue,
                    schedule_to_start_timeout=timedelta(seconds=parcel.lost_after_s) if queue else None,
                    start_to_close_timeout=timedelta(days=400),  # The supervisor holds the real limits.
                    heartbeat_timeout=timedelta(seconds=parcel.lost_after_s),
                    retry_policy=RetryPolicy(maximum_attempts=1),
                    cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
                )
            except ActivityError as error:
                if not (isinstance(error.cause, TimeoutError) and error.cause.type == TimeoutType.SCHEDULE_TO_START):
                    raise
        return None

    @workflow.signal
    def news(self, news: News) -> None:
        """The node reads these from the workflow's history."""


def queue_of(cluster: Cluster, node: str) -> str:
    return f"{cluster.task_queue}@{node}"


async def connect(profile: Profile, cluster: Cluster) -> Client:
    key = profile.environ.get(cluster.api_key_env) if cluster.api_key_env else None
    if cluster.api_key_env and not key:
        raise BadInput(f"cluster.api_key_env names {cluster.api_key_env}, which is not set")
    tls = _tls(profile, cluster.tls) if isinstance(cluster.tls, Tls) else cluster.tls or bool(key)
    try:
        return await Client.connect(cluster.address, namespace=cluster.namespace, api_key=key, tls=tls)
    except (RuntimeError, ValueError) as error:
        raise Unreachable(one_line(str(error), 200)) from None


def count_nodes(profile: Profile, cluster: Cluster) -> int:
    """How many have asked for work in the last few minutes."""

    async def count() -> int:
        queue, kind = TaskQueue(name=cluster.task_queue), TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY
        request = DescribeTaskQueueRequest(namespace=cluster.namespace, task_queue=queue, task_queue_type=kind)
        return len((await (await connect(profile, cluster)).workflow_service.describe_task_queue(request)).pollers)

    try:
        return asyncio.run(count())
    except (RPCError, Unreachable) as error:
        raise LooopError(f"Temporal at {cluster.address}: {error}") from None


def _tls(profile: Profile, tls: Tls) -> TLSConfig:
    ca, cert, key = (profile.expand(path).read_bytes() if path else None for path in (tls.ca, tls.cert, tls.key))
    return TLSConfig(server_root_ca_cert=ca, client_cert=cert, client_private_key=key)
