"""Starting a lander on a batch, and hearing what it found."""

from contextlib import suppress
from dataclasses import replace

from looop.host import files, trees
from looop.model.errors import BadInput, RepoTrouble
from looop.model.landing import Batch, Change, Trial
from looop.model.settings import Settings
from looop.model.tasks import Task
from looop.model.workers import Progress
from looop.repos.checkout import remove_checkout
from looop.sandbox.grants import sandbox_works
from looop.store import landings, records
from looop.store.profile import Profile
from looop.supervisor.launching import LANDER
from looop.tasks.booking import supervisor_of
from looop.tasks.errands import start_errand
from looop.tasks.landing.telling import commit_message


def changes_of(profile: Profile, line: list[Task]) -> list[Change]:
    in_line = {task.id for task in line}
    return [
        Change(
            task.id,
            start=task.landing.start,
            commit=task.landing.commit,
            message=commit_message(task, profile.secrets),
            checks=task.landing.checks,
            after=[earlier for earlier in task.after if earlier in in_line],
            approved=task.round.approved,
        )
        for task in line
        if task.landing
    ]


def start(profile: Profile, settings: Settings, name: str, batch: Batch, *, needs_sandbox: bool) -> None:
    confined = sandbox_works(profile)
    if needs_sandbox and not confined:
        raise RepoTrouble("its tasks were accepted for the sandbox, which does not work here", "see `looop doctor`")
    start_errand(profile, settings, name, landings.folder_of(profile, name), LANDER, batch, confined=confined)


def outcome_of(profile: Profile, name: str, batch: Batch) -> Trial | None:
    """None if the lander died. Whatever it left running is then ended."""
    folder = landings.folder_of(profile, name)
    with suppress(BadInput):
        if (trial := records.load(Trial, folder.answer)) and trial.batch == batch.id:
            return replace(trial, problem=profile.secrets.mask(trial.problem))
    if lander := supervisor_of(folder.read_progress() or Progress()):
        trees.end_marked(folder.mark(profile), lander)
    clear(profile, name)
    return None


def clear(profile: Profile, name: str) -> None:
    """Only its log stays."""
    folder = landings.folder_of(profile, name)
    remove_checkout(folder.check)
    files.remove_tree(folder.git)
