"""A repo whose origin is on the fake GitHub, with workers that do whatever they were last given."""

from looop.model.requests import AddTasks, NewTask
from tests.support.backlog import KEEP_ALERTS, Backlog
from tests.support.loop import Repo

URL = "https://github.com/o/r.git"


class PullRequests(Backlog):
    def __init__(self, loop, github, url=URL):
        super().__init__(loop)
        self.github, bare = github, loop.folder / "remote.git"
        loop.configure(max_daily_usd=None, notify=KEEP_ALERTS)
        self.home_file(
            ".gitconfig", f'[user]\nname = Owner\nemail = owner@example.test\n[url "{bare}"]\ninsteadOf = {url}\n'
        )
        self.make(verify="! ls bad* 2> /dev/null", land="pr")
        self.repo.git("clone", "-q", "--bare", ".", str(bare))
        self.repo.git("remote", "add", "origin", url)
        self.repo.git("clone", "-q", str(bare), str(loop.folder / "theirs"))
        self.repo.env = loop.env
        self.repo.git("fetch", "-q")
        github.remote, self.remote, self._theirs = Repo.at(bare), Repo.at(bare), Repo.at(loop.folder / "theirs")
        self.works('echo fixed >> "$LOOOP_WORKER"')

    def works(self, script):
        self.loop.works(f'printf %s "$prompt" > "$out/prompt"\n{script}')

    def poll(self):
        """Lets an interval pass."""
        self.loop.tick(60)
        return self.drain()

    def open_one(self, name="w", **fields):
        """Returns the number of its pull request."""
        self.loop.request(AddTasks([NewTask(f"Do {name}.", name)], **fields))
        assert self.drain()[name] == "landing", self.loop.journal
        return self[name].pull.number

    def someone_pushes(self, branch, files):
        self._theirs.git("fetch", "-q")
        self._theirs.git("checkout", "-q", "--detach", f"origin/{branch}")
        self._theirs.commit(files)
        self._theirs.git("push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        return self.remote.git("rev-parse", branch)

    def news_for(self, name="w"):
        """What its worker was last told, after its brief."""
        return self.loop.read(f"reports/{name}/prompt").rpartition("Your work needs more")[2]
