"""A person's word on a run: acceptance or rejection, and the reset of a breaker. Each is signed too."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from looop.loops.breakers import Breakers, Ruled
from looop.loops.rulings import as_ruled, recording, with_branch
from looop.loops.wording import STATES
from looop.model.errors import LooopError, Refused
from looop.model.loop_runs import Run
from looop.model.provenance import Provenance, Step
from looop.model.seals import Seal
from looop.repos.source import Source
from looop.snapshots.chain import Chain, seal
from looop.snapshots.provenance import expression_in
from looop.store import asks, journal, loop_runs, tasks
from looop.store.profile import Profile
from looop.store.writer import Writer
from looop.tasks import steering


def drop(writer: Writer, run_id: str, by: str) -> str:
    """A run that is blocked, or could not land, has only to be taken out of the inbox."""
    task = tasks.require(writer.profile, run_id)
    if loop_runs.find(writer.profile, run_id).state != "BLOCKED" and not (task.state == "failed" and task.landing):
        return reject(writer, run_id, by)
    steering.stop(writer, task, f"dropped by {by}")
    return "dropped"


def accept(writer: Writer, run_id: str, by: str) -> str:
    profile, run = writer.profile, loop_runs.find(writer.profile, run_id)
    if run.state in ("RUNNING", "BLOCKED") or (run.person and run.branch):
        state = f"is already {run.person}" if run.person else STATES[run.state]
        again = f"`looop loop start {run.loop.name}` runs it again"
        fix = "wait until it asks you" if run.state == "RUNNING" else again
        raise Refused(f"run {run.id} {state}, so it cannot be accepted; {fix}")
    [ruled] = expression_in(Chain(profile, writer.state.head).entry(int(run.snapshot or 0)).verified())
    if ruled["run"]["run_id"] != run.id:
        raise Refused(f"snapshot {run.snapshot} is not the ruling on run {run.id}")
    if ruled["changed_files"] and not run.branch:
        run = with_branch(profile, run, ruled["target_sha"])
        if not run.branch:
            raise Refused(run.why)
    where = f": branch {run.branch} of {run.loop.binding.repo}" if run.branch else ", which changed nothing"
    return _settled(writer, replace(run, person="accepted"), f"accepted run {run.id}{where}", by, agrees=True)


def reject(writer: Writer, run_id: str, by: str) -> str:
    run = loop_runs.find(writer.profile, run_id)
    if run.person == "rejected" or run.state == "BLOCKED":
        raise Refused(f"run {run.id} is already {run.person or 'blocked'}, so there is nothing to reject")
    said = f"rejected run {run.id}"
    if run.state == "RUNNING":
        steering.stop(writer, tasks.require(writer.profile, run.id), f"stopped by {by}: its run was rejected")
        run = replace(loop_runs.find(writer.profile, run_id), state="BLOCKED", rule="person", why="a person stopped it")
    if (task := tasks.load(writer, run.id)) and task.state == "landed":
        said += f"; it has landed, and `looop task revert {run.id}` takes it back"
    elif run.branch:
        run, remark = _withdraw(writer.profile, run, run.branch)
        said += f"; {remark}"
    if run.state == "AUTO_APPROVED":
        said += f"; loop {run.loop.name} approves nothing more until `looop loop reset {run.loop.name}`"
    return _settled(writer, replace(run, person="rejected"), said, by, agrees=False)


def reset(writer: Writer, name: str, by: str) -> str:
    profile, which = writer.profile, f"loop {name}" if name else "all loops"
    line = f"reset the breakers of {which}"
    sealed = _seal(writer, line, by, {"reset": name or "all"})
    changes = [recording(writer, Ruled(profile.clock(), "reset", name, sealed.id))]
    expired = sorted({loop for loop in Breakers.read(profile).expired.values() if name in ("", loop)})
    remark = f"; {', '.join(expired)} still approves nothing with the spec that you rejected thrice" if expired else ""
    writer.stage(*changes, journal.entry(profile, f"{line} — by {by}", sealed))
    return line + remark


def _withdraw(profile: Profile, run: Run, branch: str) -> tuple[Run, str]:
    """The branch is renamed, not deleted: it may be the only copy."""
    commit = run.round.diff.commit if run.round.diff else ""
    with suppress(LooopError):
        git = Source.find(profile, Path(run.repo)).git
        if git.is_ancestor(commit, "HEAD"):
            return run, f"it is merged or checked out, so `git revert {commit[:12]}` is yours to run"
        kept = f"looop/rejected/{run.id}"
        git("branch", "-m", branch, kept)
        return replace(run, branch=kept), f"its branch is now {kept}"
    return run, f"its branch {branch} could not be renamed"


def _settled(writer: Writer, run: Run, line: str, by: str, *, agrees: bool) -> str:
    profile, changes = writer.profile, []
    word: dict[str, object] = {"run": run.id, "agrees": agrees, "commit": run.round.diff and run.round.diff.commit}
    sealed = _seal(writer, line, by, word)
    if run.ask and (ask := asks.load(writer, run.ask)):
        changes += asks.closing(profile, ask, "approved" if agrees else "denied", by=by)
    if run.person:
        record = Ruled(profile.clock(), run.person, run.loop.name, sealed.id, run.id, run.loop.version)
        changes.append(recording(writer, record))
    run = replace(run, ask=None)
    changes += loop_runs.saving(profile, run)
    task = tasks.load(writer, run.id)
    if task and task.state != "landed" and not (agrees and task.landing):
        changes += tasks.saving(profile, as_ruled(profile, task, run))
    writer.stage(*changes, journal.entry(profile, f"{line} — by {by}", sealed))
    return line


def _seal(writer: Writer, line: str, by: str, word: dict[str, object]) -> Seal:
    account = Provenance("approval", by, {"Wake": [Step(f"{by} {line}")]}, [], {"by": by}, [word])
    return seal(writer, account).seal
