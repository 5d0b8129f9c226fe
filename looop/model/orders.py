"""A turn that is to run on another machine."""

from looop.model.frozen import frozen
from looop.model.settings import Cluster, Runner
from looop.model.workers import Job, Progress


@frozen
class Order:
    """What a node is asked to do. It travels as the expression of a signed snapshot."""

    id: str
    home: str
    """The same for every turn of one worker. It names the worker's folder on a node."""
    job: Job
    """With no agent: how to start the runner is the node's to work out."""
    runner_name: str
    runner: Runner | None
    allowance_usd: float
    history: str
    told: dict[str, str]
    refs: str = ""
    """Where on the git remote the repo's branch, tags and `origin/` refs are."""
    ignored: str = ""
    """What the person's git ignores, apart from `.gitignore` files."""
    heard: int = 0
    """How many of those its worker has heard in earlier turns."""
    earlier: Progress | None = None
    """How far the last turn got, if this one is only to check its work."""


@frozen
class Dispatch:
    """What a remote supervisor needs. It holds the settings of that time, so that an edit strands no turn."""

    order: Order
    snapshot: str
    """Its path in the profile."""
    cluster: Cluster
    node: str | None
    """The one that has the conversation."""
