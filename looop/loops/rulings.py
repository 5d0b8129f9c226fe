"""Ending a run: the arbiter's ruling, its signed provenance, and then the branch or the ask."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from looop.loops import asking, memory, progress, wording
from looop.loops.arbiter import Facts, Row, arbitrate, severity
from looop.loops.breakers import ESCALATIONS_A_DAY, Breakers, Ruled
from looop.loops.evidence import Proofs
from looop.loops.starting import package_state
from looop.model.errors import BadInput, LooopError
from looop.model.loop_runs import Run
from looop.model.provenance import Provenance, Step
from looop.model.quarantine import Material
from looop.model.rounds import MAX_ROUNDS
from looop.model.state import Note
from looop.model.tasks import Task, TaskState
from looop.model.text import canonical, sha256
from looop.model.waiting import utc_time
from looop.model.workers import verdict
from looop.repos.publishing import publish
from looop.repos.source import Source
from looop.snapshots.chain import seal
from looop.snapshots.provenance import expression_in
from looop.store import asks, commits, journal, loop_runs, outbox, tasks
from looop.store.profile import Profile
from looop.store.writer import Writer
from looop.tasks.diffs import results_of
from looop.tasks.landing.entering import with_leave

ISSUER = "looop-arbiter-v1"
NOTHING_PROVEN = "its checks pass, but no check has been seen to fail, so passing shows nothing"


def rule(writer: Writer, task: Task, run: Run, *, lands_by_itself: bool) -> str:
    """Stages the ruling, and returns its journal line."""
    profile = writer.profile
    facts, unproven = _facts(writer, run)
    try:
        rows = arbitrate(facts)
    except BadInput as error:
        rows = [Row("undecidable", "HUMAN_ESCALATED", str(error))]
    run = replace(run, state=rows[0].state, rule=rows[0].rule, why=_why(run, rows[0]), unproven=unproven)
    entry = seal(writer, _account(run, _provenance(profile, run, facts, rows)))
    [ruled] = expression_in(entry.verified())
    run = replace(run, snapshot=entry.id)
    changes: list[commits.Change] = []
    if ruled["decision"] == "AUTO_APPROVED":
        run = with_branch(profile, run, ruled["target_sha"])
    branch = run.branch and f"its change is on branch {run.branch}"
    line = "; ".join(filter(None, [f"loop {run.id} {wording.ruling_in_words(run)}", branch, wording.next_step(run)]))
    if run.state == "HUMAN_ESCALATED":
        ask = asking.escalation(profile, run)
        changes += asks.opening(profile, ask)
        run, line = replace(run, ask=ask.id), f"{line}; waiting as ask {ask.id}"
    is_free = run.rule in ("0", "1") or (run.rule == "5a" and severity(facts.reject_category) == "critical")
    record = Ruled(profile.clock(), rows[0].state, run.loop.name, entry.id, run.id, run.loop.version)
    changes.append(recording(writer, replace(record, counts=run.state == "HUMAN_ESCALATED" and not is_free)))
    note = Note(
        run.id, "worker" if run.for_decider else "remark", f"Run {run.id} ended, and {wording.STATES[run.state]}", line
    )
    writer.stage(state=writer.state.noting(note))
    changes += [*loop_runs.saving(profile, run), *memory.remembering(profile, run)]
    task = as_ruled(profile, task, run)
    if lands_by_itself and task.state == "ready" and task.verify == "pass":
        task = with_leave(profile, task, "reviewers", run.checks)
    if run.state != "HUMAN_ESCALATED":
        changes.append(outbox.posting(profile, "notification", line, of_a_ready_task=task.state == "ready"))
    writer.stage(*changes, *tasks.saving(profile, task), journal.entry(profile, line, entry.seal))
    return profile.secrets.mask(line)


def as_ruled(profile: Profile, task: Task, run: Run) -> Task:
    """The task of a run on which the arbiter, and perhaps a person, has ruled."""
    latest, state = run.round, _state_of(run)
    return replace(
        task,
        state=state,
        detail=run.why,
        ask=run.ask,
        base=run.base,
        branch=run.branch,
        commit=latest.diff.commit if latest.diff and latest.diff.files else task.commit,
        verify=verdict(run.checks, [], latest.checks or [], latest.doubts),
        retry=None,
        ended=None if state == "waiting" else profile.clock(),
    )


def _state_of(run: Run) -> TaskState:
    if run.ask:
        return "waiting"
    if run.person == "rejected":
        return "dropped"
    if run.branch:
        return "ready"
    return "done" if run.person and not (run.round.diff and run.round.diff.files) else "failed"


def with_branch(profile: Profile, run: Run, commit: str) -> Run:
    try:
        source = Source.find(profile, Path(run.repo))
        published = publish(source, results_of(profile, run.id).folder, commit, f"looop/{run.id}")
        return replace(run, branch=published.branch, why="; ".join(filter(None, [run.why, published.remark])))
    except LooopError as error:
        return replace(
            run, why=f"{run.why}; there is no branch yet, and `looop loop accept {run.id}` tries again: {error}"
        )


def recording(writer: Writer, record: Ruled) -> commits.Change:
    """Also notes in the state which breakers are then open, for `status`."""
    try:
        breakers = Breakers.read(writer.profile)
        breakers.take(record)
        shown = {name: f"loop {name} approves nothing, as you rejected its change" for name in breakers.suspended}
        if breakers.circuit_open:
            shown["*"] = f"no loop approves anything, as loops needed you over {ESCALATIONS_A_DAY} times in 24 hours"
    except BadInput as error:
        shown = {"*": f"no loop approves anything until this is mended: {error}"}
    writer.stage(state=replace(writer.state, breakers=shown))
    return loop_runs.appending(writer.profile.rulings, record)


def _facts(writer: Writer, run: Run) -> tuple[Facts, list[str]]:
    """With the commands of the checks that are unproven. What its checks have shown is staged as evidence."""
    profile, latest, loop = writer.profile, run.round, run.loop
    undecidable = [*filter(None, [run.undecidable]), *(latest.diff.opaque if latest.diff else [])]
    undecidable += [f"{doubt.detail} ({doubt.kind})" for doubt in latest.doubts]
    unproven, breakers = [check.cmd for check in run.checks], Breakers()
    try:
        proofs, breakers = Proofs(profile, loop), Breakers.read(profile)
        writer.stage(*proofs.adding_those_of(run))
        unproven = [check.cmd for check in run.checks if not proofs.is_proven(check)]
    except BadInput as error:
        undecidable.append(str(error))
    failed = [f"the check `{result.cmd}` failed ({result.ending})" for result in latest.failed_checks]
    c1 = "; ".join(failed) or (NOTHING_PROVEN if len(unproven) == len(run.checks) else "PASS")
    pair = [review for seat, review in latest.reviews.items() if seat in ("A", "B")]
    axes = ("no_new_design", "follows_pattern", "reversible")
    facts = Facts(
        run.human_owned,
        latest.diff.files if latest.diff else [],
        loop.spec.scope.allowed_paths,
        {"size_ok": True} | {axis: bool(pair) and all(getattr(review, axis) for review in pair) for axis in axes},
        {seat: review.verdict for seat, review in latest.reviews.items()},
        reject_category=latest.reviews["B"].category if "B" in latest.reviews else None,
        gate_c1=c1 if latest.checks else None,
        gate_breakdown="pass" if pair and all(review.self_contained for review in pair) else "fail",
        production=bool(loop.binding.production),
        plan_package=package_state(loop),
        round=len(run.rounds),
        lite_max_files=loop.binding.lite_max_files,
        breaker=breakers.holding(loop.name, loop.version),
        undecidable=undecidable,
    )
    return facts, unproven


def _why(run: Run, row: Row) -> str:
    reasons, stalled = [row.why], progress.no_progress(run)
    if stalled and row.rule != "no-progress":
        reasons.append(f"no progress: {stalled}")
    elif len(run.rounds) == MAX_ROUNDS and progress.complaints(run, run.round):
        reasons.append(f"all {MAX_ROUNDS} rounds are used")
    if run.round.maker_said:
        reasons.append(f"the maker failed: {run.round.maker_said}")
    return "; ".join(reasons)


def _provenance(profile: Profile, run: Run, facts: Facts, rows: list[Row]) -> dict[str, Any]:
    latest, binding, held = run.round, run.loop.binding, {row.rule for row in rows}
    record = {
        "decision": run.state,
        "rule": run.rule,
        "reason": run.why,
        "rows_that_hold": [asdict(row) for row in rows],
        "issued_by": ISSUER,
        "timestamp": utc_time(profile.clock()),
        "policy_ref": run.loop.name,
        "policy_hash": run.loop.version,
        "spec_hash": run.loop.spec.digest,
        "base_sha": run.base,
        "target_sha": latest.diff.commit if latest.diff else run.base,
        "changed_files": facts.changed_files,
        "boundary_check": _boundary_check(held),
        "scope_check": _scope_check(held),
        "lite_check": not held & {"1.9", "2"},
        "class_check": facts.change_class,
        "ho_paths_source": f"loops/{run.loop.name}.json",
        "ho_pattern_count": len(run.human_owned),
        "gates": {"c1": "PASS" if facts.gate_c1 == "PASS" else "FAIL", "breakdown": facts.gate_breakdown},
        "checks": [asdict(result) | {"output": sha256(result.output)} for result in latest.checks or []],
        "unproven_checks": run.unproven,
        "w_check": _w_check(facts),
        "actors": {"maker": run.maker, "reviewers": {seat: review.by for seat, review in latest.reviews.items()}},
        "run": {"run_id": run.id, "round_index": len(run.rounds), "task_id": run.loop.name, "trigger": run.trigger},
    }
    if binding.production:
        record["plan_package"] = {"plan_package_hash": binding.production.package_hash, "source_sha": run.base}
    return dict(sorted(record.items()))


def _boundary_check(held: set[str]) -> str:
    if "0" in held:
        return "unresolved"
    return "touches-HO" if "1" in held else "clean"


def _scope_check(held: set[str]) -> str:
    if "1" in held:
        return "not_evaluated"
    return "scope_violation" if "1.5" in held else "in_scope"


def _w_check(facts: Facts) -> dict[str, str]:
    """What the reviewers said."""
    said: dict[str, str] = {f"model_{seat.lower()}": word for seat, word in facts.verdicts.items()}
    if facts.verdicts.get("B") == "reject":
        if facts.reject_category:
            said["reject_category"] = facts.reject_category
        if facts.verdicts["A"] == "approve":
            said["severity"] = severity(facts.reject_category)
    return said


def _account(run: Run, provenance: dict[str, Any]) -> Provenance:
    latest = run.round
    rounds = [
        Step(f"round {number}: {each.diff.summary}; {'; '.join(progress.complaints(run, each)) or 'no complaint'}")
        for number, each in enumerate(run.rounds, 1)
        if each.diff
    ]
    said = [(f"review:{seat}", canonical(asdict(review))) for seat, review in latest.reviews.items()]
    return Provenance(
        "ruling",
        ISSUER,
        {
            "Wake": [Step(f"run {run.id}, which was started by {run.trigger}, had nothing more to try")],
            "Rounds": rounds,
            "Rule": [Step(f"the run {wording.ruling_in_words(run)}", run.state == "AUTO_APPROVED")],
        },
        [each for each in run.external if each.status]
        + [Material(name, "Sanitized", "", sha256(text)) for name, text in said],
        {"loop": run.loop.name, "spec and binding": run.loop.version},
        [provenance],
        {"CostUsd": f"{run.cost_usd:.6f}"},
    )
