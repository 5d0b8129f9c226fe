"""What a person is shown when a run needs their word."""

from looop.loops.wording import advice, ruling_in_words
from looop.model.actions import AskHuman
from looop.model.asks import Escalation
from looop.model.loop_runs import Run
from looop.model.text import clip, clip_middle, printable
from looop.store.profile import Profile


def escalation(profile: Profile, run: Run) -> Escalation:
    latest = run.round
    evidence = [
        *(f"$ {each.cmd}\n{clip_middle(each.output, 1_500)}[{each.ending}]" for each in latest.checks or []),
        *(f"not yet seen both to fail and to pass: {cmd}" for cmd in run.unproven),
        *(f"reviewer {seat}: {review.verdict}. {' '.join(review.findings)}" for seat, review in latest.reviews.items()),
    ]
    tip = advice(run)
    later = f" For later runs: {tip}." if tip else ""
    ruling = clip(f"Run {run.id} {ruling_in_words(run)}", 2_500)
    question = f"{ruling}.{later} Accept its change?"
    return Escalation(
        ts=profile.clock(),
        action=AskHuman(question=profile.secrets.mask(clip(question, 3_000))),
        move=run.id,
        task=run.id,
        evidence=printable(profile.secrets.mask("\n".join(evidence))),
    ).named()


def commands_of(run: Run) -> str:
    return "\n".join(f"$ {check.cmd}" for check in run.checks)
