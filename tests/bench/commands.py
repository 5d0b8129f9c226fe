"""That a long history does not slow the commands."""

import json
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import psutil

from looop.host import files
from looop.model.waiting import DAY_S, local_time, utc_time
from looop.snapshots import chain
from looop.snapshots.document import DIGEST_KEY
from looop.snapshots.verifying import Judgement
from looop.store import journal
from tests.bench.rows import Row, by_turns
from tests.support.loop import Loop

QUICK = ("cost", "journal --tail", "status")
CHAINS = (100, 10_000, 100_000)


def timed(argv, env, codes=(0,)):
    def sample():
        began = time.perf_counter()
        done = subprocess.run(argv, env=env, capture_output=True, check=False)
        assert done.returncode in codes, (argv, done.stderr)
        return 1e3 * (time.perf_counter() - began)

    return sample


def _command(loop, words):
    return timed(["looop", *words.split()], loop.env)


def fill_the_logs(loop, count):
    """The ledger and the journal get `count` rows each, spread over a year."""
    times = [time.time() - DAY_S * (366 - 365 * n / count) for n in range(count)]
    row = {"kind": "tick", "id": "20260615-120000-abcdef", "runner": "claude", "cost_usd": 0.001}
    loop.write("cost.jsonl", "".join(json.dumps({"ts": utc_time(ts), **row}) + "\n" for ts in times))
    loop.write("journal.md", "".join(f"- {local_time(ts)} noop — nothing needed doing this time\n" for ts in times))


def _with_rows(folder, count):
    """A pulse runs on it, as one would."""
    folder.mkdir()
    loop = Loop(folder)
    fill_the_logs(loop, count)
    loop.cli("up")
    while not loop.events("tick.unchanged"):
        time.sleep(0.1)
    return loop


def growth(folder):
    small, large = _with_rows(folder / "a", 1_000), _with_rows(folder / "b", 1_000_000)
    for words in QUICK:
        ours, baseline = by_turns(15, _command(large, words), _command(small, words))
        yield Row(f"`{words}` at a million rows", ours, baseline, "ms", "at a thousand")
    small.close()
    large.close()


def _with_snapshots(folder, counts):
    """A profile for each count. One real decision's account is sealed again and again, 300 to a day.

    The shorter chains are copies of the longest, made on its way.
    """
    loop, accounts, real = Loop(folder), [], chain.provenance.write
    loop.now -= DAY_S * counts[-1] / 300
    loop.signal("disk", {"used_percent": 91})
    chain.provenance.write = lambda account, *rest: accounts.append(account) or real(account, *rest)
    loop.tick()
    chain.provenance.write = real
    for count in counts:
        writer = loop.session.writer
        writer.refresh()
        while writer.state.head.number < count:
            loop.now += DAY_S / 300
            entry = _sealed_unjudged(writer, accounts[0])
            files.write(entry.path, writer._staged.pop().text, sync=False)
            line = journal.entry(writer.profile, "noop", entry.seal).text
            files.append(writer.profile.journal, line.encode(), sync=False)
        writer.commit()
        loop.restart()
        root = loop.root if count == counts[-1] else shutil.copytree(loop.root, folder / str(count))
        yield loop.env | {"LOOOP_DATA_DIR": str(root)}


def _sealed_unjudged(writer, account):
    """Judging takes a third of the time, and `snapshot verify` does it afterwards."""

    def as_stated(_chain, snapshot, _before):
        return Judgement("signed", [], snapshot.metadata[DIGEST_KEY])

    with mock.patch.object(chain.Chain, "judge", as_stated):
        return chain.seal(writer, account)


def _verify(env):
    """Milliseconds, and peak megabytes."""
    began = time.perf_counter()
    argv = ["looop", "snapshot", "verify"]
    child = subprocess.Popen(argv, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak_mb, process = 0, psutil.Process(child.pid)
    while child.poll() is None:
        peak_mb = max(peak_mb, process.memory_info().rss / 1e6)
        time.sleep(0.02)
    assert child.returncode == 0
    return 1e3 * (time.perf_counter() - began), peak_mb


def snapshots(folder):
    few, some, many = _with_snapshots(folder, CHAINS)
    ours, baseline = by_turns(15, *(timed(["looop", "why", "50"], env) for env in (many, few)))
    yield Row("`why` at 100,000 snapshots", ours, baseline, "ms", "at 100")
    with ThreadPoolExecutor(2) as side_by_side:  # Too long to take turns, and the machine's speed drifts.
        (long_ms, long_mb), *shorts = side_by_side.map(_verify, [many, *[some] * 10])
    short_ms, short_mb = map(statistics.mean, zip(*shorts, strict=True))
    yield Row("`snapshot verify` of 100,000", long_ms / 1e3, short_ms / 1e3, "s", "of 10,000")
    yield Row("Its peak memory", long_mb, short_mb, "MB", "of 10,000")
