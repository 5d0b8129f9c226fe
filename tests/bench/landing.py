"""Landing in batches, beside landing one at a time."""

import subprocess
import time

from looop.model.requests import LandTasks
from tests.bench.rows import Row
from tests.support.landing import PASSES, Landings
from tests.support.loop import Loop, Repo

CHECK_S = 10
ONE_AT_A_TIME = "one at a time"


def _with_tasks(folder, names, passes=PASSES):
    folder.mkdir()
    main = Landings(Loop(folder), passes=passes)
    assert set(main.ready(*names).values()) == {"ready"}
    main.loop.configure(max_workers=0)
    return main


def _one_at_a_time(main, names, check):
    """With plain git in a clone, and no sandbox. Returns the number of runs."""
    main.repo.git("clone", "-q", ".", str(main.loop.folder / "clone"))
    clone = Repo.at(main.loop.folder / "clone")
    for name in names:
        clone.git("cherry-pick", f"origin/looop/{name}")
        if subprocess.run(["bash", "-c", check], cwd=clone.path, capture_output=True, check=False).returncode:
            clone.git("reset", "-q", "--hard", "HEAD~")
    return len(names)


def landing(folder):
    names = [f"t{number}" for number in range(10)]
    main = _with_tasks(folder / "good", names, f'case "$LOOOP_WORKER" in .*) sleep {CHECK_S};; esac; {PASSES}')
    began = time.monotonic()
    their_runs = _one_at_a_time(main, names, f"sleep {CHECK_S}; {PASSES}")
    theirs_s, began = time.monotonic() - began, time.monotonic()
    main.loop.restart()
    subprocess.run(["looop", "task", "land", "--all"], env=main.loop.env, capture_output=True, check=True)
    ours_s = time.monotonic() - began
    assert main.landed == names
    yield Row(f"`task land --all`: ten good tasks, a {CHECK_S} s check", ours_s, theirs_s, "s", ONE_AT_A_TIME)
    yield Row("Its runs of the check", len(main.runs), their_runs, "runs", ONE_AT_A_TIME)
    main.loop.close()

    runs = [_with_one_bad(folder / f"bad-{place}", place) for place in (0, 5, 10, 15)]
    ours, theirs = map(max, zip(*runs, strict=True))
    yield Row("Runs for one bad task among sixteen", ours, theirs, "runs", ONE_AT_A_TIME)


def _with_one_bad(folder, place):
    """The second run that confirms a failure is not counted."""
    names = ["left" if number == place else f"t{number}" for number in range(16)]
    main = _with_tasks(folder, names)
    main.repo.commit({"right": ""})
    theirs = _one_at_a_time(main, names, PASSES)
    main.loop.request(LandTasks(names))
    main.drain()
    assert main.landed == [name for name in names if name != "left"]
    main.loop.close()
    return sum(tree != last for last, tree in zip([None, *main.runs], main.runs, strict=False)), theirs
