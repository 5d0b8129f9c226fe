"""A model's output does not become material by itself. This is the step by which a worker's does."""

from looop.host import files
from looop.model.quarantine import MAX_GENERATION
from looop.model.state import Promotion
from looop.model.text import clip, clip_middle, printable, sha256
from looop.store import commits, journal
from looop.store.fleet import WorkerStatus
from looop.store.profile import Profile

REPORT_CHARS = 3_000
TOTAL_CHARS = 9_000


def promote(profile: Profile, found: WorkerStatus) -> tuple[Promotion | None, list[commits.Change]]:
    """Its last words and the start of each report in plain text, or the journal line that says why not."""
    task, parts = found.task, [found.progress.last_words]
    for name in found.progress.reports:
        if b"\0" not in (start := files.read_from(profile.root / name, 0, 4 * REPORT_CHARS)):
            parts.append(f"{name}:\n{clip(start.decode(errors='replace'), REPORT_CHARS)}")
    text = clip_middle(printable(profile.secrets.mask("\n\n".join(filter(None, parts)))), TOTAL_CHARS)
    if not text:
        return None, []
    what = f"the output of worker {task.id} ({sha256(text)[:19]}, generation {task.generation})"
    if task.generation > MAX_GENERATION:
        return None, [journal.entry(profile, f"{what} is kept from the decider: the limit is {MAX_GENERATION}")]
    return Promotion(text, task.generation), []
