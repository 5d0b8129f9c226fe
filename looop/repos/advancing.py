"""Moving the person's branch forward, without losing a byte of theirs."""

from dataclasses import replace

from looop.host import trees
from looop.model.errors import RepoTrouble
from looop.model.text import some_of
from looop.repos import work_trees
from looop.repos.source import HEADS, Source

SEARCHED_MOVES = 1_000

# Without these, git overwrites an ignored `.env`, and may stash edits and leave conflict markers in them.
_FAST_FORWARD = ("merge", "-q", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures")
_GOES_ON = "landing then goes on by itself"


class InTheWay(RepoTrouble):
    """Something that the person is doing, and that they will soon be done with."""


def require_a_clear_way(source: Source, branch: str, old: str, new: str) -> None:
    if work_trees.is_set_aside(source, branch):
        raise InTheWay(f"a rebase or a bisection of {branch} is under way", f"finish or abort it; {_GOES_ON}")
    places = work_trees.checked_out(source, branch)
    if len(places) > 1:
        raise InTheWay(f"{branch} is checked out in {len(places)} work trees", f"leave it in one; {_GOES_ON}")
    for place in places:
        if not place.is_dir():
            problem = f"{branch} is checked out in {place}, which is not there"
            raise InTheWay(problem, f"put it back, or run `git worktree prune`; {_GOES_ON}")
        git = work_trees.git_in(source, place)
        if what := work_trees.under_way(git):
            raise InTheWay(f"{what} is under way in {place}", f"finish or abort it; {_GOES_ON}")
        if paths := list(work_trees.files_in_the_way(git, old, new)):
            problem = f"it would overwrite your {some_of(paths)} in {place}"
            raise InTheWay(problem, f"commit or move what is yours, or check out another branch; {_GOES_ON}")


def advance(source: Source, branch: str, old: str, new: str) -> None:
    """Raises LooopError unless the branch was at `old`, and has moved."""
    if source.branch(branch).tip != old:
        raise InTheWay(f"{branch} has just moved", "it is checked again on the new tip")
    if not (places := work_trees.checked_out(source, branch)):
        source.fetch(".", f"{new}:{HEADS}{branch}")  # Unlike `update-ref`, this refuses a branch that is in use.
        return
    # With no mark, git outlives a writer that is killed, and so leaves no work tree half updated.
    variables = {trees.MARK: "", "GIT_REFLOG_ACTION": "looop land"}
    git = replace(source.git, folder=places[0], config=(f"branch.{branch}.mergeOptions=",), variables=variables)
    if git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split("\n") != [old, HEADS + branch]:
        raise InTheWay(f"{places[0]} has just left {branch}", "it is tried again")
    git(*_FAST_FORWARD, new)
    if not has_reached(source, branch, new):  # git cannot be told which branch it is to move.
        problem = f"{places[0]} left {branch} in the very moment of the landing, which went to your other branch"
        raise RepoTrouble(problem, f"`git reflog` there shows it; {branch} is tried again")


def has_reached(source: Source, branch: str, commit: str) -> bool:
    """Whether the branch holds `commit`, or once did."""
    moves = source.git.run("rev-list", "--walk-reflogs", f"-{SEARCHED_MOVES}", HEADS + branch, "--")
    return source.git.is_ancestor(commit, HEADS + branch) or commit.encode() in moves.stdout
