"""A real pulse whose clock runs a minute a tick. Prints its resident memory after 100 and 100,000 ticks.

Each tick runs a sensor. Its signal changes at the 10th tick and every 50th after, so about 2000 ticks decide and act.
"""

import json
import os
import sys
import time
from pathlib import Path

import psutil

from looop.pulse import pulse
from looop.pulse.session import open_session
from looop.store.profile import Profile

MEASURED_AT = (100, 100_000)


def main(root):
    settings = {
        "runner": "r",
        "runners": {"r": {"kind": "command", "tick": """echo '{"action": "write_goal", "id": "g", "body": "'$$'"}'"""}},
    }
    (root / "sensors").mkdir()
    (root / "sensors/a.sh").write_text('read n < signal; echo "$n"\n')
    (root / "signal").write_text("0\n")
    (root / "looop.json").write_text(json.dumps(settings))
    ticks, began, real_tick = 0, time.time(), pulse.tick

    def counted(session):
        nonlocal ticks
        outcome, ticks = real_tick(session), ticks + 1
        if ticks % 50 == 10:
            (root / "signal").write_text(f"{ticks}\n")
        if ticks in MEASURED_AT:
            print(psutil.Process().memory_info().rss / 1e6, flush=True)
        if ticks == MEASURED_AT[-1]:
            session.stop()
        return outcome

    pulse.tick = counted
    with open_session(Profile(root, os.environ, lambda: began + 61 * ticks), "pulse") as session:
        pulse.Pulse(session).run()
    assert len((root / "journal.md").read_text().splitlines()) >= MEASURED_AT[-1] // 50


if __name__ == "__main__":
    import looop.cli.app
    import looop.cli.running  # noqa: F401  A real pulse has these loaded too.

    main(Path(sys.argv[1]))
