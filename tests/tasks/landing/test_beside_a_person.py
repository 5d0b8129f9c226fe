"""Landings, mixed by a seed with a person's own work in git and with SIGKILLs."""

import random
import subprocess
import time
from collections import Counter

import pytest

from looop.model.requests import LandTasks
from looop.store import landings
from looop.tasks.booking import supervisor_of
from tests.support.landing import Landings
from tests.support.loop import until

STEPS = 36
GOOD = ["a", "b", "c", "d", "e"]
CLASHING = ["left", "right"]
# Each task edits a tracked file, adds one, and adds one that git would ignore.
WORK = "echo {0} >> tracked-{0}; echo {0} >> {0}; echo {0} > {0}.env; git add -f {0}.env"

# Holds a tick at its first git call of one kind, before or after git has run.
STOPS = """\
read -r pid word when 2> /dev/null < "{0}/stop"
if [ "$PPID" = "$pid" ]; then case " $* " in *" $word "*)
    rm "{0}/stop"
    [ "$when" = before ] || {{ "$real" "$@"; code=$?; }}
    touch "{0}/stopped"; while [ -e "{0}/stopped" ]; do sleep 0.01; done
    [ "$when" = after ] || {{ "$real" "$@"; code=$?; }}
    touch "{0}/went-on"; exit $code
esac; fi
"""
CALLS = ["for-each-ref", "fetch", "worktree", "status", "merge", "merge", "--walk-reflogs"]


class Person:
    """Everything that they write is a token of its own, so that its loss can be seen."""

    def __init__(self, main, draw):
        self.main, self.draw, self.tokens = main, draw, (f"token-{number}" for number in range(10**6))
        self.trees = [main.repo.path, main.loop.folder / "linked"]
        self.uncommitted, self.committed = {}, set()
        main.repo.git("branch", "feature")
        main.repo.git("worktree", "add", "-qb", "linked", str(self.trees[1]))

    def git(self, tree, *args):
        return (
            subprocess.run(
                ["git", *args], cwd=tree, env=self.main.loop.env, capture_output=True, check=False
            ).returncode
            == 0
        )

    def act(self):
        """What their own command does to their files is not looop's doing, so it is taken as it is."""
        self.require_nothing_lost()
        deed = self.draw.choice([self.commit, self.write, self.write, self.tidy, self.tidy, self.switch, self.rebase])
        deed(self.draw.choice(self.trees))
        self.uncommitted = {path: token for path, token in self.uncommitted.items() if holds(path, token)}
        return deed.__name__

    def commit(self, tree):
        token = next(self.tokens)
        if self.git(tree, "symbolic-ref", "HEAD"):
            (tree / token).write_text(token)
            self.git(tree, "add", token)
            assert self.git(tree, "commit", "-m", token, "--", token)
            self.committed.add(token)

    def write(self, tree, name=None):
        forms = ["tracked-{}", "{}", "{}.env", "{}.env", "own-{}"]
        path = tree / self.draw.choice(forms).format(name or self.draw.choice(GOOD))
        path.write_text(token := next(self.tokens))
        self.uncommitted[path] = token

    def tidy(self, tree):
        self.git(tree, "reset", "--hard")
        self.git(tree, "clean", "-fdx")
        self.git(tree, "rebase", self.draw.choice(["--abort", "--continue"]))

    def switch(self, tree):
        self.git(tree, "switch", "--no-overwrite-ignore", self.draw.choice(["main", "main", "feature", "linked"]))

    def rebase(self, tree):
        """It rewrites the last commit, and may stop on the way."""
        stops = ["--exec", "false"] if self.draw.random() < 0.5 else []
        self.git(tree, "rebase", "--force-rebase", "--ignore-date", *stops, "HEAD~")

    def leave(self):
        self.require_nothing_lost()
        for tree in self.trees:
            self.git(tree, "rebase", "--abort")
            self.tidy(tree)
        self.uncommitted = {}

    def require_nothing_lost(self):
        assert [path for path, token in self.uncommitted.items() if not holds(path, token)] == []
        assert self.committed <= set(self.main.repo.git("log", "--branches", "--format=%s").split())


def holds(path, token):
    return path.is_file() and path.read_text() == token


def tick_with_a_surprise(main, person, draw):
    """Returns what that was, if the tick came to it."""
    notes, word, when = main.notes, draw.choice(CALLS), draw.choice(["before", "after"])
    # No git command can both confirm and move a branch, so nobody can act between the two.
    kills = draw.random() < 0.5 or (word in ("merge", "fetch") and when == "before")
    tick = main.loop.start("tick")
    (notes / "stop").write_text(f"{tick.pid} {word} {when}\n")
    until(lambda: (notes / "stopped").exists() or tick.poll() is not None, 60)
    if not (notes / "stopped").exists():
        return "plain ticks"
    if kills:
        tick.kill()
    else:
        person.act()
    (notes / "stopped").unlink()
    until((notes / "went-on").exists)
    (notes / "went-on").unlink()
    tick.wait(60)
    return f"writers killed {when} git {word}" if kills else "deeds in the middle of a tick"


def kill_the_lander(main):
    folder = landings.folder_of(main.loop.profile, "app")
    lander = folder.is_supervised() and supervisor_of(folder.read_progress())
    if process := lander and lander.process():
        process.kill()
    return "landers killed" if process else "plain ticks"


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(45 if metafunc.config.option.soak else 3))


@pytest.mark.slow
def test_no_byte_of_theirs_is_lost_and_nothing_lands_twice_or_unchecked(loop, sandboxed, seed, record_counts):
    draw, names, counts = random.Random(seed), [*GOOD, *CLASHING], Counter()
    loop.now = time.time()
    main = Landings(loop, {".gitignore": "*.env\n"} | {f"tracked-{name}": "" for name in names})
    main.repo.commit({"second": ""})
    main.ready(**{name: WORK.format(name) for name in names})
    loop.configure(max_workers=0)
    main.wrap("git", STOPS.format(main.notes))
    person, unasked = Person(main, draw), draw.sample(names, len(names))

    for _ in range(STEPS):
        if unasked and draw.random() < 0.3:
            name = unasked.pop()
            for tree in person.trees if draw.random() < 0.6 else []:
                person.write(tree, name)
            loop.request(LandTasks([name]))
        if draw.random() < 0.5:
            counts[f"times that the person did {person.act()}"] += 1
        if draw.random() < 0.15:
            time.sleep(draw.random() / 2)
            counts[kill_the_lander(main)] += 1
        elif draw.random() < 0.8:
            until(lambda: not landings.folder_of(loop.profile, "app").is_supervised(), 60)
        counts[tick_with_a_surprise(main, person, draw)] += 1
    person.leave()
    loop.now = time.time()
    for _ in range(2):  # The second takes what an aborted rebase has taken out.
        loop.tick(60)
        main.land(*(name for name in names if main[name].may_land or main[name].state == "landing"))

    person.require_nothing_lost()
    states = main.drain()
    assert sorted(states.values()) == ["landed"] * 6 + ["room"], loop.journal
    assert sorted(main.landed) == sorted(name for name in names if states[name] == "landed")
    assert [main.on_main(f"tracked-{name}") for name in GOOD] == GOOD
    moves = [line.split(" ", 1) for line in main.repo.git("log", "-g", "--format=%T %gs", "main").splitlines()]
    ours = [tree for tree, how in moves if how.startswith(("looop land", "fetch"))]
    assert (bool(ours), set(ours) - set(main.runs)) == (True, set())
    assert not any(set(CLASHING) <= set(main.repo.git("ls-tree", "--name-only", tree).split()) for tree, _ in moves)
    assert [main.repo.at(tree).git("status", "--porcelain") for tree in person.trees] == ["", ""]
    loop.cli("snapshot", "verify")
    record_counts(counts | Counter({"moves of main by looop": len(ours)}))
