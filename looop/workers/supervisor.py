"""The program that runs one turn of a worker. It is detached, so it holds the worker's limits with no pulse running."""

import os
import signal
from pathlib import Path

from looop.host import files
from looop.model.errors import LooopError, cause_of
from looop.model.workers import WorkerState, verdict
from looop.workers import claims, mailbox
from looop.workers.checkout import Checkout
from looop.workers.checks import check_commit, clean_copy, run_check
from looop.workers.conversation import converse
from looop.workers.launching import launched
from looop.workers.reports import keep_reports
from looop.workers.turn import Turn


def supervise(turn: Turn) -> tuple[WorkerState, str]:
    """How the turn ends, and in a few words why."""
    job, folder = turn.job, turn.folder
    checkout = Checkout(turn, Path(job.repo)) if job.repo else None
    for place in (folder.reports, folder.mail, folder.told, folder.launch):
        files.make_folder(place)
    if is_new := not folder.work.exists():
        _prepare(turn, checkout)
    if checkout and job.commit:
        turn.begin("checking")
        turn.report(after=check_commit(turn, checkout, job.commit), saved=turn.progress.saved or is_new)
        return ("killed", turn.stop_reason) if turn.stop_reason else ("done", "")
    state, detail = converse(turn)
    has_all_reports = keep_reports(turn)
    if checkout:
        turn.begin("saving its work")
        detail = "; ".join(filter(None, [detail, checkout.bring_back(as_branch=state != "waiting")]))
    turn.report(saved=has_all_reports and (turn.progress.saved if checkout else not os.listdir(folder.work)))
    if state != "done" or not job.checks:
        return state, detail
    return _verify(turn, checkout, detail)


def _prepare(turn: Turn, checkout: Checkout | None) -> None:
    if checkout:
        turn.begin("making its checkout")
        checkout.create()
    files.make_folder(turn.folder.work)
    if turn.job.confined and (unproven := [check for check in turn.job.checks if not check.by_person]):
        turn.begin("trying verify before the work")
        turn.report(
            before=[run_check(turn, check, clean_copy(turn, checkout, turn.progress.base)) for check in unproven]
        )


def _verify(turn: Turn, checkout: Checkout | None, detail: str) -> tuple[WorkerState, str]:
    commit = turn.progress.commit or turn.progress.base
    if not turn.job.confined:
        clean_copy(turn, checkout, commit)
        return "done", "; ".join(filter(None, [detail, "verify waits for approval"]))
    turn.begin("verifying")
    results = [
        run_check(turn, check, clean_copy(turn, checkout, commit) if checkout else turn.folder.work)
        for check in turn.job.checks
    ]
    files.remove_tree(turn.folder.check)
    if turn.stop_reason:
        return "killed", turn.stop_reason
    turn.report(after=results)
    return "failed" if verdict(turn.job.checks, turn.progress.before or [], results) == "fail" else "done", detail


def main() -> None:
    with launched() as turn:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: setattr(turn, "signalled", True))
        mailbox.forget_question(turn.folder)
        try:
            state, detail = supervise(turn)
        except (LooopError, OSError) as error:
            state, detail = "failed", cause_of(error)
        if state != "waiting":
            claims.free_all(turn.profile, turn.job.worker)
        turn.end(state, detail)


if __name__ == "__main__":
    main()
