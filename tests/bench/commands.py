"""The quick commands: how long they take to start, and that a long history does not slow them."""

import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from looop.host import files
from looop.model.waiting import DAY_S, local_time, utc_time
from looop.snapshots import chain
from looop.store import journal
from tests.bench.rows import Row, by_turns
from tests.support.loop import Loop

QUICK = ("cost", "journal --tail", "status")
TYPER = "import typer\n\ndef main(name: str = 'x'):\n    typer.echo(name)\n\ntyper.run(main)\n"


def _timed(argv, env):
    def sample():
        began = time.perf_counter()
        subprocess.run(argv, env=env, capture_output=True, check=True)
        return 1e3 * (time.perf_counter() - began)

    return sample


def _command(loop, words):
    return _timed(["looop", *words.split()], loop.env)


def _with_rows(folder, count):
    """A pulse runs on it, as one would. The rows are spread over a year."""
    folder.mkdir()
    loop = Loop(folder)
    times = [time.time() - DAY_S * (366 - 365 * n / count) for n in range(count)]
    row = {"kind": "tick", "id": "20260615-120000-abcdef", "runner": "claude", "cost_usd": 0.001}
    loop.write("cost.jsonl", "".join(json.dumps({"ts": utc_time(ts), **row}) + "\n" for ts in times))
    loop.write("journal.md", "".join(f"- {local_time(ts)} noop — nothing needed doing this time\n" for ts in times))
    loop.cli("up")
    while not loop.events("tick.unchanged"):
        time.sleep(0.1)
    return loop


def growth(folder):
    small, large = _with_rows(folder / "a", 1_000), _with_rows(folder / "b", 1_000_000)
    for words in QUICK:
        ours, baseline = by_turns(30, _command(large, words), _command(small, words))
        yield Row(f"`{words}` at a million rows", ours, baseline, "ms", "at a thousand")
    small.close()
    large.close()


def start_up(folder):
    loop = _with_rows(folder / "a", 1_000)
    (program := folder / "one.py").write_text(TYPER)
    for words in QUICK:
        ours, baseline = by_turns(40, _command(loop, words), _timed([sys.executable, program], loop.env))
        yield Row(f"Start-up of `{words}`", ours, baseline, "ms", "a one-command typer program")
    loop.close()


def _with_snapshots(folder, count):
    """One real decision's account, sealed again and again, 300 to a day."""
    folder.mkdir()
    loop, accounts, real = Loop(folder), [], chain.provenance.write
    loop.now -= DAY_S * count / 300
    loop.signal("disk", {"used_percent": 91})
    chain.provenance.write = lambda account, *rest: accounts.append(account) or real(account, *rest)
    loop.tick()
    chain.provenance.write = real
    writer = loop.session.writer
    for _ in range(count - 1):
        loop.now += DAY_S / 300
        entry = chain.seal(writer, accounts[0])
        files.write(entry.path, writer._staged.pop().text, sync=False)
        files.append(
            writer.profile.journal, journal.entry(writer.profile, "noop", entry.seal).text.encode(), sync=False
        )
    writer.commit()
    loop.restart()
    return loop


def _verify(loop):
    """Milliseconds, and peak megabytes."""
    began, child = (
        time.perf_counter(),
        subprocess.Popen(
            ["looop", "snapshot", "verify"], env=loop.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ),
    )
    peak_mb, process = 0, psutil.Process(child.pid)
    while child.poll() is None:
        peak_mb = max(peak_mb, process.memory_info().rss / 1e6)
        time.sleep(0.02)
    assert child.returncode == 0
    return 1e3 * (time.perf_counter() - began), peak_mb


def snapshots(folder):
    few, some, many = (_with_snapshots(folder / str(count), count) for count in (100, 10_000, 100_000))
    ours, baseline = by_turns(20, _command(many, "why 50"), _command(few, "why 50"))
    yield Row("`why` at 100,000 snapshots", ours, baseline, "ms", "at 100")
    with ThreadPoolExecutor(2) as side_by_side:  # Too long to take turns, and the machine's speed drifts.
        (long_ms, long_mb), *shorts = side_by_side.map(_verify, [many, *[some] * 10])
    short_ms, short_mb = map(statistics.mean, zip(*shorts, strict=True))
    yield Row("`snapshot verify` of 100,000", long_ms / 1e3, short_ms / 1e3, "s", "of 10,000")
    yield Row("Its peak memory", long_mb, short_mb, "MB", "of 10,000")
