"""Keeping a worker's deliverables in `reports/ID/`. Only plain files are kept, and none is ever overwritten."""

import filecmp
import os
import shutil
from pathlib import Path

from looop.host import files
from looop.model.text import printable
from looop.supervisor.turn import Turn

MAX_FILES = 1_000
LISTED = 20
MAX_TOTAL_BYTES = 200 * 1024 * 1024


def keep_reports(turn: Turn) -> bool:
    """Returns whether all of them are kept. The worker's processes have ended."""
    source = turn.folder.reports
    kept: list[str] = []
    total_bytes = 0
    for path in (Path(folder, name) for folder, _, names in os.walk(source) for name in sorted(names)):
        if path.is_symlink() or not path.is_file():
            continue
        total_bytes += path.stat().st_size
        if total_bytes > MAX_TOTAL_BYTES or len(kept) == MAX_FILES:
            turn.log(f"[looop] too many or too large reports; the rest stay in {source}")
            return False
        # A hidden name could be `.git` or an agent CLI's settings, which a program would obey in that folder.
        parts = [printable(f"_{part}" if part.startswith(".") else part) for part in path.relative_to(source).parts]
        target = turn.profile.reports.joinpath(turn.job.worker, *parts)
        if not (target.is_file() and filecmp.cmp(path, target, shallow=False)):
            if target.exists():
                files.move_aside(target, target)
            files.make_folder(target.parent)
            shutil.copyfile(path, target)
        kept.append(str(target.relative_to(turn.profile.root)))
        turn.report(reports=kept[:LISTED])
    return True
