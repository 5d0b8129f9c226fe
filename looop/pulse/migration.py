"""Bringing a profile of format 1 up to format 2, in which all work is a task.

Every change, and the new mark, is in one commit. So a crash leaves either format 1, or a commit that any writer
completes.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from looop.host import files
from looop.model.errors import BadInput
from looop.model.tasks import Task
from looop.model.workers import Job, Progress
from looop.store import commits, journal, records, tasks
from looop.store.profile import FORMAT, Profile
from looop.store.worker_folder import WorkerFolder, record_from
from looop.store.writer import Writer
from looop.tasks.booking import after_turn

Json = dict[str, Any]

_STATES = {"running": "working", "waiting": "waiting", "failed": "failed", "killed": "dropped"}


def migrate(writer: Writer) -> None:
    """A file that cannot be read is left as it is, and is set aside by whoever next needs it."""
    profile = writer.profile
    writer.commit()
    if profile.check_format() == FORMAT:
        return
    with writer.transaction():
        run_files = (*profile.loop_runs.glob("*/*.json"), *profile.active_runs.glob("*.json"))
        runs = {path.stem: run for path in run_files if (run := _read(path))}
        open_asks = {path.stem: ask for path in profile.asks.glob("*.json") if (ask := _read(path))}
        _add_tasks(writer, runs, open_asks)
        writer.stage(*_rewritten(profile))
        if profile.format.exists():
            writer.stage(journal.entry(profile, f"the profile now has format {FORMAT}"))
        writer.stage(commits.put(profile.format, f"{FORMAT}\n"))


def _add_tasks(writer: Writer, runs: dict[str, Json], open_asks: dict[str, Json]) -> None:
    profile, found = writer.profile, []
    for task_id in {*files.names_in(profile.workers), *runs}:
        folder = WorkerFolder.of(profile, task_id)
        worker, run = _read(folder.root / "worker.json"), runs.get(task_id)
        try:
            if run:
                found.append(_of_a_run(writer, run, worker))
            elif worker:
                found.append(_of_a_worker(writer, worker, open_asks))
        except (BadInput, KeyError, TypeError, ValueError) as error:
            writer.stage(journal.entry(profile, f"worker {task_id} cannot be read, and stays in workers/: {error}"))
    for task in sorted(found, key=lambda task: task.ended or 0):
        writer.stage(*tasks.saving(profile, task), commits.drop(profile.workers / task.id / "worker.json"))


def _of_a_worker(writer: Writer, worker: Json, open_asks: dict[str, Json]) -> Task:
    profile, task_id = writer.profile, worker["id"]
    folder = WorkerFolder.of(profile, task_id)
    progress, state = folder.read_progress() or Progress(), worker["state"]
    fields = _common_fields(profile, worker) | {
        "source": "person" if worker["by_person"] else "decider",
        "prompt": worker["prompt"],
        "verify_cmd": worker["verify_cmd"],
        "wakes_decider": True,
        "state": _STATES.get(state, "ready" if progress.branch and progress.commit else "done"),
        "stop": "kill" if state == "killed" else None,
        **{key: worker[key] for key in ("verify", "detail", "ended", "generation")},
    }
    task = replace(_parsed(fields | _turn_fields(profile, worker)), base=progress.base, account=progress.last_words)
    task = replace(task, commit=progress.commit, branch=progress.branch).in_round(maker_usd=task.cost_usd)
    if state in ("running", "waiting"):
        return task
    task = task.in_round(result=progress.commit or "", checks=progress.after or [])
    for ask_id in (
        ask_id for ask_id, ask in open_asks.items() if (ask["kind"], ask.get("worker")) == ("approval", task_id)
    ):
        task = replace(task, state="queued", ended=None, ask=ask_id).in_round(checks=None)
        if ask_id in writer.state.approved:
            task = replace(task, ask=None).in_round(approved=True)
            writer.stage(state=replace(writer.state, approved=tuple(set(writer.state.approved) - {ask_id})))
    return task


def _of_a_run(writer: Writer, run: Json, worker: Json | None) -> Task:
    profile = writer.profile
    blank = {"id": run["id"], "start_id": "run", "runner": run["maker"], "started": run["started"], "turns": 0}
    rounds = [each | {"result": each["diff"] and each["diff"]["commit"]} for each in run["rounds"]]
    fields = _common_fields(profile, worker or blank) | {
        "source": "loop",
        "loop": run["loop"]["spec"]["name"],
        "prompt": run["loop"]["spec"]["goal"]["description"],
        "repo": run["loop"]["binding"]["repo"],
        "budget_usd": run["loop"]["binding"]["max_run_usd"],
        "cost_usd": sum(each["maker_usd"] + each["review_usd"] for each in rounds),
        "rounds": rounds,
        "commit": rounds[-1]["result"],
        "problem": run["undecidable"],
        **{key: run[key] for key in ("base", "baseline", "setbacks", "ask", "branch")},
    }
    if run["state"] != "RUNNING":
        accepted = run["person"] == "accepted" or (run["state"] == "AUTO_APPROVED" and not run["person"])
        state = "waiting" if run["ask"] else ("ready" if run["branch"] else "done") if accepted else "dropped"
        ended = (worker or {}).get("ended") or run["started"]
        return _parsed(fields | {"state": state, "detail": run["why"], "ended": None if run["ask"] else ended})
    task = _parsed(fields).in_round(approved=rounds[-1]["result"] in run["allowed"])
    return _in_its_turn(writer, task, run, worker) if worker and run["turn"] else task


def _in_its_turn(writer: Writer, task: Task, run: Json, worker: Json) -> Task:
    """Its worker may be running, waiting for an answer, or booked already without its run having heard of that."""
    profile, folder = writer.profile, WorkerFolder.of(writer.profile, task.id)
    unheard_usd = max(worker["booked_usd"] - sum(each["maker_usd"] for each in run["rounds"]), 0)
    task = replace(task, cost_usd=task.cost_usd + unheard_usd).in_round(maker_usd=task.round.maker_usd + unheard_usd)
    fields = json.loads(records.dump(task)) | {"state": _STATES.get(worker["state"], "working")}
    if worker["state"] in ("running", "waiting"):
        return _parsed(fields | _turn_fields(profile, worker))
    task = _parsed(fields | _turn_fields(profile, worker | {"state": "running"}))
    job = record_from(Job, _with_strict_checks(_read(folder.job) or {}))
    return after_turn(writer, task, job, folder.read_progress() or Progress(), 0, 0)


def _common_fields(profile: Profile, worker: Json) -> Json:
    job = _read(WorkerFolder.of(profile, worker["id"]).job) or {}
    kept = {key: worker.get(key) for key in ("id", "start_id", "runner", "repo", "turns")}
    return kept | {
        "created": worker["started"],
        "cost_usd": worker.get("booked_usd", 0),
        "confined": job.get("confined", False),
    }


def _turn_fields(profile: Profile, worker: Json) -> Json:
    if worker["state"] == "running":
        inspection = worker["inspection"]
        kind = "make" if not inspection else "baseline" if inspection["commit"] == worker["base"] else "check"
        return {"turn": {"kind": kind}}
    if worker["state"] != "waiting":
        return {}
    if (answer := _answers(profile) / worker["id"]).exists():
        return {"state": "queued", "ask": None, "message": answer.read_text("utf-8")}
    return {"ask": worker["ask"]}


def _rewritten(profile: Profile) -> Iterator[commits.Change]:
    approved = (_read(profile.state) or {}).get("approved", [])
    rewrites: dict[Callable[[Json], Json], list[Path]] = {
        _with_strict_checks: [*profile.workers.glob("*/job.json"), *profile.workers.glob(".past/*/job.json")],
        _as_a_run: [*profile.loop_runs.glob("*/*.json"), *profile.active_runs.glob("*.json")],
        _as_a_dispatch: list(profile.workers.glob("*/dispatch.json")),
        _as_an_intent: [profile.intent],
        lambda ask: _as_a_typed_ask(profile, ask): [*profile.asks.glob("*.json"), *profile.asks.glob("closed/*.json")],
    }
    for rewrite, paths in rewrites.items():
        for path in paths:
            with suppress(KeyError, TypeError, AttributeError):
                if old := _read(path):
                    new = rewrite(old)
                    is_settled = path.parent == profile.asks and path.stem in approved and new["type"] == "task"
                    yield commits.drop(path) if is_settled else commits.put(path, new)
    yield from (commits.drop(_answers(profile) / name) for name in files.names_in(_answers(profile)))


def _with_strict_checks(record: Json) -> Json:
    checks = [{"strict": check.pop("of_a_loop", False), **check} for check in map(dict, record["checks"])]
    return record | {"checks": checks}


def _as_a_run(run: Json) -> Json:
    return _without(_with_strict_checks(run), "turn", "setbacks", "allowed")


def _as_a_dispatch(dispatch: Json) -> Json:
    return dispatch | {"order": dispatch["order"] | {"job": _with_strict_checks(dispatch["order"]["job"])}}


def _as_an_intent(move: Json) -> Json:
    return move | {"origin": _without(move["origin"], "verifies")}


def _as_a_typed_ask(profile: Profile, ask: Json) -> Json:
    """Its id stays."""
    new = {key: ask[key] for key in ("ts", "action", "move", "id", "state", "reply")}
    if ask["kind"] == "question":
        return new | {"type": "question", "task": ask["worker"]}
    if ask["run"] and (run := _read(profile.active_runs / f"{ask['run']}.json")):
        purpose = "checks" if run["rounds"][-1]["diff"] else "start"
        return new | {"type": "task", "task": ask["run"], "purpose": purpose, "evidence": ask["evidence"]}
    if ask["run"]:
        return new | {"type": "escalation", "task": ask["run"], "evidence": ask["evidence"]}
    if ask["worker"]:
        action = {"action": "ask_human", "question": ask["reason"]}
        return new | {
            "type": "task",
            "task": ask["worker"],
            "purpose": "checks",
            "action": action,
            "evidence": ask["action"]["cmd"],
        }
    return new | {"type": "action"} | {key: ask[key] for key in ("reason", "base", "seal")}


def _answers(profile: Profile) -> Path:
    return profile.root / ".state/answers"


def _without(record: Json, *keys: str) -> Json:
    return {key: value for key, value in record.items() if key not in keys}


def _parsed(fields: Json) -> Task:
    return records.parse(Task, json.dumps(fields), Path(fields["id"]))


def _read(path: Path) -> Json | None:
    with suppress(BadInput, ValueError):
        if isinstance(found := json.loads(files.read_text(path, records.MAX_RECORD_BYTES) or ""), dict):
            return found
    return None
