"""Workers. The writer hands out a `Job` for each turn of a task; the supervisor answers with `Progress`.

A turn lasts until the agent finishes or asks a question. Supervisors import this module, so it stays free of pydantic.
"""

from collections.abc import Sequence
from dataclasses import field
from typing import Literal

from looop.model.faults import FaultKind
from looop.model.frozen import frozen
from looop.model.money import Quota
from looop.model.text import fenced, material

WorkerState = Literal["queued", "running", "waiting", "done", "failed", "killed"]
Verdict = Literal["pass", "fail"]

DoubtKind = Literal[
    "changed-tests",
    "weakened-tests",
    "flaky",
    "unchecked",
    "changed-dependencies",
    "human-owned",
    "secret",
    "large",
    "unfinished",
]

DIED = "it died"
BY_DOWN, BY_SIGNAL = "stopped by `looop down`", "stopped by a signal"


@frozen
class Check:
    """A `verify` command, or a loop's."""

    cmd: str
    by_person: bool
    expect_exit: int = 0
    strict: bool = False
    """As a LoopSpec's is. It has then not passed either if a script that it calls says that a program is missing."""


@frozen
class CheckResult:
    cmd: str
    passed: bool
    ending: str
    output: str
    ran: bool = True
    """False if it was cut short or lacked a program, so that its failure says nothing of the work."""
    code: int | None = None


def failures_in_words(failed: Sequence[CheckResult]) -> str:
    """For a worker."""
    return "\n\n".join(
        f"{fenced(each.cmd, 'sh')}\nIt ended with {each.ending}:\n{material(each.output)}" for each in failed
    )


@frozen
class Doubt:
    """A reason for a person to look at a result, even if it passed."""

    kind: DoubtKind
    detail: str
    output: str = ""


@frozen
class Ending:
    state: WorkerState
    detail: str = ""


@frozen
class RepoSettings:
    """A repo's settings, as a supervisor or a node needs them."""

    name: str = "repo"
    branch: str | None = None
    setup: str | None = None
    build: str | None = None
    verify: str | None = None
    inputs: list[str] | None = None
    copy: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    protect: list[str] = field(default_factory=list)
    human_owned: list[str] = field(default_factory=list)
    of_origin: bool = False
    """Whether work starts from `origin`'s branch, and not from the person's own."""
    package: str | None = None
    """Its folder in the repository. A node has to be told this and the next, as it has no clone of the person's."""
    copy_from: str | None = None
    owner: str = ""
    """On a node, this tells the repos of one pulse from those of another."""

    @property
    def folder_name(self) -> str:
        return self.name + self.owner


@frozen
class Grants:
    read: list[str] = field(default_factory=list)
    write: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)
    max_memory_gb: float | None = None
    """By default, a share of the memory of the machine that it runs on."""
    max_processes: int = 4096
    max_disk_gb: float = 50.0


@frozen
class Agent:
    """How to start the runner. It holds the names of the variables to pass on, never their values."""

    kind: str
    stream: str
    model: str | None
    flat_usd: float
    argv: list[str]
    switches: dict[str, str]
    passed_on: list[str]
    files: dict[str, str]
    programs: list[str]
    args: list[str] = field(default_factory=list)
    """Those of `argv` that the person gave."""
    rates: list[float] | None = None


@frozen
class Job:
    worker: str
    turn: str
    """Also the id of the turn's allowance."""
    agent: Agent | None
    """None if there is a `commit` or an `outcome`, or if the turn is for a node."""
    brief: str
    reply: str
    """What the worker is told as its conversation goes on. Without it, the turn begins a new conversation."""
    title: str
    repo: str | None
    branch: str | None
    checks: list[Check]
    confined: bool
    grants: Grants
    timeout_s: float
    stuck_after_s: float
    base: str | None = None
    """Where the checkout starts; by default, at the tip of the repo's branch."""
    start: str | None = None
    """A later commit to check out, if earlier turns ran on another machine."""
    commit: str | None = None
    """The checks are only to be run on this."""
    repo_settings: RepoSettings = field(default_factory=RepoSettings)
    outcome: Ending | None = None
    """How the agent ended in an earlier turn. Its work is still to be saved, published or checked."""
    approved: bool = False
    """Whether a person has let this result be checked with no sandbox, or with their registry credentials."""
    stacked_on: dict[str, str] = field(default_factory=dict)
    """The results of the tasks that it comes after, each with its start. Its checkout begins with their changes."""
    keep_quota: float = 0.0
    rebases: bool = False
    """Whether its result is first to be merged with the branch's tip."""

    @property
    def checks_are_owed(self) -> bool:
        return bool(self.checks) and self.outcome == Ending("done")


@frozen
class Progress:
    turn: str = ""
    supervisor: list[float] = field(default_factory=list)
    """Its pid and start times."""
    doing: str = "starting"
    cost_usd: float = 0.0
    estimated: bool = False
    if_lost_usd: float = 0.0
    model: str | None = None
    stuck: bool = False

    session: str | None = None
    history: str = ""
    """What the worker has been told since its brief, for a runner that cannot resume a conversation."""
    base: str | None = None
    before: list[CheckResult] | None = None
    """How the checks ended before the work began."""
    refused_hosts: list[str] = field(default_factory=list)

    agent_began: bool = False
    outcome: Ending | None = None
    """How the agent ended. All that follows needs no agent."""
    gave_up: bool = False
    committed: bool = False
    start: str | None = None
    """The commit on which its own work begins, if that is not the base."""
    tree: str = ""
    """The same for two results that hold the same files."""
    size: str = ""
    base_is_red: bool = False
    published: bool = False
    remarks: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    needs_credentials: bool = False
    """Whether the result's `setup` may have failed for want of the person's registry credentials."""
    fix: str = ""
    """What a person can do, if the turn ends `queued`."""

    ending: WorkerState | None = None
    ended: float | None = None
    detail: str = ""
    fault: FaultKind | None = None
    resets_at: float | None = None
    quota: list[Quota] = field(default_factory=list)
    last_words: str = ""
    commit: str | None = None
    branch: str | None = None
    saved: bool = False
    """Whether all the work in its folder is also in `commit`, or in the repo."""
    after: list[CheckResult] | None = None
    reports: list[str] = field(default_factory=list)
    node: str | None = None
    unreachable: str = ""
    """What the remote supervisor of a turn on a node cannot reach just now."""

    def verdict_by(self, checks: Sequence[Check]) -> Verdict | None:
        return verdict(checks, self.before or [], self.after or [], self.doubts)


def verdict(
    checks: Sequence[Check], before: Sequence[CheckResult], after: Sequence[CheckResult], doubts: Sequence[Doubt]
) -> Verdict | None:
    """Any check can fail the work. One that a model wrote proves it only if it was seen to fail before the work."""
    if not after:
        return None
    if not all(result.passed for result in after):
        return "fail"
    if any(doubt.kind == "changed-tests" for doubt in doubts):
        return None
    failed_before = {result.cmd for result in before if result.ran and not result.passed}
    return "pass" if any(check.by_person or check.cmd in failed_before for check in checks) else None
