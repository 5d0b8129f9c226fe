"""Writing down how a tick ended: the journal line and the new state, in one commit."""

from looop.decider.decider import NoDecision
from looop.model.actions import SendNotification
from looop.model.guards import Wake
from looop.model.moves import ByApproval, ByRule, ByRunner, Move, Result
from looop.model.outcomes import Outcome
from looop.model.settling import after_fault, after_move
from looop.model.text import one_line
from looop.model.waiting import local_time
from looop.store import asks, commits, journal, outbox
from looop.store.writer import Writer

_ENDINGS = {"refused": "refused: {}", "failed": "failed: {}", "unknown": "outcome unknown ({}); not run again"}


def record(writer: Writer, move: Move, result: Result) -> Outcome:
    profile = writer.profile
    line = one_line(profile.secrets.mask(_line(move, result)), journal.MAX_LINE)
    changes = [journal.entry(profile, line, move.seal), commits.drop(profile.intent)]
    if result.output and move.seal:
        changes.append(commits.put(profile.outputs / f"{move.seal.id}.txt", result.output))
    if result.ask:
        changes += asks.opening(profile, result.ask)
    if result.kind == "unknown":
        changes.append(outbox.posting(profile, "trouble", line))
    elif result.kind == "acted" and isinstance(move.action, SendNotification):
        changes.append(outbox.posting(profile, "notification", move.action.message))
    if isinstance(move.origin, ByApproval):
        ask = asks.load(writer, move.origin.ask)
        changes += asks.closing(profile, ask, "approved") if ask else []
    writer.stage(
        state=after_move(writer.state, move, profile.secrets.mask(move.action.headline), result, profile.clock())
    )
    writer.commit(*changes)
    return Outcome(
        "failed" if result.kind == "unknown" else result.kind,
        line,
        action=move.action.action,
        ask=result.ask.id if result.ask else None,
        cost_usd=move.cost_usd,
        snapshot=move.seal.id if move.seal else None,
    )


def record_fault(writer: Writer, runner: str, wake: Wake, failure: NoDecision) -> Outcome:
    fault, now = failure.fault, writer.profile.clock()
    line = f"no decision from {runner}: {fault}"
    if fault.resets_at and fault.resets_at > now:
        line += f"; no call until {local_time(fault.resets_at)}"
    writer.stage(state=after_fault(writer.state, runner, wake.situation, fault, now))
    writer.commit(journal.entry(writer.profile, line))
    return Outcome("failed", line, cost_usd=failure.cost_usd)


def record_dropped(writer: Writer, move: Move) -> Outcome:
    """The world is not committed, so the change is still there after `resume`."""
    line = writer.profile.secrets.mask(f"{move.action.headline}: not carried out, as looop was paused meanwhile")
    writer.commit(journal.entry(writer.profile, line, move.seal))
    return Outcome("paused", line, cost_usd=move.cost_usd)


def _line(move: Move, result: Result) -> str:
    """What really ran and how it ended, and only then the model's reason."""
    what = move.action.headline
    if move.env:
        what += f" with {one_line(move.assignments, 300)}"
    ending = _ENDINGS.get(result.kind, "{}").format(result.detail)
    match move.origin:
        case ByRule(rule=rule) if move.defect:
            return f"rule {rule}: {ending}"
        case ByRule(rule=rule):
            why = f"rule {rule}"
        case ByApproval(ask=ask):
            why = f"approved as ask {ask}"
        case ByRunner():
            why = move.decision.reason
    return " — ".join(filter(None, [f"{what}: {ending}" if ending else what, why]))
