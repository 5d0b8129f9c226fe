"""A task's branch on `origin`. Each push adds one squashed commit to whatever is there, so a person's commits stay."""

from dataclasses import replace

from looop.model.syncing import Push, Restart
from looop.repos.authorship import as_parents, identity_of, sign, signs_commits
from looop.repos.combining import Combined, combine, conflicts_in_words, fork_of, own_start
from looop.repos.origin import Origin
from looop.repos.repo import Repo


class PullBranch:
    def __init__(self, repo: Repo, origin: Origin, name: str) -> None:
        self._repo, self._origin, self._name, self._tip = repo, origin, name, repo.base
        self.head = origin.fetch(name) if origin.has(name) else None
        if self.head:
            repo.take_in(self.head)

    def push(self, push: Push, *, is_the_first: bool) -> Restart | None:
        """Returns where its worker has to go on, if it conflicts. A change that is there already adds nothing."""
        repo, git = self._repo, self._repo.git
        for commit in (push.commit, push.start):
            repo.take_in(commit)
        start = own_start(repo, self._tip, push.start, push.commit) if is_the_first else push.start
        onto = self.head or (start if git.is_ancestor(start, self._tip) else self._tip)  # Never on a private commit.
        combined = combine(repo, onto, start, push.commit)
        if combined.conflicts:
            return self._restart(combined, [onto, push.commit])
        merged = fork_of(repo, self._tip, push.commit) if not is_the_first else None
        parents = [onto, merged] if merged and not git.is_ancestor(merged, onto) else [onto]
        if parents == [onto] and combined.tree == repo.tree_of(onto):
            return None
        commit = self._in_the_persons_name(combined.tree, parents, push.message)
        self._origin.push(commit, self._name)
        self.head = commit
        return None

    def restart(self, result: str, *, with_the_tip: bool) -> Restart:
        """At its head. The task's last result is a parent too, so that its local branch only ever moves forward."""
        repo, git, head = self._repo, self._repo.git, str(self.head)
        repo.take_in(result)
        combined, parents = Combined(f"{head}^{{tree}}", []), [head]
        fork = fork_of(repo, self._tip, head)
        if with_the_tip and fork and fork != self._tip:
            combined, parents = combine(repo, self._tip, fork, head), [head, self._tip]
        its_fork = fork_of(repo, self._tip, result)
        if its_fork and any(git.is_ancestor(its_fork, parent) for parent in parents):
            parents.append(result)
        return self._restart(combined, parents)

    def _restart(self, combined: Combined, parents: list[str]) -> Restart:
        commit = self._repo.git("commit-tree", combined.tree, *as_parents(parents), "-m", f"Go on from {self._name}")
        conflicts = conflicts_in_words(combined.account) if combined.conflicts else ""
        return Restart(commit, fork_of(self._repo, self._tip, commit) or self._tip, self.head, conflicts)

    def _in_the_persons_name(self, tree: str, parents: list[str], message: str) -> str:
        source = self._repo.source
        git = replace(self._repo.git, variables=identity_of(source))
        commit = git("commit-tree", tree, *as_parents(parents), stdin=message)
        source.fetch(self._repo.results, commit)
        return sign(source, [commit])[0] if signs_commits(source) else commit
