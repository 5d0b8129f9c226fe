"""The two things that a run asks of a person: leave to work outside the sandbox, and a ruling on an escalation."""

from looop.loops.repos import patch
from looop.loops.starting import MAKING
from looop.model.actions import AskHuman
from looop.model.asks import Ask
from looop.model.loop_runs import Run
from looop.model.text import clip, clip_middle, printable
from looop.store import asks, commits
from looop.store.profile import Profile

DIFF_CHARS = 40_000


def for_leave(profile: Profile, run: Run, what: str) -> tuple[Ask, list[commits.Change]]:
    wish = f"start {run.maker} as its maker" if what == MAKING else "run its checks on the maker's code, as you"
    commands = "\n".join(f"$ {check.cmd}" for check in run.checks)
    return _ask(profile, run, f"No sandbox works here. May run {run.id} {wish}?", commands)


def for_ruling(profile: Profile, run: Run) -> tuple[Ask, list[commits.Change]]:
    latest = run.round
    evidence = [
        *(f"$ {each.cmd}\n{clip_middle(each.output, 1_500)}[{each.ending}]" for each in latest.checks or []),
        *(f"unproven: {cmd}" for cmd in run.unproven),
        *(f"reviewer {seat}: {review.verdict}. {' '.join(review.findings)}" for seat, review in latest.reviews.items()),
    ]
    question = f"Run {run.id} is escalated by rule {run.rule}: {run.why}. Accept its change?"
    return _ask(profile, run, clip(question, 3_000), "\n".join(evidence))


def _ask(profile: Profile, run: Run, question: str, evidence: str) -> tuple[Ask, list[commits.Change]]:
    diff = clip(patch(profile, run, run.round.diff.commit), DIFF_CHARS) if run.round.diff else ""
    mask = profile.secrets.mask
    shown = printable(mask(f"{evidence}\n\n{diff}".strip()))
    ask = Ask(
        profile.clock(), AskHuman(question=mask(question)), "approval", move=run.id, run=run.id, evidence=shown
    ).named()
    return ask, asks.opening(profile, ask)
