"""`loop check`: running a loop's checks on a commit of the person's choosing, in the foreground."""

from looop.loops.evidence import checks_of
from looop.loops.repos import Tree
from looop.model.loopspec import Loop
from looop.model.settings import Settings
from looop.model.workers import CheckResult
from looop.repos.checks import check_commit
from looop.repos.trying import scratch_workspace, shell_for
from looop.store.profile import Profile


def try_checks(profile: Profile, settings: Settings, loop: Loop, tree: Tree) -> list[CheckResult]:
    repo_settings = settings.repo_settings(loop.binding.repo)
    with scratch_workspace(shell_for(profile, settings), repo_settings, tree.source.path) as workspace:
        workspace.checkout.repo.take_in(tree.commit)
        return check_commit(workspace, checks_of(loop), tree.commit, "work").results
