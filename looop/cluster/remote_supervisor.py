"""The program that stands in for the supervisor of a turn on a node. To the rest of looop, the two look alike."""

import asyncio
import json
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from temporalio.client import WorkflowExecutionStatus, WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from looop.cluster.log_copy import LogCopy
from looop.cluster.remote import Remote
from looop.cluster.temporal import Beat, News, Parcel, TurnWorkflow, Unreachable, connect, queue_of
from looop.host import files
from looop.host.git import Git, GitError, write_repository
from looop.model.errors import BadInput, LooopError, Refused, RepoTrouble, cause_of
from looop.model.orders import Dispatch
from looop.model.text import clip, one_line, printable
from looop.model.workers import Ending, Progress
from looop.repos.publishing import require_publishable
from looop.repos.repo import Repo
from looop.repos.results import RESULT
from looop.snapshots.keys import Keyring
from looop.store import records
from looop.supervisor import mailbox
from looop.supervisor.launched import launched
from looop.supervisor.reports import keep_reports
from looop.supervisor.turn import MAX_LOG_BYTES, Turn
from looop.supervisor.workplace import publish_result

POLL_S = 0.5
RETRY_S = 2
RPC_TIMEOUT = timedelta(seconds=5)
NODE_LOST = "its node was lost"

# A node is believed about its own turn, and names no path, commit or branch here.
_AS_IT_GOES = ("doing", "cost_usd", "estimated", "model", "stuck", "refused_hosts", "quota")
_AT_ITS_END = (
    *_AS_IT_GOES,
    *("history", "before", "after", "fault", "resets_at", "last_words", "saved", "node"),
    *("agent_began", "outcome", "committed", "doubts", "needs_credentials", "fix"),
    *("gave_up", "tree", "size", "base_is_red"),
)


class RemoteSupervisor:
    def __init__(self, turn: Turn, dispatch: Dispatch) -> None:
        self._turn, self._folder, self._dispatch, self._order = turn, turn.folder, dispatch, dispatch.order
        self._remote = Remote(turn.profile, dispatch.cluster.remote, turn.folder.git, self._order.id)
        self._log, self._is_posted = LogCopy(turn), records.load(str, turn.folder.posted) == self._order.id
        self._handle: WorkflowHandle[Any, None] | None = None
        self._sent: set[object] = {*self._order.told, self._order.allowance_usd}
        self._began, self._is_taken = time.monotonic(), False

    async def see_through(self) -> Ending:
        """The turn goes on without us, so whatever cannot be reached is waited for."""
        turn, is_free = self._turn, self._order.runner and not self._order.runner.flat_usd
        if turn.job.outcome and not turn.job.checks_are_owed:
            return self._published(turn.job.outcome)
        if not self._is_posted:
            self._post()
        turn.report(if_lost_usd=0.0 if is_free else self._order.allowance_usd)
        while True:
            try:
                if ending := await self._look():
                    return ending
                turn.report(unreachable="")
                files.remove(self._folder.deaths)
            except (RPCError, Unreachable, GitError) as error:
                where = (
                    "the git remote" if isinstance(error, GitError) else f"Temporal at {self._dispatch.cluster.address}"
                )
                if not turn.progress.unreachable:
                    turn.log(f"[looop] {where} cannot be reached, and is tried again: {error}")
                    turn.report(unreachable=where)
                    turn.ring()
                await asyncio.sleep(RETRY_S)
            await asyncio.sleep(POLL_S)

    def _post(self) -> None:
        job, folder = self._turn.job, self._folder
        mailbox.forget_last_turn(folder)
        self._turn.report(base=job.base, doing="waiting for a node")
        stacked, submodules = [*job.stacked_on, *job.stacked_on.values()], []
        if job.repo:
            repo = self._repo()
            submodules = [part.commit for part in repo.parts(repo.base)[1:]]
            for commit in stacked:
                repo.take_in(commit)
            if self._order.refs:
                with repo.mirror.locked():
                    self._remote.post_refs(repo.mirror.path, self._order.refs)
        elif not folder.git.exists():
            write_repository(folder.git)
        self._remote.post_ticket([job.base, job.start, job.commit, *stacked, *submodules])
        files.write(folder.posted, records.dump(self._order.id))
        self._is_posted = True

    def _repo(self) -> Repo:
        """Raises RepoTrouble for what would keep its result from becoming a branch."""
        job = self._turn.job
        try:
            repo = Repo(self._turn.profile, job.repo_settings, Path(str(job.repo)), self._folder.git, job.base)
        except Refused as refusal:
            raise RepoTrouble(str(refusal), "mend that") from None
        if job.branch:
            require_publishable(repo.source, job.branch)
        return repo

    def _published(self, ending: Ending) -> Ending:
        turn = self._turn
        if not (turn.job.repo and turn.progress.commit) or ending.state == "waiting":
            return ending
        try:
            publish_result(turn, self._repo())
        except (LooopError, OSError) as error:
            return turn.put_off(error)
        return ending

    async def _look(self) -> Ending | None:
        turn = self._turn
        if turn.stop_reason and not self._is_taken:
            if self._remote.take_ticket():
                with suppress(RPCError):
                    if self._handle:
                        await self._handle.terminate(rpc_timeout=RPC_TIMEOUT)
                return Ending("killed", turn.stop_reason)
            self._is_taken = True
        handle = self._handle = self._handle or await self._start()
        try:
            found = await handle.describe(rpc_timeout=RPC_TIMEOUT)
            if found.status != WorkflowExecutionStatus.RUNNING:
                return self._collect(await _cause_of_its_end(handle))
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return self._collect("the Temporal server has forgotten it")
        beats = [each.heartbeat_details.payloads for each in found.raw_description.pending_activities]
        if payloads := next(filter(None, beats), None):
            self._mirror(Beat(**json.loads(payloads[0].data)))
        elif (stuck := time.monotonic() - self._began > turn.job.stuck_after_s) != turn.progress.stuck:
            turn.report(stuck=stuck)
        await self._forward(handle)
        return None

    async def _start(self) -> WorkflowHandle[Any, None]:
        profile, cluster, node = self._turn.profile, self._dispatch.cluster, self._dispatch.node
        client = await connect(profile, cluster)
        snapshot = (profile.root / self._dispatch.snapshot).read_text("utf-8")
        with suppress(WorkflowAlreadyStartedError):
            await client.start_workflow(
                TurnWorkflow.run,
                Parcel(snapshot, cluster.lost_after, queue_of(cluster, node) if node else None),
                id=f"looop-{self._order.id}",
                task_queue=cluster.task_queue,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                rpc_timeout=RPC_TIMEOUT,
            )
        return client.get_workflow_handle(f"looop-{self._order.id}")

    async def _forward(self, handle: WorkflowHandle[Any, None]) -> None:
        turn, unsent = self._turn, dict[object, News]()
        for name, text in mailbox.all_told(self._folder).items():
            if name not in self._sent:
                news = News(name, text)
                unsent[name] = replace(news, signature=Keyring(turn.profile).sign(news.signed_part(self._order.id)))
        if (allowance_usd := turn.allowance_usd()) is not None and allowance_usd not in self._sent:
            unsent[allowance_usd] = News(allowance_usd=allowance_usd)
        for key, news in unsent.items():
            await handle.signal(TurnWorkflow.news, news, rpc_timeout=RPC_TIMEOUT)
            self._sent.add(key)
        if turn.stop_reason and "stop" not in self._sent:
            await handle.cancel(rpc_timeout=RPC_TIMEOUT)
            self._sent.add("stop")

    def _mirror(self, beat: Beat) -> None:
        was_stuck = self._turn.progress.stuck
        self._take(self._parsed(beat.progress), _AS_IT_GOES, node=one_line(beat.node, 100))
        self._log.add(beat.log_offset, beat.log.encode("latin-1"))
        if self._turn.progress.stuck != was_stuck:
            self._turn.ring()

    def _collect(self, cause: str) -> Ending:
        """The result is looked for whatever Temporal says: a node may have finished while the server was down."""
        turn = self._turn
        with tempfile.TemporaryDirectory(dir=self._folder.root) as stage:
            is_there, work = self._remote.fetch_result(Path(stage))
            if not is_there:
                return self._without_a_result(cause)
            theirs = self._unpack(Path(stage), work)
        state = theirs.ending if theirs.ending and theirs.ending != "running" else "failed"
        detail = turn.stop_reason if state == "killed" and turn.stop_reason else clip(printable(theirs.detail), 2_000)
        return self._published(Ending(state, detail))

    def _without_a_result(self, cause: str) -> Ending:
        """Temporal can lose a turn on its way to a node. While its ticket is still there, none has begun it."""
        if cause != NODE_LOST or not self._remote.take_ticket():
            raise LooopError(f"{cause}; it is not run again")
        return Ending("queued" if self._turn.job.outcome else "killed", f"{cause} before it began")

    def _unpack(self, stage: Path, work: str | None) -> Progress:
        turn, folder, ours = self._turn, self._folder, Git(self._folder.git, self._turn.profile.user_env)
        theirs = self._parsed(files.read_text(stage / "progress.json", records.MAX_RECORD_BYTES) or "")
        self._take(theirs, _AT_ITS_END)
        self._log.add(0, files.read_from(stage / "log.txt", 0, 2 * MAX_LOG_BYTES))
        if work and theirs.start and ours.is_ancestor(theirs.start, work):
            turn.report(start=theirs.start)
        if work:
            if not ours.succeeds("merge-base", "--is-ancestor", str(turn.job.base), work):
                raise BadInput("the node's result is not built on the commit that it was given")
            ours("update-ref", RESULT, work)
        for place in (folder.reports, folder.mail):
            files.remove_tree(place)
            files.make_folder(stage / place.name)
            (stage / place.name).rename(place)
        turn.report(commit=work, published=turn.progress.published and work == turn.progress.commit)
        keep_reports(turn)
        return theirs

    def _parsed(self, text: str) -> Progress:
        theirs = records.parse(Progress, text, Path("the node's account"))
        if theirs.cost_usd < 0 or (theirs.after and len(theirs.after) != len(self._turn.job.checks)):
            raise BadInput("the node's account does not fit its order")
        return theirs

    def _take(self, theirs: Progress, names: tuple[str, ...], **more: str) -> None:
        self._turn.report(**{name: getattr(theirs, name) for name in names} | more)

    def give_up(self, why: str) -> None:
        """Unless the ticket can be taken back, a node may be at work, and may spend the whole allowance."""
        progress, may_run = self._turn.progress, self._is_posted
        with suppress(GitError):
            may_run = may_run and not self._remote.take_ticket()
        self._turn.report(cost_usd=max(progress.if_lost_usd, progress.cost_usd) if may_run else 0, estimated=may_run)
        self._turn.end(Ending("failed", why))

    def end(self, ending: Ending) -> None:
        self._turn.end(ending, is_logged=bool(self._turn.progress.node))
        self._remote.drop_result()


async def _cause_of_its_end(handle: WorkflowHandle[Any, None]) -> str:
    try:
        await handle.result(rpc_timeout=RPC_TIMEOUT)
    except WorkflowFailureError as error:
        cause = error.cause.__cause__
        return one_line(cause.message) if isinstance(cause, ApplicationError) else NODE_LOST
    return "its result is not on the git remote"


def main() -> None:
    with launched() as turn:
        dispatch = records.load(Dispatch, turn.folder.dispatch)
        assert dispatch is not None
        supervisor = RemoteSupervisor(turn, dispatch)
        try:
            supervisor.end(asyncio.run(supervisor.see_through()))
        except RepoTrouble as trouble:
            supervisor.end(turn.put_off(trouble))
        except (LooopError, OSError) as error:
            supervisor.give_up(cause_of(error))


if __name__ == "__main__":
    main()
