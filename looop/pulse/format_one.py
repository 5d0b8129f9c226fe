"""The workers and loop runs of format 1, and the task that each of them becomes."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from looop.host import files
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.money import PRECISION
from looop.model.settings import Settings
from looop.model.tasks import OpenTurn, Task, TaskState, TurnKind
from looop.model.workers import BY_DOWN, BY_SIGNAL, Check, Job, Progress, verdict
from looop.sandbox.grants import would_be_confined
from looop.store import records, tasks
from looop.store.profile import Profile
from looop.store.settings import read_settings
from looop.store.worker_folder import WorkerFolder, record_from
from looop.store.writer import Writer
from looop.supervisor import mailbox
from looop.tasks.adding import asking_to_start
from looop.tasks.booking import after_turn

Json = dict[str, Any]

_RECORD = "worker.json"
_ENDINGS: dict[str, TaskState] = {"failed": "failed", "killed": "dropped"}


def read(path: Path) -> Json | None:
    """None if it is missing or damaged."""
    with suppress(BadInput, ValueError, NotADirectoryError):
        if isinstance(found := json.loads(files.read_text(path, records.MAX_RECORD_BYTES) or ""), dict):
            return found
    return None


def answers_of(profile: Profile) -> Path:
    """Where an answer waited until its worker could go on."""
    return profile.root / ".state/answers"


def with_strict_checks(record: Json) -> Json:
    """A plain check gets no new key, so that an old supervisor which is just starting can still read its job."""
    checks = [
        {"strict": True, **each} if each.pop("of_a_loop", False) else each for each in map(dict, record["checks"])
    ]
    return record | {"checks": checks}


def evidence_of(profile: Profile, ask: Json) -> str:
    """A run's ask ended with the start of its diff, which is now shown from git, and whole."""
    name, evidence = f"{ask['run']}.json", str(ask["evidence"])
    runs = map(read, (profile.active_runs / name, *profile.loop_runs.glob(f"*/{name}")))
    run = next(filter(None, runs), None)
    diff = run and run["rounds"][-1]["diff"]
    if not (diff and diff["files"]):
        return evidence
    return f"\n\n{evidence}".rsplit("\n\ndiff --git ", 1)[0].strip()


@frozen
class OldWork:
    """A worker, a run, or a run with the worker of the same id."""

    writer: Writer
    id: str
    run_path: Path | None
    verify_ask: Json | None
    """The open ask for leave to run its `verify` with no sandbox."""

    @classmethod
    def all_in(cls, writer: Writer) -> list[Self]:
        """Those that have no task yet, in the order in which they ended."""
        profile = writer.profile
        runs = {path.stem: path for path in (*profile.loop_runs.glob("*/*.json"), *profile.active_runs.glob("*.json"))}
        open_asks = (ask | {"id": path.stem} for path in profile.asks.glob("*.json") if (ask := read(path)))
        verifies = {ask.get("worker"): ask for ask in open_asks if ask.get("kind") == "approval"}
        ids = {*runs, *(path.parent.name for path in profile.workers.glob(f"*/{_RECORD}"))}
        found = [cls(writer, each, runs.get(each), verifies.get(each)) for each in sorted(ids)]
        return sorted((each for each in found if not tasks.exists(profile, each.id)), key=lambda each: each._ended)

    @property
    def record(self) -> Path:
        return self._folder.root / _RECORD

    @property
    def approved_verify(self) -> Json | None:
        """`verify_ask`, if a person has approved it and it has yet to run."""
        return self.verify_ask if self.verify_ask and self.verify_ask["id"] in self.writer.state.approved else None

    @property
    def spare_checkout(self) -> Path | None:
        """That of a worker which has ended, if its branch holds all that it does."""
        progress, has_ended = self._progress, (read(self.record) or {}).get("state") not in ("running", "waiting")
        return self._folder.work if has_ended and progress.saved and progress.branch else None

    def as_task(self) -> Task:
        """May stage what the end of a turn calls for. Raises whatever a damaged record leads to."""
        run, worker = self.run_path and read(self.run_path), read(self.record)
        if run:
            return self._of_a_run(run, worker)
        if worker and not self.run_path:
            return self._of_a_worker(worker)
        raise BadInput(f"{self.run_path or self.record}: damaged")

    @property
    def _folder(self) -> WorkerFolder:
        return WorkerFolder.of(self.writer.profile, self.id)

    @property
    def _progress(self) -> Progress:
        return self._folder.read_progress() or Progress()

    @property
    def _ended(self) -> float:
        """A run's end was not recorded, so that of its last turn stands for it, or else its start."""
        ts = (read(self.record) or {}).get("ended") or ((self.run_path and read(self.run_path)) or {}).get("started")
        return ts if isinstance(ts, int | float) else 0.0

    def _task(self, worker: Json, **fields: object) -> Task:
        kept = {key: worker[key] for key in ("start_id", "runner", "repo", "turns")}
        confined = (read(self._folder.job) or {}).get("confined", True)
        known = kept | {"id": self.id, "created": worker["started"], "confined": confined}
        return records.parse(Task, json.dumps(known | fields), self.run_path or self.record)

    def _of_a_worker(self, worker: Json) -> Task:
        progress, state = self._progress, worker["state"]
        task = self._task(
            worker,
            source="person" if worker["by_person"] else "decider",
            wakes_decider=True,
            cost_usd=worker["booked_usd"],
            base=progress.base,
            commit=progress.commit,
            branch=progress.branch,
            account=progress.last_words,
            **{key: worker[key] for key in ("prompt", "verify_cmd", "verify", "detail", "ended", "generation")},
        )
        task = task.in_round(maker_usd=task.cost_usd)
        if state in ("running", "waiting"):
            return self._under_way(task, worker)
        task = task.in_round(result=progress.commit or "", checks=progress.after or [])
        if self.verify_ask:
            ask = None if self.approved_verify else self.verify_ask["id"]
            return replace(task, ended=None, ask=ask).in_round(checks=None, approved=not ask)
        done: TaskState = "ready" if progress.branch and progress.commit else "done"
        return replace(task, state=_ENDINGS.get(state, done), stop="kill" if state == "killed" else None)

    def _under_way(self, task: Task, worker: Json) -> Task:
        if worker["state"] == "running":
            return _stopped_for(mailbox.stop_reason(self._folder), _in_its_turn(task, worker))
        if (answer := answers_of(self.writer.profile) / self.id).exists():
            return replace(task, detail="", message=answer.read_text("utf-8"))
        return replace(task, state="waiting", ask=worker["ask"])

    def _of_a_run(self, run: Json, worker: Json | None) -> Task:
        spec, binding = run["loop"]["spec"], run["loop"]["binding"]
        blank = {"start_id": "run", "runner": run["maker"], "repo": binding["repo"], "turns": 0}
        rounds = [each | {"result": each["diff"] and each["diff"]["commit"]} for each in run["rounds"]]
        commits = [each["result"] for each in rounds if each["diff"] and each["diff"]["files"]]
        task = self._task(
            (worker or blank) | {"started": run["started"]},
            source="loop",
            loop=spec["name"],
            prompt=spec["goal"]["description"],
            budget_usd=binding["max_run_usd"],
            wakes_decider=run["for_decider"],
            cost_usd=round(sum(each["maker_usd"] + each["review_usd"] for each in rounds), PRECISION),
            rounds=rounds,
            commit=commits[-1] if commits else None,
            problem=run["undecidable"],
            **{key: run[key] for key in ("base", "baseline", "setbacks", "ask", "branch")},
        )
        if run["state"] != "RUNNING":
            return self._ruled(task, run)
        task = task.in_round(approved=task.round.result in run["allowed"])
        if worker is None:
            return self._unstarted(task, run)
        return self._with_its_worker(task, worker) if run["turn"] else task

    def _ruled(self, task: Task, run: Json) -> Task:
        """One that was blocked has been told of already, so it does not come into the inbox."""
        checks = [Check(**each) for each in with_strict_checks(run)["checks"]]
        task = replace(task, detail=run["why"], verify=verdict(checks, [], task.round.checks or [], []))
        if task.ask:
            return replace(task, state="waiting")
        is_accepted = run["person"] == "accepted" or (run["state"] == "AUTO_APPROVED" and not run["person"])
        if not is_accepted:
            return replace(task, state="dropped", ended=self._ended)
        state: TaskState = "ready" if task.branch else "done"
        return replace(task, state=state, ended=self._ended)

    def _unstarted(self, task: Task, run: Json) -> Task:
        """Format 1 asked for leave to work with no sandbox at a run's first step. A task asks as it is added."""
        settings = Settings()
        with suppress(BadInput):
            settings = read_settings(self.writer.profile)
        task = replace(task, confined=would_be_confined(self.writer.profile, settings))
        if task.confined or task.ask or run["allowed"] or settings.permission("start_loop", confined=False) == "allow":
            return task
        question = f"No sandbox works here. May run {task.id} start {task.runner} as its maker?"
        return asking_to_start(self.writer, task, question, "\n".join(f"$ {each['cmd']}" for each in run["checks"]))

    def _with_its_worker(self, task: Task, worker: Json) -> Task:
        """That may be running, waiting for an answer, or booked already without its run having heard of it."""
        unheard_usd = max(worker["booked_usd"] - sum(each.maker_usd for each in task.rounds), 0)
        task = replace(task, cost_usd=round(task.cost_usd + unheard_usd, PRECISION))
        task = task.in_round(maker_usd=round(task.round.maker_usd + unheard_usd, PRECISION))
        if worker["state"] in ("running", "waiting"):
            return self._under_way(task, worker)
        if not (job := read(self._folder.job)):
            return replace(task, problem="the files of its worker are gone")
        task = _stopped_for(worker["detail"] if worker["state"] == "killed" else "", _in_its_turn(task, worker))
        progress = self._progress if self._progress.turn == task.turn_id else Progress()
        return after_turn(self.writer, task, record_from(Job, with_strict_checks(job)), progress, 0, 0)


def _in_its_turn(task: Task, worker: Json) -> Task:
    kind: TurnKind = "make"
    if worker["inspection"]:
        kind = "check" if task.round.diff else "baseline"
    return replace(task, state="working", turn=OpenTurn(kind))


def _stopped_for(reason: str, task: Task) -> Task:
    """What a person or the decider has stopped does not start again."""
    if not reason or reason.startswith(BY_SIGNAL):
        return task
    return replace(task, stop="down") if reason.startswith(BY_DOWN) else replace(task, stop="kill", problem=reason)
