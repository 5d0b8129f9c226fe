"""Following one task on GitHub. Before each write it looks whether that has been made, as a reply can be lost."""

from collections.abc import Container
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from looop.github import ci, issues, pulls
from looop.github.client import GitHub
from looop.host import files
from looop.model.errors import Refused
from looop.model.github import PullRequest, marked
from looop.model.syncing import End, Followed, Push, Remark, TaskNews
from looop.model.text import some_of
from looop.repos.origin import Origin
from looop.repos.pull_branch import PullBranch
from looop.repos.repo import Repo
from looop.supervisor.turn import Turn

SHOWN_FAILURES = 5


@dataclass
class Scene:
    """What all the tasks of one sync share."""

    turn: Turn
    github: GitHub
    origin: Origin
    branch: str
    tip: str

    @cached_property
    def repo(self) -> Repo:
        job = self.turn.job
        return Repo(self.turn.profile, job.repo_settings, Path(str(job.repo)), self.turn.folder.git, self.tip)

    @cached_property
    def unproven_on_the_tip(self) -> set[str]:
        """The checks that fail there, or may yet."""
        return {each.name for each in ci.results_of(self.github, self.tip) if each.verdict in ("fail", "pending")}


class Follower:
    def __init__(self, scene: Scene, followed: Followed, news: TaskNews) -> None:
        self._scene, self._github, self._task, self._news = scene, scene.github, followed, news

    def follow(self, labelled: Container[int]) -> None:
        task, news, issue = self._task, self._news, self._task.issue
        pull = pulls.read(self._github, task.pull.number) if task.pull else None
        if task.pull and pull and not pull.is_open:
            news.end = _end_of(task.pull.number, pull)
        elif issue and issue.number not in labelled and (why := issues.why_withdrawn(self._github, issue)):
            news.end = End("dropped", why)
        elif task.push:
            self._push(task.push)
        else:
            if thread := task.pull or issue:
                self._talk(thread.number)
            if task.pull and pull and task.takes != "nothing":
                self._listen(task.pull, pull)

    def _push(self, push: Push) -> None:
        scene, task, news = self._scene, self._task, self._news
        name, earlier = (task.pull.branch, None) if task.pull else self._own_branch()
        if not earlier or earlier.is_open:
            branch = PullBranch(scene.repo, scene.origin, name)
            if restart := branch.push(push, is_the_first=not task.pull):
                conflict = Remark(f"conflict {push.commit}", "conflict", name if branch.head else scene.branch)
                if task.takes == "everything":
                    news.remarks, news.restart = [conflict], restart
                else:
                    news.problem = f"it conflicts with {conflict.by}"
                return
            if not branch.head:
                news.end = End("landed", f"{scene.branch} already had its change", scene.tip)
                return
        if not task.pull:
            opened = earlier or pulls.open_one(
                self._github, name, scene.branch, push.title, marked(push.body, task.mark)
            )
            news.pull = PullRequest(opened.number, opened.url, name)
        news.pushed = push.commit

    def _own_branch(self) -> tuple[str, pulls.Listed | None]:
        """With its pull request, if that was opened before a crash. A name that other work has used is left alone."""
        task, claim = self._task, self._scene.turn.folder.root / "branches" / self._task.mark
        for name in (f"looop/{task.task}", f"looop/{task.task}-{task.mark[:6]}"):
            listed = pulls.from_branch(self._github, name)
            is_claimed = files.read_from(claim, 0) == name.encode()
            if own := next((each for each in listed if is_claimed or each.mark == task.mark), None):
                return name, own
            if is_claimed or not (listed or self._scene.origin.has(name)):
                files.write(claim, name)
                return name, None
        raise Refused(f"origin already has a branch {name}")

    def _talk(self, thread: int) -> None:
        task = self._task
        if not (task.posts or task.question):
            return
        comments = pulls.comments_on(self._github, thread)
        for mark, text in task.posts.items():
            if all(each.mark != mark for each in comments):
                pulls.comment(self._github, thread, text, mark)
            self._news.posted.append(mark)
        if asked := next((each for each in comments if each.mark and each.mark == task.question), None):
            self._news.answers = [each.remark for each in comments if each.by and each.id > asked.id]

    def _listen(self, own: PullRequest, pull: pulls.Pull) -> None:
        scene, task, news = self._scene, self._task, self._news

        def read() -> list[dict[str, str]]:
            return [asdict(each) for each in pulls.remarks_on(self._github, own.number)]

        said = [Remark(**each) for each in self._github.until_it_changes(f"pull {own.number}", pull.updated_at, read)]
        remarks = [each for each in said if each.key not in task.heard]
        failed = self._failed_checks(pull)
        faults = {f"ci {pull.head} {each.name}": each for each in failed}
        has_a_new_conflict = pull.conflicts and f"conflict {pull.head}" not in task.heard
        has_new_faults = has_a_new_conflict or faults.keys() - set(task.heard)
        if task.result and (remarks or (has_new_faults and task.takes == "everything")):
            branch = PullBranch(scene.repo, scene.origin, own.branch)
            if branch.head != pull.head:  # GitHub has yet to catch up with a push.
                return
            news.restart = branch.restart(task.result, with_the_tip=bool(failed) or pull.conflicts)
            for number, (key, result) in enumerate(faults.items()):
                evidence = ci.evidence_of(self._github, result) if number < SHOWN_FAILURES else ""
                remarks.append(Remark(key, "ci", result.name, evidence))
            remarks += [Remark(f"conflict {pull.head}", "conflict", scene.branch)] if pull.conflicts else []
        news.remarks = remarks
        if not remarks and (failed or pull.conflicts):
            names = some_of([each.name for each in failed])
            news.problem = f"CI still fails: {names}" if failed else f"it still conflicts with {scene.branch}"

    def _failed_checks(self, pull: pulls.Pull) -> list[ci.Result]:
        """One that fails on the branch too is not this task's to mend."""
        results = ci.results_of(self._github, pull.head)
        failed = [each for each in results if each.verdict == "fail"]
        own = [each for each in failed if each.name not in self._scene.unproven_on_the_tip]
        words = {"passing": "CI passes", "pending": "CI is running", "none": "CI has no verdict", "failing": "CI fails"}
        self._news.ci = words[ci.state_of(results)]
        if failed and not own:
            self._news.ci += f", and has not passed on {self._scene.branch} either"
        return own


def _end_of(number: int, pull: pulls.Pull) -> End:
    if pull.merged_as:
        return End("landed", f"{pull.merged_by} merged pull request #{number}", pull.merged_as)
    return End("dropped", f"pull request #{number} was closed")
