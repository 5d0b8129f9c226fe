"""One order on a node: from its signature, through the supervisor, to its result on the git remote."""

import shutil
import tempfile
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from looop.cluster.remote import Remote
from looop.cluster.temporal import Beat
from looop.host import files
from looop.host.git import Git, GitError, write_repository
from looop.model.errors import Refused
from looop.model.money import Allowance
from looop.model.orders import Order
from looop.model.settings import Cluster, Settings
from looop.model.text import digest
from looop.model.waiting import MINUTE_S
from looop.model.workers import BY_SIGNAL, DIED, Ending, Job, Progress, RepoSettings
from looop.repos.cleanup import remove_old_environments
from looop.repos.folder import RepoFolder
from looop.repos.source import Source
from looop.sandbox.grants import grants
from looop.snapshots import parser
from looop.snapshots.chain import Chain
from looop.store import allowances, records
from looop.store.profile import Profile
from looop.store.settings import read_settings
from looop.store.worker_folder import WorkerFolder
from looop.supervisor import mailbox
from looop.supervisor.launching import SUPERVISOR, launching
from looop.tasks.fitness import require_a_way_to_its_model
from looop.tasks.jobs import agent_for

SEND_WITHIN_S = 15 * MINUTE_S
RETRY_S = 5
TAIL_BYTES = 32 * 1024

_STOPPED = f"{BY_SIGNAL} to its node"


def accept(profile: Profile, text: str) -> Order:
    """Raises Refused unless `text` is an order that a trusted key signed, and that this node has not had before."""
    snapshot = parser.parse(text)
    if (judgement := Chain(profile, None).judge(snapshot)).problems or snapshot.metadata.get("Kind") != "job":
        raise Refused(f"the order is refused: {judgement if judgement.problems else 'it is no job'}")
    order = records.parse(Order, snapshot.expression[0].text, Path("the order"))
    try:
        files.write(profile.orders / order.id, f"{judgement.digest}\n", exclusive=True)
    except FileExistsError:
        raise Refused("the order is refused: it has been taken before") from None
    return order


class Hosting:
    def __init__(self, profile: Profile, cluster: Cluster, order: Order, node: str) -> None:
        self.order, self.folder, self._has_begun = order, WorkerFolder.of(profile, order.home), False
        self._profile, self._node, self._settings = profile, node, read_settings(profile)
        self._remote = Remote(profile, cluster.remote, profile.mirror, order.id)
        self._allowance = Allowance(order.id, "worker", order.runner_name, order.allowance_usd, 0, order.home)
        self._guard = threading.Lock()
        self._told, self._is_stopped = order.told, False

    def start(self) -> Future[str]:
        """It gives how the turn ended."""
        thread = ThreadPoolExecutor(1)
        running = thread.submit(self._run)
        thread.shutdown(wait=False)
        return running

    def stop(self) -> None:
        self._is_stopped = True
        self._pass_on()

    def tell(self, name: str, text: str) -> None:
        self._told = self._told | {name: text}
        self._pass_on()

    def lower_allowance(self, usd: float) -> None:
        self._allowance = replace(self._allowance, usd=max(0, min(self._allowance.usd, usd)))
        self._pass_on()

    def beat(self) -> Beat:
        if not self._has_begun:
            return Beat(self._node, records.line(Progress()), 0, "")
        progress, offset = self.folder.read_progress() or Progress(), max(files.size(self.folder.log) - TAIL_BYTES, 0)
        brief = (
            replace(progress, history="", before=None, after=None, doubts=[])
            if progress.turn == self.order.id
            else Progress()
        )
        whole_lines = b"".join(files.read_from(self.folder.log, offset, TAIL_BYTES).rpartition(b"\n")[:2])
        return Beat(self._node, records.line(brief), offset, whole_lines.decode("latin-1"))

    def _pass_on(self) -> None:
        """What came before the worker's folder was ready is passed on as soon as it is."""
        with self._guard:
            if self._has_begun:
                allowances.keep(self._profile, self._allowance)
                for name in self._told.keys() - set(files.names_in(self.folder.told)):
                    files.write(self.folder.told / name, self._told[name])
                if self._is_stopped:
                    files.write(self.folder.stop, _STOPPED)

    def _run(self) -> str:
        profile, folder, job = self._profile, self.folder, self._job()
        if not self._remote.take_ticket():
            raise Refused("the order has been taken before, or withdrawn")
        self._prepare(job)
        progress, deadline = self._supervise(job), time.monotonic() + SEND_WITHIN_S
        while progress.agent_began and not progress.committed and time.monotonic() < deadline:
            outcome = progress.outcome or Ending("failed", DIED)  # Its work is only here, so only here can it be saved.
            folder.write_progress(replace(progress, outcome=outcome, ending=None))
            progress = self._supervise(replace(job, agent=None, outcome=outcome))
            time.sleep(0 if progress.committed else RETRY_S)
        if progress.agent_began and not progress.committed:
            progress = replace(progress, ending="failed", detail=f"{progress.detail}; work stayed in {folder.work}")
        self._send(replace(progress, node=self._node))
        with self._guard:
            self._has_begun = False
            files.remove(allowances.path_of(profile, job.turn))
        files.write(folder.delivered, "")
        tidy(profile, self._settings)
        return str(progress.ending)

    def _supervise(self, job: Job) -> Progress:
        with launching(self._profile, self.folder, SUPERVISOR, job.turn):
            files.write(self.folder.job, records.dump(job))
            self._has_begun = True
            self._pass_on()
        while self.folder.is_supervised():
            time.sleep(0.05)
        progress = self.folder.read_progress() or Progress()
        if progress.ending and progress.turn == job.turn:
            return progress
        if progress.outcome:
            return replace(progress, ending="queued", detail=DIED)
        return replace(progress, ending="failed", detail=DIED, cost_usd=progress.if_lost_usd, estimated=True)

    def _repo_settings(self) -> RepoSettings:
        """The files for `copy` never travel. They come from a repo of the same name in this node's settings."""
        given, own = self.order.job.repo_settings, self._settings.repos.get(self.order.job.repo_settings.name)
        copy_from = str(Source.find(self._profile, self._profile.expand(own.path)).top) if own and given.copy else None
        return replace(given, owner=f"-{digest(self.order.refs)[:8]}", copy_from=copy_from)

    def _fetch_source(self, job: Job) -> None:
        """It stands in for the person's repository."""
        place = RepoFolder.of(self._profile, job.repo_settings.folder_name)
        with files.locked(place.mirror_lock):
            if not (place.source / "HEAD").exists():
                write_repository(place.source, borrowing_from=[self._profile.mirror])
            files.write(place.source / "info/exclude", self.order.ignored, sync=False)
            if self.order.refs:
                self._remote.fetch_refs(place.source, self.order.refs)
            else:  # An order of format 1 names only its base.
                files.write(place.source / "refs/heads/main", f"{job.base}\n")

    def _job(self) -> Job:
        """A runner of the same name in this node's settings is used in place of the order's."""
        order, own, settings = self.order, grants(self._profile, self._settings), self._repo_settings()
        runner = order.runner and self._settings.runners.get(order.runner_name, order.runner)
        hosts = [*own.hosts, *order.job.grants.hosts]
        if runner:
            require_a_way_to_its_model(self._profile, order.runner_name, runner, hosts, confined=True)
        return replace(
            order.job,
            worker=order.home,
            turn=order.id,
            agent=agent_for(self._profile, runner, self.folder, order.allowance_usd, confined=True) if runner else None,
            repo=str(RepoFolder.of(self._profile, settings.folder_name).source) if order.job.repo else None,
            repo_settings=settings,
            branch=None,
            confined=True,
            grants=replace(own, hosts=hosts),
        )

    def _prepare(self, job: Job) -> None:
        """A conversation goes on only if its last turn was here. Otherwise it starts from commit and history."""
        folder, (home, _, number) = self.folder, job.turn.rpartition("-")
        last = folder.read_progress() or Progress()
        if folder.root.exists() and not (job.reply and last.turn == f"{home}-{int(number) - 1}"):
            files.move_aside(folder.root, folder.root.with_name(f"{home}-earlier"))
        if not folder.root.exists():
            folder.write_progress(self.order.earlier or Progress(history=self.order.history))
            mailbox.note_heard(folder, self.order.heard)
        if job.repo:
            self._fetch_source(job)
        for path in (folder.log, folder.stop, folder.delivered):
            files.remove(path)

    def _send(self, progress: Progress) -> None:
        folder, deadline = self.folder, time.monotonic() + SEND_WITHIN_S
        with tempfile.TemporaryDirectory(dir=folder.root) as name:
            stage = Path(name)
            files.write(stage / "progress.json", records.dump(progress), sync=False)
            files.write(stage / "log.txt", files.read_from(folder.log, 0), sync=False)
            if asked := mailbox.question(folder):
                mailbox.ask(WorkerFolder(stage), *asked)
            mailbox.note_heard(WorkerFolder(stage), mailbox.heard(folder))
            with suppress(FileNotFoundError):
                shutil.copytree(self._profile.reports / self.order.home, stage / "reports")
            if progress.commit and progress.commit not in (self.order.job.start, self.order.job.commit):
                Git(self._profile.mirror, self._profile.user_env)(
                    "fetch", "-q", "--no-write-fetch-head", folder.git, progress.commit
                )
            while True:
                try:
                    return self._remote.post_result(stage, progress.commit)
                except GitError:
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(RETRY_S)


def tidy(profile: Profile, settings: Settings, *, stop_all: bool = False) -> None:
    """Removes each folder whose work has all been delivered. One that may get an answer or a repair stays a while."""
    if not profile.mirror.exists():
        write_repository(profile.mirror)
    remove_old_environments(profile)
    for folder in (WorkerFolder.of(profile, name) for name in files.names_in(profile.workers)):
        with suppress(OSError):
            if stop_all and folder.is_supervised():  # Its order died with the last node.
                files.write(folder.stop, _STOPPED)
            is_old = time.time() - folder.delivered.stat().st_mtime > settings.worker_retention
            progress = folder.read_progress() or Progress()
            if progress.saved and (is_old or progress.ending not in ("waiting", "failed")):
                files.remove_tree(profile.reports / folder.root.name)
                files.remove_tree(folder.root)
