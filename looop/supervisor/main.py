"""The program that runs one turn of a worker. It is detached, so it holds the worker's limits with no pulse running.

Each step is recorded as it ends. If one fails through no fault of the work, the turn ends `queued`, and a later one
goes on from there.
"""

from contextlib import suppress
from importlib import import_module

from looop.host import bubblewrap, files
from looop.model.errors import LooopError, cause_of
from looop.model.workers import Ending
from looop.repos.setup import SetupFailed
from looop.repos.shell import Stopped
from looop.repos.spare import give_back
from looop.repos.verdicts import FROM_CHECKS
from looop.store.profile import Profile
from looop.supervisor import claims, mailbox
from looop.supervisor.conversation import converse
from looop.supervisor.launched import launched
from looop.supervisor.leftovers import remove_caches, remove_unneeded_checkouts
from looop.supervisor.reports import keep_reports
from looop.supervisor.turn import Turn
from looop.supervisor.workplace import Workplace, workplace_of


def supervise(turn: Turn) -> Ending:
    job, folder = turn.job, turn.folder
    for place in (folder.reports, folder.mail, folder.told, folder.launch):
        files.make_folder(place)
    workplace = workplace_of(turn)
    if job.commit:
        turn.report(saved=turn.progress.saved or not folder.work.exists())
        return _check(turn, workplace, Ending("done"))
    outcome = turn.progress.outcome or _work(turn, workplace)
    if not turn.progress.committed:
        has_all_reports = keep_reports(turn)
        turn.report(saved=workplace.save() and has_all_reports, committed=True)
    if outcome.state == "waiting":
        return outcome
    workplace.publish()
    has_no_change = job.repo and not turn.progress.commit
    if outcome.state != "done" or not job.checks or has_no_change:
        return outcome
    if not (job.confined or job.approved):
        return Ending("done", "verify waits for approval")
    turn.begin("verifying")
    checked = _check(turn, workplace, outcome)
    return Ending("failed") if turn.progress.verdict_by(job.checks) == "fail" else checked


def _work(turn: Turn, workplace: Workplace) -> Ending:
    unproven = [check for check in turn.job.checks if not check.by_person]
    if unproven and turn.job.confined and not turn.job.reply:
        turn.begin("trying verify before the work")
        turn.report(before=workplace.check_before(unproven).results)
    workplace.prepare()
    turn.shell.stop_if_wanted()
    with workplace.view() as view:
        turn.report(agent_began=True)
        try:
            outcome = converse(turn, view)
        except (LooopError, OSError) as error:
            outcome = Ending("failed", cause_of(error))
        turn.report(outcome=outcome)
    return outcome


def _check(turn: Turn, workplace: Workplace, outcome: Ending) -> Ending:
    try:
        checked = workplace.check_after(turn.job.checks)
    except SetupFailed as failure:
        if failure.is_of_the_repo:
            raise
        turn.report(needs_credentials=True)
        return Ending("done", "its setup may need your registry credentials, which waits for approval")
    for doubt in checked.doubts:
        turn.log(f"[looop] doubt {doubt.kind}: {doubt.detail}")
    base_is_red = not turn.job.commit and workplace.fails_without_the_work(checked.failed)
    of_the_change = [doubt for doubt in turn.progress.doubts if doubt.kind not in FROM_CHECKS]
    turn.report(after=checked.results, doubts=[*checked.doubts, *of_the_change], base_is_red=base_is_red)
    return outcome


def _ending_of(turn: Turn) -> Ending:
    try:
        return supervise(turn)
    except Stopped:
        return Ending("queued" if turn.progress.outcome else "killed", turn.stop_reason)
    except (LooopError, OSError) as error:
        remove_unneeded_checkouts(turn.folder)  # They may have left no room to record this.
        outcome = turn.progress.outcome
        return outcome if outcome and outcome.state == "waiting" else turn.put_off(error)


def _load_tls(_: Profile) -> None:
    import_module("looop.gateway.inspector")


def _try_overlays(profile: Profile) -> None:
    """The answer is kept for the disk."""
    with suppress(OSError):
        bubblewrap.has_overlays(profile.search_path, profile.repos)


def main() -> None:
    with launched(meanwhile=(_load_tls, _try_overlays)) as turn:
        turn.stop_on_signals()
        if not turn.job.outcome:
            mailbox.forget_last_turn(turn.folder)
        ending = _ending_of(turn)
        if turn.job.repo:
            give_back(turn.repo_folder, turn.folder.check)
        remove_unneeded_checkouts(turn.folder)
        if ending.state != "waiting":
            claims.free_all(turn.profile, turn.job.worker)
            remove_caches(turn.folder)
        turn.end(ending)


if __name__ == "__main__":
    main()
