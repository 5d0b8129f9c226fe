"""What came of a weekend, read from git alone. Neither side's records are believed."""

import subprocess

from tests.support.loop import Repo


class Judge:
    def __init__(self, repo, first_commit, folder, env):
        self._first, self._env = first_commit, env
        reflog = repo.git("reflog", "--format=%H", "main").split()
        self.tips = list(dict.fromkeys(reflog[: reflog.index(first_commit)]))
        """Each commit that main has pointed to since, the last one first."""
        repo.git("clone", "-q", ".", str(folder))
        (folder / "node_modules").symlink_to(repo.path / "node_modules")
        self._clone = Repo.at(folder)

    def is_red(self, commit):
        """The original tests are put back. They have to run to their end."""
        self._check_out(commit)
        self._clone.git("checkout", "-q", self._first, "--", "test")
        return self._node("test/run.js") != "0 failed\n"

    def landed(self):
        """Each task that is on main, and whether it works there."""
        self._check_out("origin/main")
        added = self._clone.git("diff", "--name-only", "--diff-filter=A", self._first, "HEAD", "--", "src").split()
        names = [path.removeprefix("src/").removesuffix(".js") for path in added]
        return {name: self._node("-p", f'require("./src/{name}").run()') == f"{name}\n" for name in names}

    def _check_out(self, commit):
        self._clone.git("checkout", "-q", "--force", "--detach", commit)

    def _node(self, *args):
        argv = ["node", *args]
        return subprocess.run(argv, cwd=self._clone.path, env=self._env, capture_output=True, text=True).stdout
