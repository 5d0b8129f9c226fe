"""Prints a Markdown table. Name measures as arguments to run only those."""

import os
import platform
import sys
import tempfile
from pathlib import Path

import psutil

from tests.bench import calls, commands, everyday, gateway, landing, page, queue, repos, ticks
from tests.bench.weekend import weekend
from tests.support.machine import clean_environment

MEASURES = {
    "wake": ticks.wake,
    "idle": ticks.idle,
    "sealing": ticks.sealing,
    "memory": ticks.memory,
    "growth": commands.growth,
    "start-up": everyday.start_up,
    "snapshots": commands.snapshots,
    "bytes": calls.request_bytes,
    "week": calls.week,
    "backlog": queue.backlog,
    "seat": queue.seat,
    "first-act": repos.first_act,
    "one-line": repos.one_line,
    "landing": landing.landing,
    "weekend": weekend,
    "gateway": gateway.gateway,
    "page": page.first_screen,
    "diff": page.long_diff,
}


def main(names):
    print(
        f"{os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.platform()}, Python {platform.python_version()}\n"
    )
    print("| Name | Measure | looop | Baseline | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as top:
        clean_environment(Path(top))
        for name in names or MEASURES:
            (folder := Path(top, name)).mkdir()
            for number, row in enumerate(MEASURES[name](folder)):
                print(f"| {'' if number else f'`{name}`'} | {row} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
